"""What the person who signs off an audit needs to know besides its rows, in sentences."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.times import read_times
from robustframe.engine.sensitivity import Sensitivity, smallest_errors
from robustframe.engine.series import sensitivity as series_sensitivity
from robustframe.engine.series.events import (
    Change,
    Event,
    describe_change,
    describe_event,
    describe_stray,
    describe_time,
)
from robustframe.engine.series.grid import EPOCH, Grid
from robustframe.engine.status import CHECKED_STATUSES
from robustframe.hosts.table import Picked
from robustframe.kernels.views import Ints
from robustframe.pipeline import suitability
from robustframe.pipeline.audit import Audit
from robustframe.report.amounts import Response
from robustframe.report.listing import marked
from robustframe.report.tallies import counting, judged_column
from robustframe.text import counted, label, percent, rounded

# With the rest of a summary, so many events and so many changes fit on one screen.
_NAMED = 3

Anomaly = TypeVar("Anomaly", Event, Change)


def sign_off(audit: Audit, flagged: Picked, *, with_time: bool = True) -> list[str]:
    """The amount at stake in the `flagged` rows not accepted, and what the audit could and could not see.

    `with_time` adds the events and changes. A check has no need of it, since its reasons name them.
    """
    warning, timing = suitability.advice(audit.plan), audit.plan.learned.time
    return [
        # These come first, since the rows of an event or a change may have no flag however much they hold.
        *(_over_time(audit) if with_time else ()),
        *_at_stake(audit, flagged.whole),
        *_reach(audit),
        *([] if timing is None or timing.stray is None else [describe_stray(timing.stray)]),
        *([] if warning is None else [f"The model may not suit this table. {warning}"]),
    ]


def _reach(audit: Audit) -> Iterator[str]:
    """The smallest errors that would have been found."""
    if (found := _sensitivity(audit)) is None:
        return
    sides = {"high": _too_high(found.up), "low": _too_low(found.down)}
    if seen := [words for words in sides.values() if words]:
        yield f"A typical row would have been flagged if it were {' or '.join(seen)}. Smaller errors pass."
    if blind := [f"too {side}" for side, words in sides.items() if not words]:
        yield f"A typical row would pass even if it were many times {' or '.join(blind)}."


def _sensitivity(audit: Audit) -> Sensitivity | None:
    counts, timing = audit.flagged.status_counts, audit.plan.learned.time
    checked = sum(counts.get(status, 0) for status in CHECKED_STATUSES)
    if not checked or not audit.plan.terms.is_plain:
        return None
    if timing is not None and not timing.regressed:
        return series_sensitivity.smallest_errors(timing.typical, timing.shape, audit.options, checked)
    # Where only fallback models checked any row, the groups' own fits cannot tell.
    if audit.groups is None or not counts.get("ok"):
        return None
    noise, options = audit.plan.learned.noise, audit.options
    found = smallest_errors(audit.groups.fits.models, noise, options)
    # A factor says nothing of values that lie about zero. Least squares learns no sign.
    about_zero = noise.sign == 0 and options.method != "ols" and found.down is None and options.side != "high"
    return None if about_zero else found


def _too_high(factor: float | None) -> str:
    if factor is None:
        return ""
    if factor < 2:
        return f"{rounded(100 * (factor - 1), 2)}% too high"
    return f"{rounded(factor, 2)} times too high"


def _too_low(factor: float | None) -> str:
    if not factor:
        return "" if factor is None else "zero"
    if factor > 0.5:
        return f"{rounded(100 * (1 - factor), 2)}% too low"
    return f"{rounded(1 / factor, 2)} times too low"


def by_size(findings: Sequence[Anomaly]) -> list[Anomaly]:
    """The largest factor first, be it up or down."""
    return sorted(findings, key=lambda each: -abs(math.log(each.factor)) if each.factor > 0 else -math.inf)


def shown_changes(audit: Audit) -> list[Change]:
    """A check of new loads leaves out the changes that have ended, since those are history."""
    return [change for change in audit.changes if change.until is None or audit.plan.judged is None]


def _over_time(audit: Audit) -> Iterator[str]:
    events, changes = by_size(audit.events), by_size(audit.changes)
    for event, amounts in zip(events, _event_amounts(audit, events[:_NAMED]), strict=False):
        yield f"Event on {describe_time(event.time)}: {describe_event(event)}.{amounts}"
    for change in changes[:_NAMED]:
        kind = "Lasting" if change.until is None else "Temporary"
        yield f"{kind} change: {describe_change(change, audit.options.by)}."
    others = {"smaller event": len(events[_NAMED:]), "smaller change": len(changes[_NAMED:])}
    if rest := [counted(count, noun) for noun, count in others.items() if count]:
        yield f"Also found: {', '.join(rest)}."


def _event_amounts(audit: Audit, events: Sequence[Event]) -> list[str]:
    """For each event, a sentence on what its rows hold; or nothing where its factor does not tell."""
    response, time, timing = Response.of(audit.plan.terms), audit.options.time, audit.plan.learned.time
    if not events or timing is None or not audit.plan.terms.is_plain:
        return [""] * len(events)
    slots = timing.grid.slots(np.array([(event.time - EPOCH).total_seconds() for event in events]))
    work = partial(_totals_at, response, time, timing.grid, slots)
    totals = np.sum(audit.table.fold([response.column, time], work), axis=0).tolist()
    return [
        f" Its rows sum to {rounded(total, 3)}, where about {rounded(total / event.factor, 2)} was expected."
        if 0.0 < event.factor < math.inf and event.moved == event.groups and not event.partial
        else ""
        for event, total in zip(events, totals, strict=True)
    ]


def _totals_at(response: Response, time: Hashable, grid: Grid, slots: Ints, source: Source) -> list[float]:
    values, times = response.found(source), read_times(source.column(time), time)
    usable = np.isfinite(values) & grid.holds(times)
    values, row_slots = values[usable], grid.slots(times[usable])
    return [float(values[row_slots == slot].sum()) for slot in slots]


def _at_stake(audit: Audit, flagged: Source) -> Iterator[str]:
    """It reads the table once, for the column's total."""
    response, prefix = Response.of(audit.plan.terms), audit.options.prefix
    if response.column is None or not flagged.length:
        return
    gaps = response.found(flagged) - response.expected(flagged, prefix)[0]
    gaps = gaps[np.isfinite(gaps) & ~marked(flagged, prefix + "accepted")]
    sides = {"above": gaps[gaps > 0].sum(), "below": -gaps[gaps < 0].sum()}
    if not (stake := sum(sides.values())):
        return
    only = judged_column(audit)
    total = sum(audit.table.fold([response.column, *only], partial(_total, response, only)))
    share = f"{percent(stake, abs(total))} of" if stake <= abs(total) else "more than"
    if all(sides.values()):
        above, below = (rounded(amount, 3) for amount in sides.values())
        amount = f"{rounded(stake, 3)} ({above} above what was expected and {below} below)"
    else:
        amount = f"{rounded(stake, 3)} {'above' if sides['above'] else 'below'} what was expected"
    yield f"At stake: {amount}. That is {share} the sum of {label(response.label)}, {rounded(total, 3)}."


def _total(response: Response, only: list[str], source: Source) -> float:
    values = response.found(source)
    return float(values.sum(where=np.isfinite(values) & counting(source, only)))
