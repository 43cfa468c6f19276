"""Screening candidate fits in single precision, which is twice as fast, and telling where that will do.

Only the passes over rows are in single precision. Coefficients, scales and the solving of equations stay in
double, and so does the polishing of whatever the screening picks.
"""

from typing import NamedTuple

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import first, largest, maximum, splat
from robustframe.kernels.layout import Problem, Work, fill
from robustframe.kernels.linear import factor, normal_equations
from robustframe.kernels.views import View, as_floats, as_pairs, as_singles

# A float32 has seven digits. The normal equations keep three of them where no predictor is beyond this many
# spreads, and where this share of each predictor's sum of squares is its own.
_FARTHEST_X, _LEAST_OWN_SHARE = 100.0, 1e-4

# A y beyond this many spreads is an outlier under every fit. Held there, it cannot overflow.
_FARTHEST_Y = 1e8

# The rounding of a residual is under a hundredth of any scale above this share of the largest fitted value.
_FINEST_SCALE = 1e-5


class Screen(NamedTuple):
    """The rows on which eight fits at a time are compared, with scratch space in the same precision."""

    problem: Problem
    work: Work
    floor: float  # the residual that is mere rounding


@routine
def reach_of(sample: Problem) -> float:
    """The largest |x|."""
    reach = splat(1.0)
    for j in range(sample.p):
        for i in range(sample.items):
            reach = maximum(abs(sample.x[j][i]), reach)
    return largest(reach)


@routine
def suits_singles(sample: Problem, reach: float, work: Work) -> bool:
    """Whether the predictors are neither far out nor nearly collinear."""
    fill(work.weight, 1.0, sample.items)
    normal_equations(sample, work)
    for j in range(sample.p):
        work.trial[j] = work.matrix[j][j]
    factor(work.matrix, sample.p)
    suits = reach <= _FARTHEST_X
    for j in range(sample.p):
        suits &= 0.0 < first(work.matrix[j][j] * work.trial[j]) < 1.0 / _LEAST_OWN_SHARE
    return suits


@routine
def resolves(scale: float, reach: float, beta: View, p: int) -> bool:
    """Whether single precision can tell apart fits that are near β and have about this scale."""
    size = 1.0
    for j in range(p):
        size += reach * abs(first(beta[j]))
    return scale > _FINEST_SCALE * size


@routine
def in_singles(sample: Problem, rows: int, work: Work) -> Screen:
    """The sample as pairs of rows. An odd last row is paired with the padding."""
    p, pairs = sample.p, (rows + 1) // 2
    for j in range(p + 1):
        source, target = as_floats(sample.x[j] if j < p else sample.y), work.singles[j]
        for i in range(2 * pairs):
            target[i] = max(min(source[i], _FARTHEST_Y), -_FARTHEST_Y)
    table = as_pairs(work.singles)
    by_row = as_singles(work.residual), as_singles(work.weight), as_singles(work.pull)
    return Screen(Problem(table, table[p], p, pairs), Work(*(by_row + work[3:])), 0.1 * _FINEST_SCALE)
