"""The step in which values are recorded: a cent, a dozen, a hundred thousand."""

import numpy as np

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Floats, Ints, View, from_item, viewed

# One value in so many may lie between the steps, since a slip must not change the step of the others.
_ODD_ONE_IN = 50

# The relative error of the ratio of two floats, each of which has been through a little arithmetic.
_RATIO_ERROR = 2e-15

# Any two floats share some tiny divisor. One that goes more often than this into a value may be chance.
_MOST_STEPS = 1e6

# Powers of ten are tried down to this one.
_FINEST = 1e-12


@routine
def _median_size(values: View, rows: int, skipped: int) -> float:
    """The median |value| of sorted values, but for the `skipped` smallest. Those under it are neighbours."""
    reach = (rows - 1 + skipped) // 2
    median = max(abs(values[0]), abs(values[reach]))
    for i in range(rows - reach if values[0] < 0.0 else 0):
        median = min(median, max(abs(values[i]), abs(values[i + reach])))
    return float(median)


@routine
def _misfit(values: View, rows: int, per_step: float, error: float, allowed: int) -> float:
    """The size in steps of a value that lies between steps, if more than `allowed` do; else 0."""
    for i in range(rows - 1, -1, -1):
        count = abs(values[i]) * per_step
        if abs(count - np.rint(count)) > error * count:
            allowed -= 1
            if allowed < 0:
                return float(count)
    return 0.0


@routine
def _denominator(ratio: float) -> float:
    """The least whole q for which q·ratio is whole, by continued fractions; infinity if it is too large."""
    previous, q, rest = 0.0, 1.0, ratio - np.floor(ratio)
    while q * max(ratio, 1.0) <= _MOST_STEPS:
        if abs(q * ratio - np.rint(q * ratio)) <= _RATIO_ERROR * q * ratio:
            return q
        term = np.floor(1.0 / rest)
        previous, q, rest = q, term * q + previous, 1.0 / rest - term
    return np.inf


@routine
def _common_divisor(values: View, rows: int, typical: float, allowed: int) -> float:
    """The greatest common divisor of the values, of which `typical` is one; or 0."""
    steps = 1.0
    while steps <= _MOST_STEPS:
        count = _misfit(values, rows, steps / typical, _RATIO_ERROR, allowed)
        if count == 0.0:
            return typical / steps
        steps *= max(_denominator(count), 2.0)
    return 0.0


@routine
def _decimal_step(values: View, rows: int, typical: float, rounding: float, allowed: int) -> float:
    """The greatest power of ten, at most 1, that divides the values; or 0.

    This finds the steps that are too fine for `_common_divisor`, and those of single-precision values.
    """
    per_step = 1.0
    while per_step * max(100.0 * rounding * typical, _FINEST) < 1.0:
        if _misfit(values, rows, per_step, rounding, allowed) == 0.0:
            return 1.0 / per_step
        per_step *= 10.0
    return 0.0


@kernel
def find_steps(
    y: Floats, offsets: Ints, sizes: Ints, rounding: Floats, steps: Floats, typical: Floats
) -> None:
    """The median |y| of each group, and the greatest step of which its values are multiples (else 0).

    Where most values are 0, the median is that of the others. Each group's y comes sorted.
    """
    for g in range(sizes.size):
        rows, values = sizes[g], from_item(viewed(y), offsets[g])
        if rows == 0:
            continue
        size, zeros = _median_size(values, rows, 0), 0
        if size == 0.0:
            for i in range(rows):
                zeros += values[i] == 0.0
            size = _median_size(values, rows, min(zeros, rows - 1))
        typical[g], allowed = size, (rows - zeros) // _ODD_ONE_IN
        if size > 0.0:
            steps[g] = _common_divisor(values, rows, size, allowed) or _decimal_step(
                values, rows, size, rounding[g], allowed
            )
