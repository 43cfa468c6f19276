"""Rows against their groups' models: the fitted value, and how uncertain it is."""

import math

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import WIDTH, Lanes, maximum, splat, sqrt, where
from robustframe.kernels.layout import fill
from robustframe.kernels.views import Floats, FloatTable, Ints, IntTable, View, as_lanes, from_item, viewed

# Terms are held within this, so that their sum is finite.
_HUGE = 1e305

# A row longer than this is shrunk before it is squared.
_SQUARABLE = 1e10

# Up to this many neighbouring rows of one group are predicted together, a column at a time.
_RUN = 512

# A row departs from a relation that held among the fitted rows where it misses it by this many spreads,
# beyond the share of its length by which aliased columns may differ.
_DEPARTS, _NEARLY_ALIASED = 1e-4, 1e-5


@routine
def _finite(value: float) -> float:
    return _HUGE if value > _HUGE else -_HUGE if value < -_HUGE else value


@routine
def _finite_lanes(value: Lanes) -> Lanes:
    return where(value > _HUGE, _HUGE, where(value < -_HUGE, -_HUGE, value))


@routine
def _end_of_run(groups: View, first: int, limit: int) -> int:
    """The first row after `first` that belongs to another group, or `limit`."""
    stop = first + 1
    while stop < limit and groups[stop] == groups[first]:
        stop += 1
    return stop


@kernel
def predict(
    values: FloatTable, start: int, groups: Ints, centres: FloatTable, lines: FloatTable, out: Floats
) -> None:
    """The fitted values of rows from `start` on. A line is its slopes, then its value at the centres."""
    width, first = lines.shape[1] - 1, 0
    table, fitted = from_item(viewed(values), start), viewed(out)
    while first < out.size:
        g, stop = groups[first], _end_of_run(viewed(groups), first, min(first + _RUN, out.size))
        fill(from_item(fitted, first), lines[g, width], stop - first)
        for j in range(width):
            column, slope, centre = table[j], lines[g, j], centres[g, j]
            for i in range(first, stop):
                fitted[i] += _finite(slope * (column[i] - centre))
        first = stop


@routine
def _whitened_length(x: View, factor: View, width: int) -> Lanes:
    """sqrt(xᵀ(XᵀWX)⁻¹x), by forward substitution with the factors of XᵀWX. It overwrites x."""
    size = splat(1.0)
    for j in range(width):
        size = maximum(abs(x[j]), size)
    stretch = where(size > _SQUARABLE, size, 1.0)
    shrink = 1.0 / stretch
    squares, allowed = splat(0.0), (_DEPARTS + _NEARLY_ALIASED * size) * shrink
    for j in range(width):
        value = x[j] * shrink
        for k in range(j):
            value -= factor[j * width + k] * x[k]
        x[j], whitened = value, value * factor[j * width + j]
        squares += whitened * whitened
        if not factor[j * width + j] > 0.0:
            squares = where(abs(value) <= allowed, squares, math.nan)
    return _finite_lanes(sqrt(squares) * stretch)


@kernel
def fit_errors(
    values: FloatTable,
    start: int,
    groups: Ints,
    columns: IntTable,
    centres: FloatTable,
    spreads: FloatTable,
    factors: FloatTable,
    scratch: Floats,
    out: Floats,
) -> None:
    """sqrt(xᵀ(XᵀWX)⁻¹x) for rows from `start` on: the standard error of the fitted value, in scales.

    It is NaN for a row that needs a direction of which the fit knows nothing. Neighbouring rows of one group
    share lanes, so `values` and `out` have WIDTH floats to spare, and `scratch` has lanes for each predictor.
    """
    width, solved, first = columns.shape[1], as_lanes(viewed(scratch)), 0
    while first < groups.size:
        g = groups[first]
        order, centre, spread = viewed(columns)[g], viewed(centres)[g], viewed(spreads)[g]
        for j in range(width):
            column = as_lanes(from_item(viewed(values)[order[j]], start + first))
            solved[j] = _finite_lanes((column[0] - centre[order[j]]) / spread[order[j]])
        # The lanes that belong to the next group are overwritten in its turn.
        as_lanes(from_item(viewed(out), first))[0] = _whitened_length(solved, viewed(factors)[g], width)
        first = _end_of_run(viewed(groups), first, min(first + WIDTH, groups.size))
