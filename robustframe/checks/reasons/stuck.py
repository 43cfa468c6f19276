"""The reasons for groups whose y has stopped at one value, or at null."""

from collections.abc import Iterator, Sequence

import numpy as np

from robustframe.checks.evidence import Evidence
from robustframe.checks.reasons.flagged import Unexplained
from robustframe.checks.reasons.reason import FAILING_LOADS, Failure, Reason, listing
from robustframe.checks.streaks import Streak
from robustframe.findings.amounts import Response
from robustframe.formats.anomalies import Anomaly
from robustframe.text import counted, label, labels, number

# Where older streaks that began in so many different loads go on, a new one is nothing rare in this table.
_COMMON = 3


def reasons(
    evidence: Evidence, streaks: Sequence[Streak], rows: Unexplained | None = None
) -> Iterator[Reason]:
    """One for each load in which some streaks began. They take the flagged `rows` that they explain."""
    loading, window = evidence.scope.loading, evidence.window
    if loading is None or window is None:
        return
    last_old = loading.news.last_known + 1 - FAILING_LOADS
    are_common = len({each.start for each in streaks if each.evident <= last_old}) >= _COMMON
    most_flagged = evidence.rules.most_flagged(evidence.checked)
    for start in sorted({each.start for each in streaks}, reverse=True):
        # Without a store nothing can be accepted, so an old streak is let go.
        if evidence.rules.store is None and start < window.first:
            return
        begun, load = [each for each in streaks if each.start == start], loading.loads.label(start)
        grave = not are_common and any(each.evident > last_old for each in begun)
        cells = np.empty(0, np.int64)
        if rows is not None:
            cells = np.concatenate(
                [rows.take(rows.in_group(each.group) & (rows.values == each.value)) for each in begun]
            )
            grave |= len(cells) > most_flagged
        is_null = begun[0].value is None
        kind: Failure = "coverage" if is_null else "change"
        findings = tuple(Anomaly("stuck", f"{each.group!r} at {each.value} from {load}", 1) for each in begun)
        yield Reason(
            _describe(evidence, begun, load),
            kind,
            findings=findings,
            counts_unchecked=is_null,
            warns=not grave,
            rows=sum(each.rows for each in begun),
            cells=cells,
        )


def _describe(evidence: Evidence, streaks: Sequence[Streak], load: str) -> str:
    y, by = label(Response.of(evidence.audit.plan.terms).label), evidence.options.by
    value, *others = {each.value for each in streaks}
    state = "has not changed" if others else f"is {'null' if value is None else number(value)}"
    groups = f" of {labels(by)} {listing([labels(each.group) for each in streaks])}" if by else ""
    rows = counted(sum(each.rows for each in streaks), "row")
    return f"{y} {state} in {rows}{groups}, without a break from the load {load} on."
