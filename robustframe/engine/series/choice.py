"""Choosing the cycle and the windows that suit a table, by how well each would have done."""

from collections.abc import Iterator, Sequence

import numpy as np

from robustframe.engine.series.baseline import FEWEST_CYCLES, LEAST_MISS, RECENT, Baseline, Windows, nearest
from robustframe.engine.series.calendars import MONTH_DAYS, clock_changes
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.grid import DAY
from robustframe.engine.series.season import Cycle, Season
from robustframe.kernels.views import Floats, Ints

CYCLES_READ = (6, 26)
LEVELS_READ = (4, 8, 24)

# A numbering of a month's days is used if it explains this share of the cells, as one day does in a tenth
# of the series.
_OFTEN_EXPLAINED = 0.003


def choose_windows(cells: TimeCells, values: Floats) -> Windows:
    """The windows under which the history is missed by least, as a mean of logarithms over the series."""
    history = cells.history(values)
    slots = np.unique(cells.slot[~np.isnan(history)])
    if len(slots) <= RECENT:
        return Windows()
    if cells.forward:  # Seasons must be seen before they can help.
        history = np.where(cells.slot >= slots[len(slots) // 3], history, np.nan)

    def loss(expected: Floats) -> float:
        misses = cells.series.mean(np.abs(history - expected))
        return float(np.sort(np.log(misses[misses >= 0.0] + LEAST_MISS)).sum())  # in a fixed order

    span = slots[-1] - slots[0] + 1
    possible = [Cycle(cycle, _phases(slots, cycle)) for cycle in (1, *cells.grid.cycles) if cycle <= span]
    seen = [cycle for cycle in possible if 2 * cycle.slots <= span]
    losses = {windows: loss(expected) for windows, expected in _candidates(cells, values, seen)}
    best = min(losses, key=losses.__getitem__)
    length = best.cycle.slots
    shorter = [cycle for cycle in seen if cycle.slots < length and length % cycle.slots == 0]
    untested = [cycle for cycle in possible if length < cycle.slots and span < FEWEST_CYCLES * cycle.slots]
    return best._replace(
        shorter=max(shorter, default=Cycle()),
        untested=max(untested, default=None),
        month_days=_telling_month_days(Baseline.of(cells, values, best)) if cells.grid.step == DAY else (),
        clocks=clock_changes(cells.grid, np.unique(cells.slot)) if length > 1 else (),
    )


def _telling_month_days(baseline: Baseline) -> list[str]:
    """The numberings that each explain enough of the history's misses, beyond those before them."""
    history, expected, chosen = baseline.cells.history(baseline.values), baseline.usual, []
    for numbering in MONTH_DAYS:
        better = nearest(history, expected, [baseline.on_month_day(numbering)])
        explained = np.abs(history - better) < np.abs(history - expected) - baseline.large_move
        if np.count_nonzero(explained) > _OFTEN_EXPLAINED * len(history):
            expected = better
            chosen.append(numbering)
    return chosen


def _phases(slots: Ints, cycle: int) -> int:
    """The phases that are not mere exceptions, as a Saturday's trading would be."""
    counts = np.bincount(slots % cycle)
    return int(np.count_nonzero(4 * counts > counts.max()))


def _candidates(
    cells: TimeCells, values: Floats, cycles: Sequence[Cycle]
) -> Iterator[tuple[Windows, Floats]]:
    """The simplest and steadiest come first, and so win a tie."""
    levels = (RECENT, *LEVELS_READ) if cells.forward else LEVELS_READ
    for cycle in cycles:
        season = Season(cells, values, cycle)
        for count in CYCLES_READ if cycle.slots > 1 else CYCLES_READ[:1]:
            baseline = Baseline(season, Windows(cycle, count))
            for level in reversed(levels):
                yield Windows(cycle, count, level), baseline.with_level(level)
