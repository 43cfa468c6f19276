"""A second look at rows that are several times too large or too small.

Where noise is wide, zero lies only two or three scales below the line, and yet no sound row is a thousandth
of what was expected. Where a tail is heavy, it would excuse any value. The log of the ratio shows both.
"""

import math
from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Bools, Floats, Ints

# Only a row that is off by this factor gets the second look. Limits on factors stop just short of a round
# number, because whole numbers would meet that exactly, and the last bit would then decide.
LEAST_FACTOR = 2.999

# A count that is expected to be under this many steps is zero, or nearly, by chance alone.
_FEWEST_STEPS = 9.999

# Where there is no step, a zero counts as this share of the expected value.
_AS_ZERO = 1e-9

# Noise is wide from this share of the expected size.
WIDE = 0.2

# A tail is fitted to this many rows, within these shares of the sample, and never to fewer than so many.
_TAIL_ROWS, _TAIL_SHARES, _FEWEST = 60, (0.1, 0.25), 5

# This share of the tail counts only as large as the rest reach, so that errors do not lengthen it.
_CENSORED = 0.2

# No tail is taken to fall faster than a normal one does about there.
_LEAST_LENGTH = 0.4


class Ratio(NamedTuple):
    """By what factor rows are off to one side, and one standard deviation of each in logarithms."""

    factors: Floats
    widths: Floats


def too_large(y: Floats, size: Floats, deviation: Floats) -> Ratio:
    """Values of either sign, against their expected size or their noise, whichever is larger."""
    base = np.maximum(size, deviation)
    return Ratio(np.abs(y) / base, np.log1p(deviation / base))


def is_small_count(expected: Floats, step: float) -> Bools:
    return expected < _FEWEST_STEPS * step


def too_small(y: Floats, expected: Floats, size: Floats, deviation: Floats, step: float) -> Ratio:
    """For a positive column that is recorded in this step. Zero, or less, counts as half a step."""
    factors = expected / np.where(y > 0.0, y, np.maximum(0.5 * step, _AS_ZERO * expected))
    between_steps = (y > 0.0) & (y < 0.5 * step)
    factors[(expected <= 0.0) | (is_small_count(expected, step) & ~between_steps)] = 1.0
    return Ratio(factors, np.log1p(deviation / size))


class SecondLook(NamedTuple):
    """The rows that are off by LEAST_FACTOR or more, and the p-values of their ratios."""

    rows: Ints
    factors: Floats
    p_values: Floats


NO_ROWS = SecondLook(np.empty(0, np.int64), np.empty(0), np.empty(0))


class RatioTail(NamedTuple):
    """Log ratios in units of their widths. The `share` beyond `start` fall off exponentially."""

    start: float
    share: float
    length: float  # their mean excess over `start`
    dof: float  # of the estimate of `length`, for whose error the p-values allow
    least_width: float

    def look(self, rows: Ints, ratio: Ratio) -> SecondLook:
        far = ratio.factors >= LEAST_FACTOR
        scores = np.log(ratio.factors[far]) / np.maximum(ratio.widths[far], self.least_width)
        excess = np.maximum(scores - self.start, 0.0) / self.length
        p_values = 2.0 * self.share * (1.0 + excess / self.dof) ** -self.dof
        return SecondLook(rows[far], ratio.factors[far], p_values)

    def reach(self, p_value: float, widths: Floats) -> Floats:
        """The factors that have this p-value."""
        excess = self.dof * max((0.5 * p_value / self.share) ** (-1.0 / self.dof) - 1.0, 0.0)
        logs = (self.start + self.length * excess) * np.maximum(widths, self.least_width)
        return np.maximum(np.exp(logs), LEAST_FACTOR)


class Ratios(NamedTuple):
    """None is a side without a second look."""

    small: RatioTail | None = None
    large: RatioTail | None = None
    spares_zeros: bool = False  # and values beyond them, where noise that is wide often gets there
    step: float = 0.0  # that divides the column, whether or not its rows show it to be rounding


def learn_ratio_tail(ratio: Ratio) -> RatioTail | None:
    rows = len(ratio.factors)
    count = int(min(max(_TAIL_ROWS, _TAIL_SHARES[0] * rows), _TAIL_SHARES[1] * rows))
    if count < _FEWEST:
        return None
    least_width = float(np.partition(ratio.widths, rows // 2)[rows // 2])
    scores = np.log(ratio.factors) / np.maximum(ratio.widths, least_width)
    scores = np.sort(np.partition(scores, -1 - count)[-1 - count :])
    start, tail, known = float(scores[-1 - count]), scores[-count:], count - math.ceil(_CENSORED * count)
    length = float((np.minimum(tail, tail[known - 1]) - start).sum()) / known
    if not math.isfinite(length) or not least_width > 0.0:
        return None
    return RatioTail(start, count / rows, max(length, _LEAST_LENGTH), float(known), least_width)
