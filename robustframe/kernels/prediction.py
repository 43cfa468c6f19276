"""Rows against their groups' models: the fitted value, and how uncertain it is."""

import math

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.layout import fill
from robustframe.kernels.views import Floats, FloatTable, Ints, IntTable, from_item, viewed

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


@kernel
def predict(
    values: FloatTable, start: int, groups: Ints, centres: FloatTable, lines: FloatTable, out: Floats
) -> None:
    """The fitted values of rows from `start` on. A line is its slopes, then its value at the centres."""
    width, first = lines.shape[1] - 1, 0
    table, fitted = from_item(viewed(values), start), viewed(out)
    while first < out.size:
        g, stop = groups[first], first + 1
        while stop < min(out.size, first + _RUN) and groups[stop] == g:
            stop += 1
        fill(from_item(fitted, first), lines[g, width], stop - first)
        for j in range(width):
            column, slope, centre = table[j], lines[g, j], centres[g, j]
            for i in range(first, stop):
                fitted[i] += _finite(slope * (column[i] - centre))
        first = stop


@kernel
def fit_errors(
    values: FloatTable,
    start: int,
    groups: Ints,
    columns: IntTable,
    centres: FloatTable,
    spreads: FloatTable,
    factors: FloatTable,
    z: Floats,
    out: Floats,
) -> None:
    """sqrt(xᵀ(XᵀWX)⁻¹x) for rows from `start` on: the standard error of the fitted value, in scales.

    It is NaN for a row that needs a direction of which the fit knows nothing.
    """
    width, table, solved = z.size, from_item(viewed(values), start), viewed(z)
    for i in range(out.size):
        g, size = groups[i], 1.0
        order, factor = viewed(columns)[g], viewed(factors)[g]
        centre, spread = viewed(centres)[g], viewed(spreads)[g]
        for j in range(width):
            solved[j] = _finite((table[order[j]][i] - centre[order[j]]) / spread[order[j]])
            size = max(size, abs(solved[j]))
        shrink = 1.0 / size if size > _SQUARABLE else 1.0
        squares, allowed = 0.0, (_DEPARTS + _NEARLY_ALIASED * size) * shrink
        for j in range(width):
            value = solved[j] * shrink
            for k in range(j):
                value -= factor[j * width + k] * solved[k]
            solved[j], whitened = value, value * factor[j * width + j]
            squares += (
                whitened * whitened if factor[j * width + j] > 0.0 or abs(value) <= allowed else math.nan
            )
        out[i] = _finite(math.sqrt(squares) * (size if size > _SQUARABLE else 1.0))
