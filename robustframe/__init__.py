"""Find the wrong numbers in a table, with a robust regression in every group.

Importing this package gives pandas and polars frames the accessor `.robust`.
"""

from robustframe import accessors, datasets
from robustframe.api import audit, flagged, write_flagged
from robustframe.errors import RobustFrameError

__all__ = ["RobustFrameError", "audit", "datasets", "flagged", "write_flagged"]

accessors.register(audit, flagged, write_flagged)
