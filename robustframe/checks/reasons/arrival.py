"""Whether the loads came: on time, without a gap, once each, and each with its label."""

import datetime
from collections.abc import Iterator

import numpy as np

from robustframe.checks.acceptance import Finding
from robustframe.checks.evidence import Evidence
from robustframe.checks.reasons.reason import Reason, listing, load_name
from robustframe.checks.scope import Loading, Scope
from robustframe.engine.series.grid import DAY, HOUR
from robustframe.text import counted, utc

# A job starts a little earlier on some nights than on others: by up to this share of the time between loads.
_JITTER = 0.25
# Until a week's loads have been seen, a gap may be the first weekend.
_FEWEST_LOADS = 7
# From this share of a usual load on, the rows without a batch may be tonight's load itself.
_LOST_LOAD = 0.5
# Small loads may be equal by chance, as may those of a table that has shown few.
_FEWEST_TO_REPEAT = 10
_LOOK_UPSTREAM = ("See whether the job that delivers the table has run.",)


def staleness(evidence: Evidence) -> Iterator[Reason]:
    scope, limit = evidence.scope, evidence.rules.max_age
    loading, arrivals = scope.loading, scope.past.arrivals
    unchanged = (scope.identity.as_of - arrivals[-1]).total_seconds() if arrivals else 0.0
    dates = None if loading is None or not loading.loads.number else loading.loads.dates
    age = (
        unchanged if loading is None or dates is None else loading.loads.clock(scope.as_of) - dates.local[-1]
    )
    subject = "The data" if loading is None or scope.identity.load is None else _newest(loading)
    if limit is not None and age > limit.total_seconds():
        text = f"{subject} is {_length(age)} old, and max_age is {_length(limit.total_seconds())}."
        yield Reason(text, "stale", _LOOK_UPSTREAM)
    elif loading is None:
        return
    elif unchanged >= _interval(scope, loading):
        text = f"Nothing new has come. {subject} was already judged on {utc(arrivals[-1])}, {_length(unchanged)} ago."
        yield Reason(text, "stale", _LOOK_UPSTREAM)
    elif limit is None and dates is not None and loading.timetable is not None:
        following, due = loading.timetable.following(dates.local[-1])
        if loading.loads.clock(scope.as_of) >= due:
            usual = _length(following - dates.local[-1])
            text = f"A load is overdue. {subject} is {_length(age)} old, and the next usually follows in {usual}."
            yield Reason(
                text, advice=("Give max_age to fail past a limit of your own, or as_of for a backfill.",)
            )
    elif limit is None and len(arrivals) < 2 and unchanged >= (1 - _JITTER) * DAY:
        yield Reason(f"Nothing new has come for {_length(unchanged)}.", advice=_LOOK_UPSTREAM)


def _newest(loading: Loading) -> str:
    return f"The newest load, {load_name(loading.loads)},"


def _interval(scope: Scope, loading: Loading) -> float:
    """The seconds within which a run should see a new load; infinity where nothing tells."""
    seen = np.array([gap / datetime.timedelta(seconds=1) for gap in np.diff(np.array(scope.past.arrivals))])
    timetable, dates = loading.timetable, loading.loads.dates
    if timetable is None or dates is None:
        # The longest wait so far may have been a weekend. Runs within an hour were tries, not nights.
        return float(seen.max() - _JITTER * np.median(seen)) if seen.max(initial=0) >= HOUR / 2 else np.inf
    gap = timetable.following(dates.local[-1])[0] - dates.local[-1] - _JITTER * timetable.grid.step
    # The loads of many hours may be delivered together.
    return float(max(gap, (1 - _JITTER) * seen.min() if len(seen) and timetable.grid.step < DAY else 0.0))


def _length(seconds: float) -> str:
    for unit, size, least in (("day", DAY, 3), ("hour", HOUR, 2)):
        if seconds >= least * size or (seconds and not seconds % size):
            return counted(round(seconds / size), unit)
    return counted(round(seconds / 60), "minute")


