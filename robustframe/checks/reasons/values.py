"""Whether the values are as expected. A flagged row that a wider cause explains is told with that cause."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from robustframe.checks.acceptance import covering
from robustframe.checks.evidence import Evidence
from robustframe.checks.ratios import is_power_of_ten
from robustframe.checks.reasons import stuck
from robustframe.checks.reasons.flagged import Unexplained, are, grid_of
from robustframe.checks.reasons.reason import Reason, factor_finding, listing, load_name, sentence
from robustframe.checks.timetable import to_seconds
from robustframe.checks.window import FEWEST_LOADS
from robustframe.engine.series.events import (
    Change,
    Event,
    describe_change,
    describe_event,
    describe_factor,
    describe_time,
)
from robustframe.engine.series.grid import DAY
from robustframe.formats.anomalies import ALL_GROUPS, CHANGE, ONSET
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options
from robustframe.text import counted, labels

# A change warns for a month, and for no fewer loads than this.
_MONTH, _FEWEST_WARNINGS = 31 * DAY, 3
# Fewer loads than this, at the start of a table, do not show that the old level was ever the usual one.
_FEWEST_BEFORE = 7
# A smaller change that is over, such as a promotion, is not told where all of a table's rows count.
_LEAST_ENDED = 1.5
# How near to a power of ten a step must be to look like another unit, and where ten ends and 100 begins.
_EXACTLY, _ROUGHLY, _TENFOLD_AT_MOST = 1.02, 1.4, math.sqrt(1000)
# The mean of a load is unheard of so many times beyond those of all earlier loads.
_UNHEARD_OF = 10
# A load without a date is an event where this share of at least so many rows has one factor.
_NEARLY_ALL, _FEWEST_ROWS = 0.8, 5
# A ratio is like a factor within this share of it.
_ALIKE = 0.15
_EVENT = ("A holiday moves a whole load, and so does a wrong unit or a fault upstream. See which it was.",)
_OTHER_UNIT = ("See whether the load has another unit than the earlier ones.",)


def values(evidence: Evidence) -> Iterator[Reason]:
    """Stuck groups, events, lasting changes, and then the flagged rows that none of those explains."""
    rows, events = Unexplained(evidence), _events(evidence)
    # Where the whole load is zero, the event says so for all of its groups.
    all_zero = any(event.factor == 0 for event in events)
    streaks = [each for each in evidence.streaks if each.value or (each.value == 0 and not all_zero)]
    yield from stuck.reasons(evidence, streaks, rows)

    stuck_groups = {streak.group for streak in streaks}
    changes = [each for each in evidence.audit.changes if each.group not in stuck_groups]
    changes = [each for each in changes if _is_news(evidence, each)]
    if apart := [event for event in events if not any(_explains(change, event) for change in changes)]:
        yield _event_reason(evidence, apart, rows)
    elif not events and (common := _common_factor(evidence, rows)):
        yield common
        return
    for change in changes:
        cells = rows.take(rows.in_group(change.group) & _is_like(rows.ratios, change.factor))
        yield _change_reason(evidence, change, cells, any(_explains(change, event) for event in events))
    yield from rows.reasons()
    if not events and not changes and not evidence.flagged.whole.length:
        yield from _moved_with_x(evidence)


def _is_like(ratios: Floats | float, factor: float) -> Bools:
    """Whether each ratio lies near the factor, and nearer to it than to 1."""
    return np.asarray(np.isclose(ratios, factor, rtol=min(_ALIKE, abs(factor - 1) / 2), atol=0.0))


def _matters(factor: float, options: Options) -> bool:
    """Whether `side` and `min_ratio` would let a row with this factor be flagged."""
    wanted_side = options.side == "both" or (factor > 1) == (options.side == "high")
    return wanted_side and not 1 / options.min_ratio <= factor <= options.min_ratio


def _events(evidence: Evidence) -> list[Event]:
    """Those that count, the latest first."""
    loading = evidence.scope.loading
    all_count = loading is None or loading.news.rewritten
    return [
        event
        for event in reversed(evidence.audit.events)
        if (event.judged or all_count) and (event.partial or _matters(event.factor, evidence.options))
    ]


def _explains(change: Change, event: Event) -> bool:
    """Whether the event is a load at the new level of the whole table."""
    whole = change.group is None or event.groups == 1
    during = change.since <= event.time < (change.until or event.time.max)
    return whole and during and not event.partial and bool(_is_like(event.factor, change.factor))


def _event_reason(evidence: Evidence, events: Sequence[Event], rows: Unexplained) -> Reason:
    slots = grid_of(evidence).slots(np.array([to_seconds(event.time) for event in events]))
    parts = [
        f"on {describe_time(event.time)}, {describe_event(event, _rows_at(evidence, slot))}"
        for event, slot in zip(events, slots.tolist(), strict=True)
    ]
    text = sentence(listing(parts, "; "))
    findings = tuple(factor_finding("event", describe_time(event.time), event.factor) for event in events)
    onsets = tuple(
        factor_finding(ONSET, ALL_GROUPS, event.factor, to_seconds(event.time)) for event in events
    )
    # An accepted event gives no reason, so it must not take along a row that has gone wrong since.
    is_told = covering(findings, evidence.scope.past.acceptances) is None
    if is_told and (flagged := len(rows.take(np.isin(rows.slots(), slots)))):
        text += f" {counted(flagged, 'row')} of that time {are(flagged)} flagged too."
    return Reason(text, "event", _EVENT, findings, onsets, moves=tuple(events))


def _rows_at(evidence: Evidence, slot: int) -> int | None:
    loading = evidence.scope.loading
    if loading is None or loading.loads.dates is None or not evidence.scope.batch_is_time:
        return None
    return int(loading.loads.sizes[grid_of(evidence).slots(loading.loads.dates.local) == slot].sum())


def _common_factor(evidence: Evidence, rows: Unexplained) -> Reason | None:
    """Without dates there is no model of time, but a load that is wrong throughout is still one event."""
    checked = evidence.checked
    least = max(_NEARLY_ALL * checked, _FEWEST_ROWS, evidence.rules.most_flagged(checked) + 1)
    if evidence.scope.loading is None or rows.left.sum() < least:
        return None
    factor = float(np.quantile(np.nan_to_num(rows.ratios[rows.left]), 0.5, method="lower"))
    cells = np.flatnonzero(rows.left & _is_like(rows.ratios, factor))
    if (alike := len(cells)) < least:
        return None
    subject = f"All {alike:,} rows" if alike == evidence.rows else f"{alike:,} of {evidence.rows:,} rows"
    level = f"{describe_factor(factor)} what was expected" if factor else "zero"
    return Reason(f"{subject} are {level}.", "event", _OTHER_UNIT, rows=alike, cells=cells)


def _moved_with_x(evidence: Evidence) -> Iterator[Reason]:
    """Where y and x are wrong by the same factor, every row lies on its line. The load's mean shows it."""
    window, ledger, terms = (
        evidence.window,
        evidence.scope.identity.contents.ledger,
        evidence.audit.plan.terms,
    )
    if window is None or ledger is None or not terms.formula.x_columns:
        return
    if any(gap.grave for gap in evidence.gaps):  # Nulls count as zeros in the mean, and are told already.
        return
    means = (ledger.totals[:, 1] / ledger.sizes)[window.first :]
    earlier = means[window.trusted]
    if len(earlier) < FEWEST_LOADS or not (usual := np.median(earlier)):
        return
    unheard_of = (means > _UNHEARD_OF * earlier.max()) | (means < earlier.min() / _UNHEARD_OF)
    for at in np.flatnonzero(window.fresh & unheard_of).tolist():
        if _matters(factor := float(means[at] / usual), evidence.options):
            load = load_name(window.loads, window.first + at)
            level = f"{describe_factor(factor)} the usual one" if factor else "zero"
            text = (
                f"The mean of {labels(terms.y_columns[:1])} in the load {load} is {level}. "
                f"No row is flagged, so see whether {labels(terms.formula.x_columns)} has moved with it."
            )
            findings = (factor_finding("mean", load, factor),)
            yield Reason(text, "event", _OTHER_UNIT, findings, rows=int(window.sizes[at]))


