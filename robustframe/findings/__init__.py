"""Findings: one thing to look into for each cause, with all the flagged cells that it explains.

`merge` in merging.py is the place to start reading. Each kind's test and sentence stand in one function.
"""

from robustframe.findings.audits import audit_findings
from robustframe.findings.finding import KINDS, Finding, Findings

__all__ = ["KINDS", "Finding", "Findings", "audit_findings"]