def missing_loads(evidence: Evidence) -> Iterator[Reason]:
    """The gaps before the loads that follow the last one known. A gap that the history shows twice only warns."""
    loading = evidence.scope.loading
    if loading is None or loading.timetable is None or (dates := loading.loads.dates) is None:
        return
    loads, timetable = loading.loads, loading.timetable
    first = int(np.flatnonzero(~loading.news.fresh).max(initial=0))
    gaps = timetable.gaps(dates.local[first:])
    if timetable.grid.step < DAY:  # An hour that the clocks have skipped is not missing.
        gaps = np.minimum(gaps, np.ceil(np.diff(dates.elapsed[first:]) / timetable.grid.step))
    spans = {first + int(at): int(gaps[at]) for at in np.flatnonzero(gaps > timetable.usual_gap)}
    if not spans or loads.are_row_times:
        return
    grave = timetable.loads >= _FEWEST_LOADS and any(
        gap >= max(timetable.repeated_gap + 1, 2 * timetable.usual_gap)
        and not (gap == 2 and timetable.may_be_clock_change(dates.local[at]))
        for at, gap in spans.items()
    )
    count = sum(max(round(gap / timetable.typical_gap) - 1, 1) for gap in spans.values())
    between = listing([f"between {loads.label(at)} and {loads.label(at + 1)}" for at in spans])
    text = f"{counted(count, 'load')} {'is' if count == 1 else 'are'} missing: there is none {between}."
    findings = tuple(Finding("missing_loads", loads.label(at + 1), gap) for at, gap in spans.items())
    yield Reason(text, "missing_loads" if grave else None, (), findings)


def repeats(evidence: Evidence) -> Iterator[Reason]:
    """Loads that were delivered a second time: under their own label, or under a new one."""
    loading, ledger = evidence.scope.loading, evidence.scope.identity.contents.ledger
    if loading is None or ledger is None:
        return
    loads, news = loading.loads, loading.news
    for at in np.flatnonzero(news.resent):
        text = f"The load {load_name(loads, at)} was sent again: it now holds each of its rows twice."
        yield Reason(text, "size", (), (Finding("size", loads.label(at), int(loads.sizes[at])),))
    earlier = dict(zip(ledger.sums[~news.fresh].tolist(), np.flatnonzero(~news.fresh), strict=True))
    if len(earlier) < max(np.count_nonzero(~news.fresh), _FEWEST_TO_REPEAT):
        return
    for at in np.flatnonzero(news.fresh & (loads.sizes >= _FEWEST_TO_REPEAT)):
        if (twin := earlier.get(int(ledger.sums[at]))) is not None:
            text = f"The load {load_name(loads, at)} repeats the values of {loads.label(twin)}, row for row."
            yield Reason(text, "stale", _LOOK_UPSTREAM, (Finding("stale", loads.label(at), 1),))


def strays(evidence: Evidence) -> Iterator[Reason]:
    """Rows that lie outside the loads, and loads that are no longer as they were."""
    if (loading := evidence.scope.loading) is None:
        return
    loads, future, news = loading.loads, loading.future, loading.news
    if future.number:
        labels = listing([future.label(at) for at in range(future.number)])
        rows = counted(int(future.sizes.sum()), "row")
        text = f"{loads.column!r} lies in the future in {rows}, which no run can judge yet: {labels}."
        yield Reason(text, advice=("Correct those dates, or give an as_of that takes them in.",))
    if loads.unmarked and not loads.is_switch:
        text = f"{loads.column!r} is null in {counted(loads.unmarked, 'row')}, which no load holds"
        if loads.number and loads.unmarked >= _LOST_LOAD * np.median(loads.sizes):
            advice = f"Give those rows their {loads.column!r}, or leave them out."
            yield Reason(f"{text}: a whole load may have gone unjudged.", "too_little_checked", (advice,))
        else:
            yield Reason(f"{text} and no run judges.")
    if news.lost:
        yield Reason(
            f"The table has lost {counted(news.lost, 'load')} since the last run, though older ones stay."
        )
    if news.rewritten:
        text = "Most of the earlier rows have changed since the last run, so every row of the table counts."
        yield Reason(text, advice=("If another table is checked under this name, give each check its own.",))
