"""Verdicts for scheduled jobs, and the store of their runs.

`running` drives one check, in four steps.

1. `scope` decides which rows count. It orders the `loads`, recalls the `past` from the store, and holds the
   table against the last run's `ledger`, for its `news` and any `revision` of the history.
2. `evidence` audits those rows on any host. It holds them against a `window` of recent loads, for `habits`,
   the `census` of unchecked rows, the `attendance` of groups, their `streaks`, and the `volume` of each load.
3. `verdict` runs the tests in `reasons` on the evidence, and leaves out what an `acceptance` covers.
4. `result` presents the outcome. Its `findings` are made only when somebody reads them.
"""

from robustframe.checks.pandera import pandera_check
from robustframe.checks.result import CheckFailed, CheckResult
from robustframe.checks.running import check, checking
from robustframe.checks.runs import history

__all__ = ["CheckFailed", "CheckResult", "check", "checking", "history", "pandera_check"]
