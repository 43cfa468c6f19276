"""The minimax fit, min h subject to |y − Xβ| ≤ h, by the exchange (dual simplex) method.

A basis is p + 1 constraints σ·xβ + h ≥ σ·y that hold with equality, σ being the sign of the row's
residual. The last row of its inverse holds their dual weights, which stay non-negative. Each step
swaps in the row that lies farthest outside the band.

Rows take part where work.weight is 1, so that leaving one out moves no data.
"""

import math
from typing import NamedTuple

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import WIDTH, first_of, largest, maximum, ramp, smallest, splat, total, where
from robustframe.kernels.layout import OVERRUN, Problem, Work, items_for
from robustframe.kernels.linear import residuals
from robustframe.kernels.sampling import take_rows
from robustframe.kernels.views import LaneTable, LaneVector, View, allocate_lanes, as_floats

# The owners of slots that hold no row: β_j = 0, which gives way to the first row that can replace it;
# and h ≥ 0.
_PLACEHOLDER, _NO_ROW = -1.0, -2.0

# A dual weight or a pivot under this is rounding.
NEGLIGIBLE = 1e-11

# Ties in the ratio test are broken by a tiny amount that changes with each pivot, which ends cycling.
_JITTER = 1e-14
_GOLDEN = 0.6180339887498949

# In a problem of more items than this, pivots look at a pool of its worst rows.
_POOLED_ITEMS = 256


class Basis(NamedTuple):
    """Each vector has a slot for each constraint, eight to an item."""

    inverse: LaneTable  # inverse[j]: how β_j, and last h, depends on the bounds
    bound: LaneVector  # σ·y
    owner: LaneVector  # the row
    jitter: LaneVector
    entering: LaneVector  # scratch


