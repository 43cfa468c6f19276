"""Tukey's biweight: the M-scale of residuals, and descent to the nearest S- or M-estimate.

With t = max(0, 1 − (r/cs)²): ρ = 1 − t³, the weight is t², ψ = r·t² and ψ′ = t·(5t − 4).
"""

from typing import NamedTuple

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Lanes, Mask, any_of, maximum, minimum, splat, sqrt, where
from robustframe.kernels.layout import Problem, Work, over_rows
from robustframe.kernels.linear import factor, normal_equations, residuals, solve
from robustframe.kernels.views import View

# The constant that gives the S-estimate a breakdown point of one half.
S_TUNING = 1.54764

# Enough steps of a factor of 4 to cross any range of standardised residuals.
_SCALE_STEPS = 100


# ψ/cs peaks at 0.29.
_HARD_PULL = 0.2


class Goal(NamedTuple):
    """What a descent minimises, and how far."""

    tuning: float
    target: float  # the Σρ that defines the scale; 0 holds the scale fixed
    floor: float  # the least scale
    steps: int
    tolerance: float  # stop at a step that moves the fitted values by less than this many scales


@routine
def taper(residual: Lanes, inverse_width: Lanes) -> Lanes:
    """t, for inverse_width = 1/cs."""
    u = residual * inverse_width
    return maximum(1.0 - u * u, 0.0)


@routine
def rho_sum(problem: Problem, residual: View, inverse_width: Lanes) -> tuple[Lanes, Lanes]:
    """Σρ, and its derivative in log(1/s²)."""
    loss = slope = splat(0.0)
    for i in range(problem.items):
        t = taper(residual[i], inverse_width)
        weight = t * t
        loss += 1.0 - weight * t
        slope += weight - weight * t
    return over_rows(problem, loss), 3.0 * over_rows(problem, slope)


@routine
def m_scale(
    problem: Problem, residual: View, scale: Lanes, target: Lanes, floor: float, tolerance: float
) -> tuple[Lanes, Lanes]:
    """The s ≥ floor that solves Σρ(r/s) = target, from a first guess; and that Σρ.

    Σρ is concave in 1/s², so Newton's method in that variable never overshoots when it lowers s.
    The sum is under the target only at the floor, where it tells exact fits apart.
    """
    inverse_width, narrowest = 1.0 / (S_TUNING * scale), 1.0 / (S_TUNING * floor)
    loss = target
    for _ in range(_SCALE_STEPS):
        loss, slope = rho_sum(problem, residual, inverse_width)
        growth = maximum(1.0 + (target - loss) / maximum(slope, 1e-9 * target), 1 / 16)
        previous, inverse_width = inverse_width, minimum(inverse_width * sqrt(growth), narrowest)
        if not any_of(abs(inverse_width - previous) > tolerance * previous):
            break
    at_floor = inverse_width >= narrowest
    return where(at_floor, floor, 1.0 / (S_TUNING * inverse_width)), where(at_floor, loss, target)


@routine
def _linearise(problem: Problem, inverse_width: Lanes, damping: Lanes, work: Work) -> Lanes:
    """Set up a step between Newton's (damping 0) and reweighting (damping 1). Returns Σρ."""
    loss, newton = splat(0.0), 4.0 * (1.0 - damping)
    for i in range(problem.items):
        t = taper(work.residual[i], inverse_width)
        weight = t * t
        work.weight[i] = weight + newton * (weight - t)
        work.pull[i] = weight * work.residual[i]
        loss += 1.0 - weight * t
    normal_equations(problem, work)
    return over_rows(problem, loss)


@routine
def _throws_off(problem: Problem, inverse_width: Lanes, work: Work) -> Mask:
    """Whether a step took all weight from a row that was pulling hard.

    Newton's step can do that to a whole category, and the gains in the others hide the loss.
    """
    thrown = splat(0.0)
    for i in range(problem.items):
        lost = abs(work.residual[i]) * inverse_width >= 1.0
        thrown += where(lost & (abs(work.pull[i]) * inverse_width > _HARD_PULL), 1.0, 0.0)
    return over_rows(problem, thrown) > 0.0


@routine
def descend(
    problem: Problem, rows: int, beta: View, scale: Lanes, damping: Lanes, goal: Goal, work: Work
) -> tuple[Lanes, Lanes, bool]:
    """Move β downhill, leaving its residuals in work.residual.

    Reweighting always lowers the objective but crawls; Newton's step converges at once but can
    diverge. So each success moves the next step toward Newton's, and a failure is undone and followed
    by reweighting. Returns the scale, a merit by which to compare S-estimates, and whether all lanes
    converged.
    """
    target = loss = splat(goal.target)
    converged = False
    residuals(problem, beta, work.residual)
    for step in range(goal.steps + 1):
        if goal.target > 0.0:
            scale, loss = m_scale(problem, work.residual, scale, target, goal.floor, goal.tolerance)
        if converged or step == goal.steps:
            break
        inverse_width = 1.0 / (goal.tuning * scale)
        before = _linearise(problem, inverse_width, damping, work)
        indefinite = factor(work.matrix, problem.p)
        length = solve(work.matrix, problem.p, work.step)
        for j in range(problem.p):
            work.trial[j] = beta[j] + work.step[j]
        residuals(problem, work.trial, work.residual)
        after, _ = rho_sum(problem, work.residual, inverse_width)

        small = length <= rows * goal.tolerance**2 * scale * scale
        accepted = (after <= before) | small
        if problem.p > 3 and any_of(~small & (damping < 1.0)):
            accepted = accepted & ((damping >= 1.0) | ~_throws_off(problem, inverse_width, work))
        for j in range(problem.p):
            beta[j] = where(accepted, work.trial[j], beta[j])
        if any_of(~accepted):
            residuals(problem, beta, work.residual)
        stuck = ~accepted & (damping >= 1.0)  # Only rounding can make reweighting fail.
        converged = not any_of(~((small & ~indefinite) | stuck))
        damping = where(accepted & ~indefinite, 0.3 * damping * damping, 1.0)
    return scale, scale * loss, converged
