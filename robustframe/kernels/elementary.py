"""The logarithm and the exponential of lanes, to within a few units in the last place."""

import math

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Lanes, binary_exponent, power_of_two, splat, where

_ROOT_2, _LOG_2 = math.sqrt(2.0), math.log(2.0)

# log 2 in two parts, of which the first has so few bits that its whole multiples are exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.693145751953125, 1.4286068203094173e-06

# Adding this and taking it away again rounds to a whole number.
_ROUNDER = 1.5 * 2.0**52

# Under this, exp(x) is no normal float.
_UNDERFLOW = -708.0

# The coefficients of atanh(s)/s in s², and of exp(r), highest first: enough for |s| < 0.18 and |r| < 0.35.
_ATANH = tuple(1.0 / (2 * n + 1) for n in range(10, -1, -1))
_EXP = tuple(1.0 / math.factorial(n) for n in range(13, -1, -1))


@routine
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = splat(0.0)
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@routine
def log1p(x: Lanes) -> Lanes:
    """log(1 + x) for finite x ≥ 0: k·log 2 + 2·atanh((m − 1)/(m + 1)), where 1 + x = m·2ᵏ with m near 1."""
    k = binary_exponent(_ROOT_2 * (1.0 + x))
    excess = where(k > 0.0, (1.0 + x) * power_of_two(0.0 - k) - 1.0, x)
    s = excess / (2.0 + excess)
    return k * _LOG_2 + 2.0 * s * _polynomial(_ATANH, s * s)


@routine
def exp(x: Lanes) -> Lanes:
    """exp(x) for x ≤ 709: 2ᵏ·exp(r), where x = k·log 2 + r with r near 0."""
    k = (x * (1.0 / _LOG_2) + _ROUNDER) - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    return where(x < _UNDERFLOW, 0.0, power_of_two(k) * _polynomial(_EXP, r))
