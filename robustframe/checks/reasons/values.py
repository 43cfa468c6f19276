"""Whether the values are as expected. A flagged row that an event or a change explains is told with it."""

import math
import re
from collections.abc import Iterator

import numpy as np

from robustframe.checks.acceptance import Finding
from robustframe.checks.evidence import Evidence
from robustframe.checks.habits import is_power_of_ten, row_ratios
from robustframe.checks.reasons.reason import Reason, listing, sentence
from robustframe.checks.timetable import to_seconds
from robustframe.columns.times import read_times
from robustframe.columns.values import python_values, to_floats
from robustframe.engine.series.findings import (
    Change,
    Event,
    describe_change,
    describe_event,
    describe_factor,
    describe_time,
)
from robustframe.engine.series.grid import DAY, Grid
from robustframe.kernels.views import Bools, Floats
from robustframe.options import Options
from robustframe.report.amounts import Response
from robustframe.text import counted, named

# A lost digit, a zero or a doubling lies beyond this factor, and most honest surprises within it.
_USUAL_RATIO = 1.5
_USUAL_LOG_GAP = round(math.log(_USUAL_RATIO), 3)
# A change warns for a month, and for no fewer loads than this.
_MONTH, _FEWEST_WARNINGS = 31 * DAY, 3
# Rows have a common factor where this share of at least so many lies this near to it, in logarithms.
_NEARLY_ALL, _FEWEST_ROWS, _ALIKE = 0.8, 5, 0.15


def duplicates(evidence: Evidence) -> Iterator[Reason]:
    (rows, example, across_loads), rules = evidence.duplicates, evidence.rules
    if rows:
        text = f"The key is a duplicate in {counted(rows, 'row')}, such as {named(rules.key, example)}."
        advice = (
            f"The other rows are in earlier loads. If each load repeats its keys, add {rules.batch!r} to key."
        )
        yield Reason(text, "duplicate_keys", (advice,) if across_loads else ())


def values(evidence: Evidence) -> Iterator[Reason]:
    """Events, then lasting changes, then the flagged rows that neither explains."""
    source, options = evidence.flagged.whole, evidence.options
    ratios = row_ratios(source, Response.of(evidence.audit.plan.terms), options.prefix)
    left = ~evidence.marks.accepted
    if events := _events(evidence):
        explained = np.isin(
            _grid(evidence).slots(read_times(source.column(options.time), options.time)), list(events)
        )
        yield _event_reason(evidence, events, int((left & explained).sum()))
        left = left & ~explained
    elif common := _common_factor(evidence, ratios, left):
        yield common
        return
    for change in filter(lambda change: _is_news(evidence, change), evidence.audit.changes):
        explained = left & _in_group(evidence, change) & _alike(ratios, change.factor)
        yield _change_reason(evidence, change, int(explained.sum()))
        left = left & ~explained
    yield from _flags(evidence, left)


def _matters(factor: float, options: Options) -> bool:
    """Whether `side` and `min_ratio` would let a row with this factor be flagged."""
    wanted_side = options.side == "both" or (factor > 1) == (options.side == "high")
    return wanted_side and not 1 / options.min_ratio <= factor <= options.min_ratio


def _alike(ratios: Floats, factor: float) -> Bools:
    return np.isclose(ratios, factor, rtol=min(_ALIKE, abs(factor - 1) / 2), atol=0.0)


def _grid(evidence: Evidence) -> Grid:
    """Only an audit with time has events and changes."""
    timing = evidence.audit.plan.learned.time
    assert timing is not None
    return timing.grid


def _events(evidence: Evidence) -> dict[int, Event]:
    """Those that count, by their slot."""
    loading = evidence.scope.loading
    return {
        int(_grid(evidence).slots(np.array([to_seconds(event.time)]))[0]): event
        for event in evidence.audit.events
        if (event.judged or loading is None or loading.news.rewritten)
        and (event.partial or _matters(event.factor, evidence.options))
    }


def _event_reason(evidence: Evidence, events: dict[int, Event], flagged: int) -> Reason:
    parts = [
        f"on {describe_time(event.time)}, {describe_event(event, _rows_at(evidence, slot))}"
        for slot, event in reversed(events.items())
    ]
    rows = (
        f" {counted(flagged, 'row')} of that time {'is' if flagged == 1 else 'are'} flagged too."
        if flagged
        else ""
    )
    findings = (
        Finding("event", describe_time(each.time), _magnitude(each.factor)) for each in events.values()
    )
    advice = "A holiday moves a whole load, and so does a wrong unit or a fault upstream. See which it was."
    return Reason(sentence(listing(parts, "; ")) + rows, "event", (advice,), tuple(findings))


def _rows_at(evidence: Evidence, slot: int) -> int | None:
    loading = evidence.scope.loading
    if loading is None or loading.loads.dates is None or loading.loads.column != evidence.options.time:
        return None
    return int(loading.loads.sizes[_grid(evidence).slots(loading.loads.dates.local) == slot].sum())


