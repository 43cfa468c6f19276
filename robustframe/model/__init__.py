"""Fits that can be read, saved, and held against new rows."""

from robustframe.model.fitted import Fit, audit_and_fit, fit, load

__all__ = ["Fit", "audit_and_fit", "fit", "load"]
