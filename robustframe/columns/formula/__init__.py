"""Formulas: `parsing` reads the text into a tree of `factors`, none of which is ever run as code.

formulaic is slow to import, so only `parsing` imports it at once, and `parsing` is imported on first use.
"""
