"""Judging the last values of plain series, such as the sizes of loads, from the values before them."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.rows import Groups, Rows
from robustframe.engine.series.cells import Cells, Timed
from robustframe.engine.series.grid import Grid, learn_grid
from robustframe.engine.series.learning import learn_timing
from robustframe.engine.series.values import SeriesScores
from robustframe.kernels.views import Bools, Floats
from robustframe.options import Options


class Latest(NamedTuple):
    """Each array has the shape of the values that were judged. All but `values` is NaN without a history."""

    values: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    p_values: Floats

    @property
    def odd(self) -> Bools:
        return (self.values < self.lower) | (self.values > self.upper)


def judge_latest(
    values: Floats, times: Floats | None = None, count: int = 1, alpha: float = 0.002, min_ratio: float = 1.1
) -> Latest:
    """Hold the last `count` values of each series against those before them.

    `values` is one series, or a row for each, oldest first and with NaN where a value is absent. `times`
    is seconds on the local clock; without it, the values are taken to come at even steps. A sound value
    lies outside its range with about the chance `alpha`, and never within `min_ratio` of what is expected.
    """
    table = np.atleast_2d(np.asarray(values, np.float64))
    series, length = table.shape
    grid = Grid(step=1) if times is None else learn_grid(times)
    if times is None or len(np.unique(grid.slots(times))) < 0.9 * length:  # They keep to no timetable.
        grid, times = Grid(step=1), np.arange(length, dtype=np.float64)
    judged = np.tile(np.arange(length) >= length - count, series)
    timed = Timed(Rows(table.ravel(), (), True), np.tile(times, series), judged)
    groups, options = Groups(np.arange(table.size), np.arange(series + 1) * length), Options("", alpha=alpha)
    timing = learn_timing(timed, groups, options, grid)

    results = np.full((4, table.size), np.nan)
    if len(cells := Cells(timed, groups, grid)):
        with np.errstate(all="ignore"):
            scores = SeriesScores(cells, timing, options)
            near = np.sort([scores.fitted / min_ratio, scores.fitted * min_ratio], axis=0)
            columns = (
                scores.fitted,
                np.minimum(scores.lower, near[0]),
                np.maximum(scores.upper, near[1]),
                scores.p_value,
            )
            results[:, cells.positions] = np.where(np.isnan(scores.scale), np.nan, columns)
    last = (np.reshape(each, np.shape(values))[..., max(length - count, 0) :] for each in (table, *results))
    return Latest(*last)
