"""What a group's values say about its noise besides the scale: their unit, their size and their ties."""

import numpy as np

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Floats, Ints, View, from_item, viewed

# Φ⁻¹(0.95): the 90th percentile of |r| for normal noise of unit scale.
_NINETIETH = 1.645

# A value this many times the fitted one, or this many times smaller, is no part of the noise.
_GROSS_FACTOR = 5.0


@kernel
def find_units(
    y: Floats, offsets: Ints, sizes: Ints, rounding: Floats, units: Floats, typical: Floats
) -> None:
    """The median |y| of each group, and the power of ten, at most 1, in which its y is recorded (else 0).

    Each group's y comes sorted.
    """
    for g in range(sizes.size):
        rows, values = sizes[g], from_item(viewed(y), offsets[g])
        if rows == 0:
            continue
        half = (rows - 1) // 2
        median = max(abs(values[0]), abs(values[half]))
        for i in range(rows - half if values[0] < 0.0 else 0):  # The least |y| are some run of neighbours.
            median = min(median, max(abs(values[i]), abs(values[i + half])))
        typical[g] = median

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


@kernel
def tie_scales(
    y: Floats,
    fitted: Floats,
    roots: Floats,
    offsets: Ints,
    sizes: Ints,
    ranks: Ints,
    zeros: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """The least scale that does justice to the rows off the line, in groups where many lie on it.

    There the S-scale is 0 or far too small. `zeros` is the residual that counts as none.
    """
    for g in range(sizes.size):
        start, stop, zero, tied = offsets[g], offsets[g] + sizes[g], zeros[g], 0
        for i in range(start, stop):
            tied += abs(viewed(y)[i] - viewed(fitted)[i]) <= zero
        if 4 * tied <= sizes[g] or tied <= ranks[g]:
            continue
        count = 0
        for i in range(start, stop):
            ratio = y[i] / fitted[i] if abs(fitted[i]) > zeros[g] else 1.0
            if 1.0 / _GROSS_FACTOR < ratio < _GROSS_FACTOR:
                scratch[count] = abs(y[i] - fitted[i]) * (roots[i] if roots.size else 1.0)
                count += 1
        if count:
            out[g] = _select(viewed(scratch), count, 9 * (count - 1) // 10) / _NINETIETH
