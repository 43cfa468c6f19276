"""A quick way to tell the groups of a regression in which time plainly plays no part.

Following a group through time costs more than auditing it. The residuals of least squares cost little, and
where they look like independent noise, following would leave the group as it is. Any doubt counts against it.
"""

from collections.abc import Iterator

import numpy as np

from robustframe.engine.rows import Rows
from robustframe.engine.runs import Runs
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.state import Timing
from robustframe.kernels.views import Bools, Floats, Ints

# Fewer times than this could hide a pattern from the tests below.
_FEWEST_TIMES = 30

# A correlation of so many standard errors is a pattern. Noise passes each test 39 times in 40.
_PATTERN = 2.0

# A residual of so many standard deviations may be a step, or may hide one by inflating the others' scale.
_OUTLYING = 4.0


def steady_groups(cells: TimeCells, timing: Timing) -> Bools:
    """For each group that has cells, whether it can be audited as it would be without time."""
    series, windows, crowd = cells.series, timing.windows, timing.crowd.at(cells.slot)
    steady = (series.sizes >= _FEWEST_TIMES) & (series.count(crowd.eventful) == 0)
    if windows.month_days or not steady.any():
        return np.zeros(len(series), np.bool_)
    residuals = _residuals(cells)
    absolute = _standardised(cells, residuals)
    # Where noise grows with size, a step in a few small rows shows only in their relative residuals.
    relative = _standardised(cells, residuals / (cells.y - residuals))
    products = [absolute * _lagged(series, absolute, lag) for lag in {1, windows.cycle.phases}]
    products.append(relative * _lagged(series, relative, 1))
    if crowd.effects.any():
        products.append(absolute * _unit_variance(series, crowd.effects))
    for product in products:
        steady &= series.sum(product) < _PATTERN * np.sqrt(series.sizes)
    return np.asarray(steady & (series.count(np.abs(absolute) > _OUTLYING) == 0))


def _columns(rows: Rows, positions: Ints) -> Iterator[Floats]:
    if rows.intercept:
        yield np.ones(len(positions))
    for predictor in rows.predictors:
        values = predictor.values[positions]
        if predictor.dummies is None:
            yield values
        else:
            yield from ((values == code).astype(np.float64) for code in predictor.dummies)


def _residuals(cells: TimeCells) -> Floats:
    """Of least squares in each group, by Gram and Schmidt. A value that is not finite makes them all NaN."""
    groups, basis = cells.group_rows, list[Floats]()

    def remainder(column: Floats) -> Floats:
        for each in basis:
            column = column - each * groups.spread(groups.sum(each * column) / groups.sizes)
        return column

    for column in _columns(cells.timed.rows, cells.positions):
        basis.append(_unit_variance(groups, remainder(column)))
    return remainder(cells.y)


def _unit_variance(runs: Runs, values: Floats) -> Floats:
    return np.asarray(values * runs.spread(np.sqrt(runs.sizes / runs.sum(values * values))))


def _standardised(cells: TimeCells, residuals: Floats) -> Floats:
    """For each cell. They are standard normal if the rows' residuals are independent noise."""
    sums = residuals if cells.single else cells.rows.sum(residuals) / np.sqrt(cells.rows.sizes)
    return _unit_variance(cells.series, sums)


def _lagged(series: Runs, values: Floats, lag: int) -> Floats:
    """The value so many places earlier in the same series, or 0."""
    lagged = np.roll(values, lag)
    lagged[np.minimum(series.starts[:, None] + np.arange(lag), series.offsets[1:, None] - 1)] = 0.0
    return lagged
