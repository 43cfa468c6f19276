"""Verdicts for scheduled jobs, and the store of their runs.

`running` drives one check. `scope` decides which rows it judges, `evidence` gathers the facts on any host,
`verdict` runs the tests in `reasons` on them, and `result` presents the outcome.
"""

from robustframe.checks.pandera import pandera_check
from robustframe.checks.result import CheckFailed, CheckResult
from robustframe.checks.running import check, checking
from robustframe.checks.runs import history

__all__ = ["CheckFailed", "CheckResult", "check", "checking", "history", "pandera_check"]
