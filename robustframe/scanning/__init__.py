"""The scan: models for every numeric column of a table, and the cells that they find suspect.

`scan` in running.py is the place to start reading.
"""

from robustframe.scanning.result import Scan
from robustframe.scanning.running import scan

__all__ = ["Scan", "scan"]
