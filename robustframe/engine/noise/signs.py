"""Columns of one sign, and whether their noise stops at zero or merely seldom gets there."""

import numpy as np
from scipy import special

from robustframe.engine.models import Noise
from robustframe.engine.noise.evidence import Standings
from robustframe.engine.noise.zeros import are_rare
from robustframe.kernels.views import Floats

# A column has one sign if at most this share has the other; or one row, among at least so many.
_OTHER_SIGN, _ENOUGH_FOR_ONE = 0.01, 30

# Noise stops at zero if at most this share of the rows that should have crossed it did, and that is so
# unlikely to be chance.
_FEW_CROSSED, _UNLIKELY = 0.5, 0.01


def sign_of(y: Floats) -> int:
    """1 where y is hardly ever negative, −1 where it is hardly ever positive, and else 0."""
    rare = max(_OTHER_SIGN * len(y), len(y) >= _ENOUGH_FOR_ONE)
    negative, positive = np.count_nonzero(y < 0.0), np.count_nonzero(y > 0.0)
    return 1 if negative <= rare else -1 if positive <= rare else 0


def strict_sign(y: Floats, standings: Standings, noise: Noise) -> int:
    """The sign that every sound value has, as wages and counts do; or 0 if noise may cross zero."""
    negative, positive = int(np.count_nonzero(y < 0.0)), int(np.count_nonzero(y > 0.0))
    sign, others = (1, negative) if negative <= positive else (-1, positive)
    if negative + positive < _ENOUGH_FOR_ONE or not are_rare(others, negative + positive):
        return 0
    # Usual zeros and a skew both show values that pile up against zero.
    if noise.zeros is not None or (noise.skew < 1.0 and sign > 0):
        return sign
    distances = sign * standings.expected / standings.deviation
    foreseen = special.ndtr(-distances[distances > 0.0]).sum()
    stops = others <= _FEW_CROSSED * foreseen and special.pdtr(others, foreseen) < _UNLIKELY
    return sign if stops else 0