def _is_slip(change: Change) -> bool:
    """Whether the step looks like another unit, and not like a product that is dying out.

    Real series do rise and fall about tenfold, so that factor must be nearly exact. They seldom move a
    hundredfold, so there the noise of the estimate is allowed for.
    """
    within = _EXACTLY if 1 / _TENFOLD_AT_MOST < change.factor < _TENFOLD_AT_MOST else _ROUGHLY
    return change.until is None and change.abrupt and bool(is_power_of_ten(np.array(change.factor), within))


def _is_news(evidence: Evidence, change: Change) -> bool:
    """Whether the change is a likely slip of the unit, is recent, or is over and no run has seen it."""
    if not _matters(change.factor, evidence.options):
        return False
    if _is_slip(change):
        return True
    loading, step = evidence.scope.loading, grid_of(evidence).step
    recent = max(_MONTH, _FEWEST_WARNINGS * step)
    if loading is None and change.until is not None:
        return not 1 / _LEAST_ENDED < change.factor < _LEAST_ENDED
    if loading is None or loading.loads.dates is None:
        return change.until is None and change.loads * step <= recent
    times, since = loading.loads.dates.local, to_seconds(change.since)
    if change.until is not None:
        return bool(since > times[loading.news.last_known])
    return bool(times[-1] - since <= recent and np.count_nonzero(times < since) >= _FEWEST_BEFORE)


def _change_reason(evidence: Evidence, change: Change, cells: Ints, is_event: bool) -> Reason:
    """`cells` are the flagged rows that it explains, and `is_event` tells whether it explains an event."""
    text = describe_change(change, evidence.options.by)
    text = f"{text}." if change.group else sentence(text)
    subject = ALL_GROUPS if change.group is None else repr(change.group)
    findings = (factor_finding(CHANGE, subject, change.factor, to_seconds(change.since)),)
    remark = ""
    if _is_slip(change):
        remark = " That is the factor of another unit."
    elif len(cells) > (most := evidence.rules.most_flagged(evidence.checked)):
        remark = f" That explains {counted(len(cells), 'flagged row')}, and max_flagged allows {most:,}."
    warns = not (remark or is_event)
    return Reason(
        text + remark, "change", (), findings, warns=warns, cells=cells, moves=(change,), remark=remark
    )
