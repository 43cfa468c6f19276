"""The second stage: whole groups, in batches on threads, with what was learned of time held fixed."""

import itertools
from collections.abc import Callable

import numpy as np

from robustframe.engine.auditing import Results
from robustframe.engine.rows import Groups
from robustframe.engine.series.cells import TimeCells, Timed
from robustframe.engine.series.changes import find_changes
from robustframe.engine.series.events import Change
from robustframe.engine.series.outages import find_outages
from robustframe.engine.series.relations import Adjustment, follow
from robustframe.engine.series.state import Timing
from robustframe.engine.series.steadiness import steady_groups
from robustframe.engine.series.values import SeriesScores
from robustframe.engine.status import Status
from robustframe.engine.threads import Progress, run_tasks
from robustframe.options import Options

# Enough to drown Python's overhead, while a batch's arrays still fit the processor's cache.
_BATCH_ROWS = 32_768


def score_series(
    timed: Timed,
    groups: Groups,
    timing: Timing,
    results: Results,
    with_changes: bool,
    progress: Progress | None = None,
) -> list[Change]:
    """Record the scores of a table that is not regressed. A change has its group's number for keys."""

    def score(cells: TimeCells) -> list[Change]:
        scores = SeriesScores(cells, timing, results.options)
        results.record(scores)
        return find_changes(scores.tracks) if with_changes else []

    missing = np.isnan(timed.rows.y) | ~timing.grid.holds(timed.times)
    results.record_unchecked(np.flatnonzero(missing), Status.MISSING)
    return _in_batches(score, timed, groups, timing, results.options, progress)


def find_adjustment(
    timed: Timed, groups: Groups, timing: Timing, options: Options, with_changes: bool
) -> tuple[Adjustment, list[Change]]:
    """What to take out of a table that is regressed. A row without a time becomes missing."""
    amounts = np.where(timing.grid.holds(timed.times), 0.0 if timing.additive else 1.0, np.nan)
    outages, steady = np.zeros(len(amounts), np.bool_), np.zeros(len(groups), np.bool_)

    def screen(cells: TimeCells) -> list[Change]:
        outages[cells.positions[find_outages(cells)]] = True
        steady[cells.group[cells.series.starts]] = steady_groups(cells, timing)
        return []

    def follow_unsteady(cells: TimeCells) -> list[Change]:
        amounts[cells.positions], changes = follow(cells, timing, options, with_changes)
        return changes

    # The unsteady groups are gathered into batches of their own, since a small batch is mostly overhead.
    _in_batches(screen, timed, groups, timing, options)
    unsteady = np.flatnonzero(~steady)
    changes = _in_batches(follow_unsteady, timed, groups.take(unsteady), timing, options)
    changes = [change._replace(group=(int(unsteady[change.group]),)) for change in changes]
    return Adjustment(amounts, timing.additive, outages), changes


def _in_batches(
    work: Callable[[TimeCells], list[Change]],
    timed: Timed,
    groups: Groups,
    timing: Timing,
    options: Options,
    progress: Progress | None = None,
) -> list[Change]:
    def batch(span: tuple[int, int]) -> list[Change]:
        cells = TimeCells(timed, groups.between(*span), timing.grid, first_group=span[0])
        return work(cells) if len(cells) else []

    cuts = np.flatnonzero(np.diff(groups.offsets[:-1] // _BATCH_ROWS)) + 1
    spans = list(itertools.pairwise([0, *cuts.tolist(), len(groups)]))
    costs = [float(groups.offsets[stop] - groups.offsets[start]) for start, stop in spans]
    return list(itertools.chain.from_iterable(run_tasks(batch, spans, costs, options.threads, progress)))
