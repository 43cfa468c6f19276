"""Whether the earlier loads are still as the last run saw them."""

from collections.abc import Iterator

import numpy as np

from robustframe.checks.evidence import Evidence
from robustframe.checks.loads import Loads
from robustframe.checks.reasons.reason import Failure, Reason, factor_finding, listing
from robustframe.checks.revision import Revision
from robustframe.engine.series.events import describe_factor
from robustframe.formats.anomalies import REVISED, Anomaly
from robustframe.text import counted

# A history that is computed anew, as at today's rates of exchange, stays within this factor of its level.
_SAME_LEVEL = 1.1
_OWN_NAME = ("If another table is checked under this name, give each check its own.",)


def rewrites(evidence: Evidence) -> Iterator[Reason]:
    loading = evidence.scope.loading
    if loading is None or not loading.news.rewritten:
        return
    text = "Most of the earlier rows have changed since the last run, so every row of the table counts."
    factor = 1.0 if loading.revision is None else loading.revision.factor
    if 1 / _SAME_LEVEL <= factor <= _SAME_LEVEL:
        yield Reason(text, "change", _OWN_NAME, warns=True, rows=evidence.rows)
        return
    level = f"on average {describe_factor(factor)} what they were" if factor else "all zero or null"
    finding = factor_finding(REVISED, f"values before {loading.loads.label()}", factor)
    yield Reason(f"{text} Their values are now {level}.", "change", _OWN_NAME, (finding,), rows=evidence.rows)


def losses(evidence: Evidence) -> Iterator[Reason]:
    loading = evidence.scope.loading
    if loading is None or (revision := loading.revision) is None:
        return
    loads = loading.loads

    def reason(text: str, kind: Failure, grave: bool, what: str, count: int) -> Reason:
        findings = (Anomaly(REVISED, f"{what} before {loads.label()}", count),)
        return Reason(text, kind, (), findings, warns=not grave)

    if revision.drop_is_unusual:
        text = (
            f"The table has lost its oldest loads. It had {len(revision.before.labels):,} at the last run, "
            f"and now has {loads.number:,}, from {loads.label(0)} on."
        )
        yield reason(text, "missing_loads", revision.drop_is_grave, "loads", revision.dropped)
    if revision.loss_is_unusual:
        kind: Failure = "missing_loads" if len(revision.gone) else "size"
        grave = revision.loss_is_grave(loads.sizes)
        yield reason(_describe_loss(revision, loads), kind, grave, "rows", revision.lost_rows)


def _describe_loss(revision: Revision, loads: Loads) -> str:
    parts = []
    if len(revision.gone):
        after = listing([loads.label(at) for at in np.unique(revision.gaps)])
        parts.append(f"{counted(len(revision.gone), 'load')} after {after}")
    if len(shrunk := np.flatnonzero(revision.shrunk)):
        most = int(revision.shrunk.argmax())
        where = f"the load {loads.label(most)}"
        if len(shrunk) > 1:
            where = f"{len(shrunk):,} loads, such as {revision.shrunk[most]:,} of {where}"
        parts.append(f"{counted(int(revision.shrunk.sum()), 'row')} of {where}")
    return f"Since the last run, the table has lost {', and '.join(parts)}."
