"""The continued fraction behind the body of Student's t distribution, eight rows at a time."""

from robustframe.kernels.jit import kernel
from robustframe.kernels.lanes import any_of, where
from robustframe.kernels.layout import items_for
from robustframe.kernels.views import Floats, as_lanes, viewed

_TERMS = 100
_TOLERANCE = 1e-12


@kernel
def beta_fraction(xs: Floats, bs: Floats, count: int, out: Floats) -> None:
    """The factor F in I_x(a, b) = F·xᵃ(1 − x)ᵇ / (a·B(a, b)) for a = ½ (Abramowitz and Stegun, 26.5.8).

    The arrays extend to a whole number of lanes past `count`.
    """
    a = 0.5
    for i in range(items_for(count)):
        x, b = as_lanes(viewed(xs))[i], as_lanes(viewed(bs))[i]
        # `value` is the last convergent. The one before it is numerator/denominator, on the same footing.
        value = numerator = denominator = 1.0 / (1.0 - (a + b) * x / (a + 1.0))
        moving = x > 0.0
        for m in range(1, _TERMS):
            middle = a + 2 * m
            even = (b - m) * x * (m / ((middle - 1.0) * middle))
            odd = (a + m + b) * x * ((a + m) / (middle * (middle + 1.0)))
            numerator, denominator = value + even * numerator, 1.0 + even * denominator
            inverse = 1.0 / (denominator - odd)
            refined = (numerator - odd * value) * inverse
            numerator, denominator = numerator * inverse, denominator * inverse
            # A lane that has converged stands still, so that its result does not depend on its neighbours.
            value, moving = (
                where(moving, refined, value),
                moving & (abs(refined - value) > _TOLERANCE * value),
            )
            if not any_of(moving):
                break
        as_lanes(viewed(out))[i] = value