def _magnitude(factor: float) -> float:
    """The logarithm of a factor, as a finite number that JSON can hold."""
    return float(np.log(np.clip(np.nan_to_num(factor, nan=1.0), 1e-300, 1e300)))


def _common_factor(evidence: Evidence, ratios: Floats, left: Bools) -> Reason | None:
    """Without dates there is no model of time, but a load that is wrong throughout is still one event."""
    checked, count = evidence.checked, int(left.sum())
    least = max(_NEARLY_ALL * checked, _FEWEST_ROWS, evidence.rules.most_flagged(checked) + 1)
    if evidence.scope.loading is None or count < least:
        return None
    factor = float(np.quantile(np.nan_to_num(ratios[left]), 0.5, method="lower"))
    if (alike := int((left & _alike(ratios, factor)).sum())) < least:
        return None
    rows = f"All {alike:,} rows" if alike == evidence.rows else f"{alike:,} of {evidence.rows:,} rows"
    text = f"{rows} are {f'{describe_factor(factor)} what was expected' if factor else 'zero'}."
    return Reason(text, "event", ("See whether the load has another unit than the earlier ones.",))


def _is_slip(change: Change) -> bool:
    return bool(is_power_of_ten(np.array(change.factor)))


def _is_news(evidence: Evidence, change: Change) -> bool:
    """Whether the change is in force, and either recent or a likely slip of the unit."""
    if change.until is not None or not _matters(change.factor, evidence.options):
        return False
    loading, step = evidence.scope.loading, _grid(evidence).step
    dates = None if loading is None else loading.loads.dates
    age = change.loads * step if dates is None else dates.local[-1] - to_seconds(change.since)
    return _is_slip(change) or age <= max(_MONTH, _FEWEST_WARNINGS * step)


def _in_group(evidence: Evidence, change: Change) -> Bools:
    grouping = evidence.flagged.whole.grouping(evidence.options.by)
    if change.group is None or not grouping.keys:
        return np.ones(len(grouping.codes), np.bool_)
    groups = zip(*map(python_values, grouping.keys), strict=True)
    return np.array([group == change.group for group in groups], np.bool_)[grouping.codes]


def _change_reason(evidence: Evidence, change: Change, flagged: int) -> Reason:
    text = describe_change(change, evidence.options.by)
    text = f"{text}." if change.group else sentence(text)
    finding = Finding("change", repr(change.group), _magnitude(change.factor), to_seconds(change.since))
    if _is_slip(change):
        return Reason(f"{text} That is the factor of another unit.", "change", (), (finding,))
    if flagged > evidence.rules.most_flagged(evidence.checked):
        return Reason(f"{text} That explains {counted(flagged, 'flagged row')}.", "change", (), (finding,))
    return Reason(text, None, (), (finding,))


def _flags(evidence: Evidence, left: Bools) -> Iterator[Reason]:
    checked, new = evidence.checked, evidence.marks.new
    counting, tail = left & ~evidence.in_tail, int((left & evidence.in_tail).sum())
    if count := int(counting.sum()):
        most = evidence.rules.most_flagged(checked)
        fresh = "" if new is None else f" ({(new & counting).sum():,} new)"
        text = (
            f"{count:,} of {counted(checked, 'checked row')} {'is' if count == 1 else 'are'} flagged{fresh}, "
            f"and max_flagged allows {most:,}."
        )
        yield (
            Reason(text, "flagged", tuple(_flag_advice(evidence, counting))) if count > most else Reason(text)
        )
    if tail:
        rows = counted(tail, "further row" if count else "row")
        yield Reason(
            f"{rows} {'is' if tail == 1 else 'are'} flagged, but earlier loads have had rows about as far out."
        )


def _flag_advice(evidence: Evidence, counting: Bools) -> Iterator[str]:
    """min_ratio compares the response of a formula, so it only suits one that is a plain column."""
    if evidence.rules.batch is None:
        yield "If these rows are old, give batch, the column that marks loads: then only the newest counts."
    source, terms = evidence.flagged.whole, evidence.audit.plan.terms
    fitted, residual = (
        to_floats(source.column(evidence.options.prefix + name)) for name in ("fitted", "residual")
    )
    if terms.is_plain:
        with np.errstate(all="ignore"):
            near = np.abs(np.log1p(residual / fitted)) <= np.log(_USUAL_RATIO)
        option, factor = f"min_ratio={_USUAL_RATIO}", "that factor"
    elif re.fullmatch(r"log\([^()]*\)", terms.label):
        near = np.abs(residual) < _USUAL_LOG_GAP
        option, factor = f"min_gap={_USUAL_LOG_GAP}", f"a factor of {_USUAL_RATIO}"
    else:
        return
    if count := int((near & counting).sum()):
        yield f"{option} would drop {counted(count, 'flag')} on values within {factor} of the expected one."
