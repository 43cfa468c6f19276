"""Tail areas of Student's t distribution, eight rows at a time."""

from robustframe.kernels.elementary import exp, log1p
from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import Lanes, any_of, sqrt, where
from robustframe.kernels.layout import items_for
from robustframe.kernels.views import Floats, as_lanes, viewed

_TERMS = 100
_TOLERANCE = 1e-12

# Up to this t² the area is 1 less that of the body, whose fraction converges sooner. Beyond it that would
# lose digits, and the tail has a fraction of its own.
_BODY = 9.0

# Beyond this t² the area counts as 0, since t² may have overflowed.
_FARTHEST = 1e300


@routine
def _beta_fraction(x: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """The factor F in I_x(a, b) = F·xᵃ(1 − x)ᵇ / (a·B(a, b)) (Abramowitz and Stegun, 26.5.8)."""
    # `value` is the last convergent. The one before it is numerator/denominator, on the same footing.
    value = numerator = denominator = (a + 1.0) / (a + 1.0 - (a + b) * x)
    moving = x > 0.0
    for m in range(1, _TERMS):
        middle = a + 2 * m
        shared = x / ((middle - 1.0) * middle * (middle + 1.0))
        even = m * (b - m) * (middle + 1.0) * shared
        odd = (a + m) * (a + m + b) * (middle - 1.0) * shared
        numerator, denominator = value + even * numerator, 1.0 + even * denominator
        inverse = 1.0 / (denominator - odd)
        refined = (numerator - odd * value) * inverse
        numerator, denominator = numerator * inverse, denominator * inverse
        # A lane that has converged stands still, so that its result does not depend on its neighbours.
        value, moving = where(moving, refined, value), moving & (abs(refined - value) > _TOLERANCE * value)
        if not any_of(moving):
            break
    return value


@kernel
def two_sided_areas(ts: Floats, dofs: Floats, normalisers: Floats, count: int, out: Floats) -> None:
    """P(|T| > |t|) = 1 − I_x(½, ν/2) = I_(1−x)(ν/2, ½), where x = t²/(ν + t²).

    A normaliser is 2/B(½, ν/2). The arrays extend to a whole number of lanes past `count`.
    """
    for i in range(items_for(count)):
        t, dof = as_lanes(viewed(ts))[i], as_lanes(viewed(dofs))[i]
        ratio, half = t * t / dof, 0.5 * dof
        rest = 1.0 / (1.0 + ratio)
        x, tail = ratio * rest, (t * t > _BODY) | (ratio > 1.0)
        fraction = _beta_fraction(where(tail, rest, x), where(tail, half, 0.5), where(tail, 0.5, half))
        area = fraction * as_lanes(viewed(normalisers))[i] * sqrt(x) * exp(0.0 - half * log1p(ratio))
        as_lanes(viewed(out))[i] = where(t * t > _FARTHEST, 0.0, where(tail, area / dof, 1.0 - area))
