"""What a group's values say about its noise besides the scale: their unit, their size and their ties."""

import numpy as np

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.layout import Design
from robustframe.kernels.views import Floats, Ints, View, from_item, viewed

# Φ⁻¹(0.95): the 90th percentile of |r| for normal noise of unit scale.
_NINETIETH = 1.645

# A value this many times the fitted one, or this many times smaller, is no part of the noise.
_GROSS_FACTOR = 5.0

# Fewer copies of a row than this happen by chance in rounded data.
_FEWEST_COPIES = 5


@routine
def _median_size(values: View, rows: int, skipped: int) -> float:
    """The median |value| of sorted values, but for the `skipped` smallest. Those under it are neighbours."""
    reach = (rows - 1 + skipped) // 2
    median = max(abs(values[0]), abs(values[reach]))
    for i in range(rows - reach if values[0] < 0.0 else 0):
        median = min(median, max(abs(values[i]), abs(values[i + reach])))
    return float(median)


@kernel
def find_units(
    y: Floats, offsets: Ints, sizes: Ints, rounding: Floats, units: Floats, typical: Floats
) -> None:
    """The median |y| of each group, and the power of ten, at most 1, in which its y is recorded (else 0).

    Where most values are 0, the median is that of the others. Each group's y comes sorted.
    """
    for g in range(sizes.size):
        rows, values = sizes[g], from_item(viewed(y), offsets[g])
        if rows == 0:
            continue
        median = typical[g] = _median_size(values, rows, 0)
        if median == 0.0:
            zeros = 0
            for i in range(rows):
                zeros += values[i] == 0.0
            typical[g] = _median_size(values, rows, min(zeros, rows - 1))

        per_unit, finest = 1.0, max(100.0 * rounding[g] * median, 1e-12)
        for i in range(rows):
            while per_unit * finest < 1.0:
                count = values[i] * per_unit
                if not abs(count - np.rint(count)) > rounding[g] * abs(count):
                    break
                per_unit *= 10.0
            if per_unit * finest >= 1.0 and per_unit > 1.0:
                break
        units[g] = 1.0 / per_unit if per_unit * finest < 1.0 else 0.0


@routine
def _select(values: View, count: int, rank: int) -> float:
    """The value of that rank, by Hoare's selection."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return float(values[rank])


@routine
def _tied_rows(y: View, fitted: View, rows: int, zero: float, width: float) -> int:
    """The number of rows on the line; or, if more, that of the copies of one row close to it.

    Copies stand together, and hold the line near them without being exactly on it.
    """
    on_line = 0
    for i in range(rows):
        on_line += abs(y[i] - fitted[i]) <= zero
    reach = max(rows // 4, _FEWEST_COPIES - 1)
    for i in range(rows - reach):
        if y[i] == y[i + reach] and fitted[i] == fitted[i + reach] and abs(y[i] - fitted[i]) <= 0.5 * width:
            return max(on_line, reach + 1)
    return on_line


@kernel
def tie_scales(
    ys: Floats,
    fitteds: Floats,
    roots: Floats,
    design: Design,
    zeros: Floats,
    widths: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """The least scale that does justice to the rows off the line, in groups where over a quarter lie on it.

    There the S-scale, `widths`, is 0 or far too small. `zeros` is the residual that counts as none.
    """
    for g in range(design.groups):
        start, rows = design.offsets[g], design.sizes[g]
        y, fitted = from_item(viewed(ys), start), from_item(viewed(fitteds), start)
        tied = _tied_rows(y, fitted, rows, zeros[g], widths[g])
        if 4 * tied <= rows or tied <= design.ranks[g]:
            continue
        # Rows at zero, such as days without visits, say nothing of the noise of the others, if there are any.
        near_zero, others, count = max(zeros[g], 0.5 * widths[g]), 0, 0
        for i in range(rows):
            others += abs(fitted[i]) > near_zero
        for i in range(rows):
            plausible = 1.0 / _GROSS_FACTOR < y[i] / fitted[i] < _GROSS_FACTOR
            if plausible if abs(fitted[i]) > near_zero else others < max(_FEWEST_COPIES, rows // 20):
                scratch[count] = abs(y[i] - fitted[i]) * (roots[start + i] if roots.size else 1.0)
                count += 1
        if count:
            out[g] = _select(viewed(scratch), count, 9 * (count - 1) // 10) / _NINETIETH
