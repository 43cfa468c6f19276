"""Whether the values are as expected. A flagged row that an event or a change explains is told with it."""

import math
import re
from collections.abc import Iterator

import numpy as np

from robustframe.checks.acceptance import Finding, covering
from robustframe.checks.evidence import Evidence
from robustframe.checks.ratios import audited_ratios, is_power_of_ten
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
from robustframe.text import counted, named

# A lost digit, a zero or a doubling lies beyond this factor, and most honest surprises within it.
_USUAL_RATIO = 1.5
_USUAL_LOG_GAP = round(math.log(_USUAL_RATIO), 3)
# A change warns for a month, and for no fewer loads than this.
_MONTH, _FEWEST_WARNINGS = 31 * DAY, 3
# Fewer loads than this, at the start of a table, do not show that the old level was ever the usual one.
_FEWEST_BEFORE = 7
# Rows have a common factor where this share of at least so many lies this near to it, in logarithms.
_NEARLY_ALL, _FEWEST_ROWS, _ALIKE = 0.8, 5, 0.15
# How near to a power of ten a step must be to look like another unit, and where ten ends and 100 begins.
_EXACTLY, _ROUGHLY, _TENFOLD_AT_MOST = 1.02, 1.4, math.sqrt(1000)
_EVENT = ("A holiday moves a whole load, and so does a wrong unit or a fault upstream. See which it was.",)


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
    ratios = audited_ratios(evidence.audit, evidence.flagged.whole)
    left = ~evidence.marks.accepted  # the rows that no reason has told of yet
    if events := _events(evidence):
        findings = tuple(_event_finding(event) for event in events.values())
        # An accepted event gives no reason, so it must not take along a row that has gone wrong since.
        is_told = covering(findings, evidence.scope.past.acceptances) is None
        explained = left & _in_slots(evidence, list(events)) & is_told
        yield Reason(_describe_events(evidence, events, int(explained.sum())), "event", _EVENT, findings)
        left = left & ~explained
    elif common := _common_factor(evidence, ratios, left):
        yield common
        return
    for change in (each for each in evidence.audit.changes if _is_news(evidence, each)):
        explained = left & _in_group(evidence, change) & _alike(ratios, change.factor)
        yield _change_reason(evidence, change, int(explained.sum()))
        left = left & ~explained
    yield from _flags(evidence, left)


def _matters(factor: float, options: Options) -> bool:
    """Whether `side` and `min_ratio` would let a row with this factor be flagged."""
    wanted_side = options.side == "both" or (factor > 1) == (options.side == "high")
    return wanted_side and not 1 / options.min_ratio <= factor <= options.min_ratio


def _alike(ratios: Floats, factor: float) -> Bools:
    """The ratios that lie near the factor, and nearer to it than to 1."""
    return np.isclose(ratios, factor, rtol=min(_ALIKE, abs(factor - 1) / 2), atol=0.0)


def _grid(evidence: Evidence) -> Grid:
    """Only an audit with time has events and changes."""
    timing = evidence.audit.plan.learned.time
    assert timing is not None
    return timing.grid


def _events(evidence: Evidence) -> dict[int, Event]:
    """Those that count, by their slot."""
    loading = evidence.scope.loading
    all_count = loading is None or loading.news.rewritten
    return {
        int(_grid(evidence).slots(np.array([to_seconds(event.time)]))[0]): event
        for event in evidence.audit.events
        if (event.judged or all_count) and (event.partial or _matters(event.factor, evidence.options))
    }


def _in_slots(evidence: Evidence, slots: list[int]) -> Bools:
    time = evidence.options.time
    return np.isin(_grid(evidence).slots(read_times(evidence.flagged.whole.column(time), time)), slots)


def _event_finding(event: Event) -> Finding:
    return Finding("event", describe_time(event.time), _magnitude(event.factor))


def _describe_events(evidence: Evidence, events: dict[int, Event], flagged: int) -> str:
    parts = [
        f"on {describe_time(event.time)}, {describe_event(event, _rows_at(evidence, slot))}"
        for slot, event in reversed(events.items())
    ]
    text = sentence(listing(parts, "; "))
    return f"{text} {counted(flagged, 'row')} of that time {_are(flagged)} flagged too." if flagged else text


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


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
    level = f"{describe_factor(factor)} what was expected" if factor else "zero"
    return Reason(
        f"{rows} are {level}.", "event", ("See whether the load has another unit than the earlier ones.",)
    )


def _is_slip(change: Change) -> bool:
    """Whether the step looks like another unit, and not like a product that is dying out.

    Real series do rise and fall about tenfold, so that factor must be nearly exact. They seldom move a
    hundredfold, so there the noise of the estimate is allowed for.
    """
    within = _EXACTLY if 1 / _TENFOLD_AT_MOST < change.factor < _TENFOLD_AT_MOST else _ROUGHLY
    return change.abrupt and bool(is_power_of_ten(np.array(change.factor), within))


def _is_news(evidence: Evidence, change: Change) -> bool:
    """Whether the change is in force, and either recent or a likely slip of the unit."""
    if change.until is not None or not _matters(change.factor, evidence.options):
        return False
    if _is_slip(change):
        return True
    loading, step = evidence.scope.loading, _grid(evidence).step
    recent = max(_MONTH, _FEWEST_WARNINGS * step)
    if loading is None or loading.loads.dates is None:
        return change.loads * step <= recent
    times, since = loading.loads.dates.local, to_seconds(change.since)
    return bool(times[-1] - since <= recent and np.count_nonzero(times < since) >= _FEWEST_BEFORE)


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
    counting, new = left & ~evidence.in_tail, evidence.marks.new
    if count := int(counting.sum()):
        most = evidence.rules.most_flagged(evidence.checked)
        rows = f"{count:,} of {counted(evidence.checked, 'checked row')}"
        of_which = "" if new is None else f" ({(new & counting).sum():,} new)"
        text = f"{rows} {_are(count)} flagged{of_which}, and max_flagged allows {most:,}."
        if count > most:
            yield Reason(text, "flagged", tuple(_flag_advice(evidence, counting)))
        else:
            yield Reason(text)
    if in_tail := int((left & evidence.in_tail).sum()):
        rows = counted(in_tail, "further row" if count else "row")
        yield Reason(f"{rows} {_are(in_tail)} flagged, but earlier loads have had rows about as far out.")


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
