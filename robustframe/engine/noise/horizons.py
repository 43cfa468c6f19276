"""Where the scores of a table end, on each side of the line.

A skew and a tail are learned from moderate scores, and left alone they would excuse almost any value. They
are no evidence about a row that lies far beyond all others. Such a row is judged by how far beyond it lies.
"""

import math
from typing import NamedTuple

import numpy as np

from robustframe.engine.noise.tails import LEAST_POWER
from robustframe.kernels.gaps import GAP_FACTOR
from robustframe.kernels.views import Floats

# Even normal noise reaches this score.
_LEAST_END = 3.0

# Rows beyond a gap that are too few for the gap test to detach are at most this share.
_MOST_BEYOND = 0.025

# How fast the scores thin out is measured from this share of the largest, which are at least so many.
_OUTER_SHARE, _FEWEST_OUTER = 0.1, 3


class Horizon(NamedTuple):
    """From the score `start` on, a p-value is at most p_value·(start/score)^power."""

    start: float
    p_value: float
    power: float

    def p_values(self, sizes: Floats) -> Floats:
        return np.asarray(self.p_value * (self.start / sizes) ** self.power)

    def reach(self, p_value: float) -> float:
        """The size of a score with that p-value."""
        return self.start * math.pow(max(self.p_value / p_value, 1.0), 1.0 / self.power)


class Horizons(NamedTuple):
    """None is a side with too few rows, or with noise that is normal and so excuses nothing."""

    low: Horizon | None = None
    high: Horizon | None = None


def learn_horizons(scores: Floats) -> Horizons:
    """From signed scores that no skew has been taken out of."""
    ordered = np.sort(scores)
    return Horizons(_learn_horizon(-ordered), _learn_horizon(ordered[::-1]))


def _learn_horizon(falling: Floats) -> Horizon | None:
    rows = np.count_nonzero(falling > 0.0)
    outer = max(int(_OUTER_SHARE * rows), _FEWEST_OUTER)
    if rows <= 2 * outer:
        return None
    # No row vouches for itself: neither the farthest, nor those that a gap parts from all others.
    largest = np.maximum(falling[: int(_MOST_BEYOND * len(falling)) + 2], _LEAST_END)
    gaps = np.flatnonzero(largest[:-1] > GAP_FACTOR * largest[1:])
    beyond = int(gaps[-1]) + 1 if len(gaps) else 1
    end = float(largest[beyond])

    # About two rows lie as far out as the end. Their number has fallen to that as a power of the score.
    inner = min(max(float(falling[beyond + outer]), 1.0), end / GAP_FACTOR)
    power = max(math.log(outer / 2.0) / math.log(end / inner), LEAST_POWER)
    return Horizon(GAP_FACTOR * end, 2.0 / len(falling) / GAP_FACTOR**power, power)
