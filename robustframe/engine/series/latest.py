"""Judging the last values of one series of counts, such as the sizes of loads, from those before them."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.rows import Groups, Rows
from robustframe.engine.series.baseline import SIDE
from robustframe.engine.series.cells import TimeCells, Timed
from robustframe.engine.series.grid import Grid, learn_grid
from robustframe.engine.series.learning import learn_timing
from robustframe.engine.series.values import SeriesScores
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options

# A sound count lies outside its range with at most about this chance.
_OPTIONS = Options("", alpha=0.005)
# Times keep to a timetable where at least this share of them has a slot to itself.
_REGULAR = 0.9
# An earlier count is an oddity where it was missed by this many times the usual miss.
_ODD = 5.0
# The grid of counts that have an order, and no times to go by.
_NUMBERED = Grid(step=1)


class Latest(NamedTuple):
    """An entry for each count that was judged. All but `counts` are NaN where the history is too short."""

    counts: Floats
    expected: Floats
    lower: Floats
    upper: Floats

    @property
    def odd(self) -> Bools:
        return (self.counts < self.lower) | (self.counts > self.upper)


def judge_latest(
    counts: Floats, times: Floats | None = None, last: int = 1, min_ratio: float = 1.1
) -> Latest:
    """Hold the `last` counts of a series against those before them.

    `times` is seconds on the local clock, oldest first. Without it, the counts come at even steps. A count
    within `min_ratio` of the expected one is never odd.
    """
    grid = _NUMBERED if times is None else learn_grid(times)
    if times is None or len(np.unique(grid.slots(times))) < _REGULAR * len(counts):
        grid, times = _NUMBERED, np.arange(len(counts), dtype=np.float64)
    judged = np.arange(len(counts)) >= len(counts) - last
    expected, lower, upper = np.full((3, len(counts)), np.nan)
    if not judged.all():
        with np.errstate(all="ignore"):
            cleaned = counts.copy()
            cleaned[_oddities(counts[~judged], times[~judged], grid)] = np.nan
            scores = _score(cleaned, times, grid, judged)
            fitted = np.where(np.isnan(scores.scale), np.nan, scores.fitted)
            expected[scores.positions] = fitted
            lower[scores.positions] = np.minimum(scores.lower, fitted / min_ratio)
            upper[scores.positions] = np.maximum(scores.upper, fitted * min_ratio)
    return Latest(counts[judged], expected[judged], lower[judged], upper[judged])


def _oddities(counts: Floats, times: Floats, grid: Grid) -> Ints:
    """The positions of the counts that lie far from their neighbours on both sides.

    The model widens a range for what the history has shown. A few loads that were doubled or cut short
    would so hide the next one.
    """
    scores = _score(counts, times, grid, judged=None)
    spread = scores.spread
    # Where the counts are otherwise constant, the floor of their scale comes from the oddities themselves.
    usual_miss = np.where(spread.scale <= spread.floor, 0.0, spread.scale)
    odd = (np.abs(scores.tracks.misses) > _ODD * usual_miss) & (np.abs(counts - scores.fitted).round() > 1)
    return np.flatnonzero(odd[:-SIDE])  # The last ones may be the start of a new level.


def _score(counts: Floats, times: Floats, grid: Grid, judged: Bools | None) -> SeriesScores:
    timed = Timed(Rows(counts, (), True), times, judged)
    one_group = Groups(np.arange(len(counts)), np.array([0, len(counts)]))
    timing = learn_timing(timed, one_group, _OPTIONS, grid)
    # Without a calendar, nothing suggests that a longer cycle lies behind the one that was found.
    if grid is _NUMBERED and timing.windows.cycle.slots > 1:
        timing = timing._replace(windows=timing.windows._replace(untested=None))
    return SeriesScores(TimeCells(timed, one_group, grid), timing, _OPTIONS)
