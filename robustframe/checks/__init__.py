"""Verdicts for scheduled jobs, and the store of their runs.

`running` drives one check: `evidence` gathers the facts on any engine, `verdict` weighs them, and `result`
presents them.
"""

from robustframe.checks.pandera import pandera_check
from robustframe.checks.result import CheckFailed, CheckResult
from robustframe.checks.running import check, checking
from robustframe.checks.store import history

__all__ = ["CheckFailed", "CheckResult", "check", "checking", "history", "pandera_check"]
