"""The name under which checks/ imports `Response`."""

from robustframe.findings.amounts import Response

__all__ = ["Response"]
