"""Every byte that robustframe stores and later reads again: audit files, the store, saved fits and hashes.

Each stored field is spelled out here by a literal name or position. The fields of a Python record never
decide what is stored, so they can be renamed or reordered. A change to a literal is a change of format.
"""
