"""Find the wrong numbers in a table, with a robust regression in every group.

Importing this package gives pandas and polars frames the accessor `.robust`.
"""

from robustframe import accessors, datasets
from robustframe.api import audit, flagged, write_flagged
from robustframe.checks import CheckFailed, CheckResult, check, history, pandera_check
from robustframe.errors import ModelWarning, RobustFrameError
from robustframe.model import Fit, fit, load
from robustframe.report import plot
from robustframe.scanning import Scan, scan
from robustframe.sql import register

__all__ = [
    "CheckFailed",
    "CheckResult",
    "Fit",
    "ModelWarning",
    "RobustFrameError",
    "Scan",
    "audit",
    "check",
    "datasets",
    "fit",
    "flagged",
    "history",
    "load",
    "pandera_check",
    "plot",
    "register",
    "scan",
    "write_flagged",
]

accessors.register(audit, flagged, write_flagged, fit, check, plot, scan)
