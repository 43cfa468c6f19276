"""Fits that can be read, saved, and held against new rows."""

from robustframe.model.fitted import Fit, fit, load

__all__ = ["Fit", "fit", "load"]