def allocate_basis(width: int) -> Basis:
    table = allocate_lanes(4 + width + 1, width // WIDTH + 1 + OVERRUN)  # Four vectors, then the inverse.
    return Basis(table[4:], *table[:4])


@routine
def reset(basis: Basis, p: int) -> None:
    for s in range(items_for(p + 1)):
        slot = ramp(s * WIDTH)
        basis.bound[s], basis.jitter[s] = 0.0, _JITTER
        basis.owner[s] = where(slot < p, _PLACEHOLDER, _NO_ROW)
        for j in range(p + 1):
            basis.inverse[j][s] = where(slot == j, 1.0, 0.0)


@routine
def copy_basis(source: Basis, target: Basis, p: int) -> None:
    for s in range(items_for(p + 1)):
        target.bound[s], target.owner[s] = source.bound[s], source.owner[s]
        target.jitter[s] = source.jitter[s]
        for j in range(p + 1):
            target.inverse[j][s] = source.inverse[j][s]


@routine
def _vertex(basis: Basis, p: int, beta: View) -> float:
    """Set β to the point at which the basis holds with equality, and return its h."""
    value = 0.0
    for j in range(p + 1):
        partial = basis.inverse[j][0] * basis.bound[0]
        for s in range(1, items_for(p + 1)):
            partial += basis.inverse[j][s] * basis.bound[s]
        value = total(partial)
        beta[j] = value
    return value


@routine
def _farthest(residual: View, keep: View, start: int, stop: int) -> tuple[View, View]:
    """For each lane of a stretch of items, its largest |residual| and the row that has it."""
    size, row, rows = splat(-1.0), splat(0.0), ramp(start * WIDTH)
    for i in range(start, stop):
        candidate = abs(residual[i]) * keep[i]
        row = where(candidate > size, rows, row)
        size = maximum(candidate, size)
        rows += WIDTH
    return size, row


@routine
def _pivot(problem: Problem, row: int, name: int, sign: float, basis: Basis) -> None:
    """Bring a row into the basis, in the slot whose dual weight reaches zero first."""
    p, items, x = problem.p, items_for(problem.p + 1), as_floats(problem.x)
    least, slot = math.inf, 0
    for s in range(items):
        entry = basis.inverse[p][s]
        for j in range(p):
            entry += sign * x[j][row] * basis.inverse[j][s]
        basis.entering[s] = entry
        ratio = (maximum(basis.inverse[p][s], 0.0) + basis.jitter[s]) / entry
        ratio = where(entry > NEGLIGIBLE, ratio, math.inf)
        ratio = where((basis.owner[s] == _PLACEHOLDER) & (abs(entry) > NEGLIGIBLE), 0.0 - abs(entry), ratio)
        if smallest(ratio) < least:
            least = smallest(ratio)
            slot = s * WIDTH + first_of(ratio <= least)

    inverse_pivot = 1.0 / as_floats(basis.entering)[slot]
    for j in range(p + 1):
        share = as_floats(basis.inverse[j])[slot] * inverse_pivot
        for s in range(items):
            updated = basis.inverse[j][s] - share * basis.entering[s]
            basis.inverse[j][s] = where(ramp(s * WIDTH) == slot, share, updated)
    s = slot // WIDTH
    leaves, turned = ramp(s * WIDTH) == slot, basis.jitter[s] + _GOLDEN * _JITTER
    basis.bound[s] = where(leaves, sign * as_floats(problem.y)[row], basis.bound[s])
    basis.owner[s] = where(leaves, name, basis.owner[s])
    basis.jitter[s] = where(leaves, where(turned > 2 * _JITTER, turned - _JITTER, turned), basis.jitter[s])


@routine
def _within(size: float, h: float, floor: float) -> bool:
    """Whether a residual is inside the band, but for rounding."""
    return size <= max(h, 0.0) * (1.0 + 1e-12) + 0.1 * floor


@routine
def _exchange(problem: Problem, keep: View, pooled: bool, floor: float, basis: Basis, work: Work) -> float:
    """Pivot until every row is within the band. Returns h, with β and the residuals in `work`."""
    h, previous = 0.0, -1
    for _ in range(100 * (problem.p + 2)):  # Far more than is ever needed: a guard against rounding.
        h = _vertex(basis, problem.p, work.beta)
        residuals(problem, work.beta, work.residual)
        sizes, rows = _farthest(work.residual, keep, 0, problem.items)
        size = largest(sizes)
        row = int(smallest(where(sizes >= size, rows, math.inf))) if size >= 0.0 else previous
        if _within(size, h, floor) or (row == previous and h > 0.0) or row < 0:
            break
        sign = math.copysign(1.0, as_floats(work.residual)[row])
        _pivot(problem, row, work.order[row] if pooled else row, sign, basis)
        previous = row
    return h


@routine
def _pool_worst(problem: Problem, work: Work) -> tuple[Problem, float]:
    """Gather the worst rows of each stretch of a large problem. Also returns the largest |residual|."""
    stretches = min(work.capacity // WIDTH - 1, problem.items // 4)
    worst = 0.0
    for stretch in range(stretches):
        start, stop = stretch * problem.items // stretches, (stretch + 1) * problem.items // stretches
        sizes, work.trial[0] = _farthest(work.residual, work.weight, start, stop)
        worst = max(worst, largest(sizes))
        for lane in range(WIDTH):
            row = int(as_floats(work.trial)[lane])
            work.order[stretch * WIDTH + lane] = row
            as_floats(work.deck[problem.p + 1])[stretch * WIDTH + lane] = as_floats(work.weight)[row]
    return take_rows(problem, work.order, stretches * WIDTH, work.deck), worst


@routine
def optimise(problem: Problem, floor: float, basis: Basis, work: Work) -> float:
    """The minimax fit, from any basis. Returns h, with β and the residuals in `work`."""
    pooled = problem.items > _POOLED_ITEMS
    part, keep, h, solved = problem, work.weight, 0.0, -math.inf
    for _ in range(100):
        if pooled:
            h = _vertex(basis, problem.p, work.beta)
            residuals(problem, work.beta, work.residual)
            part, worst = _pool_worst(problem, work)
            if _within(worst, h, floor) or worst == solved:
                break
            keep, solved = work.deck[problem.p + 1], worst
        h = _exchange(part, keep, pooled, floor, basis, work)
        if not pooled:
            break
    return h


@routine
def fit_all(problem: Problem, floor: float, basis: Basis, work: Work) -> float:
    reset(basis, problem.p)
    return optimise(problem, floor, basis, work)


@routine
def supports(basis: Basis, p: int, slot: int) -> int:
    """The row in a slot, if the optimum rests on it; else −1."""
    return (
        max(int(as_floats(basis.owner)[slot]), -1) if as_floats(basis.inverse[p])[slot] > NEGLIGIBLE else -1
    )


@routine
def fit_without(problem: Problem, slot: int, h: float, floor: float, basis: Basis, work: Work) -> float:
    """Leave out the row in a slot of an optimal basis, and return the new h.

    Dual weights do not depend on the bounds. So the row's constraint is loosened, more and more, until
    the exchange has let go of it.
    """
    row = supports(basis, problem.p, slot)
    as_floats(work.weight)[row] = 0.0
    slack = h
    for _ in range(40):
        basis.bound[slot // WIDTH] -= where(ramp(slot // WIDTH * WIDTH) == slot, slack, 0.0)
        h = optimise(problem, floor, basis, work)
        if supports(basis, problem.p, slot) != row:
            break
        slack *= 4.0
    return max(h, 0.0)
