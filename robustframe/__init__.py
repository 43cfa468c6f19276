"""Find the wrong numbers in a table, with a robust regression in every group."""

from robustframe.errors import RobustFrameError

__all__ = ["RobustFrameError"]
