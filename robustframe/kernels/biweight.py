"""Tukey's biweight: the M-scale of residuals, and descent to the nearest S- or M-estimate.

With t = max(0, 1 − (r/cs)²): ρ = 1 − t³, the weight is t², ψ = r·t² and ψ′ = t·(5t − 4).
"""

from typing import NamedTuple

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Lanes, Mask, any_of, maximum, minimum, splat, sqrt, where
from robustframe.kernels.layout import Problem, Work, over_rows
from robustframe.kernels.linear import factor, normal_equations, residuals, solve
from robustframe.kernels.views import View, zero_for

# The constant that gives the S-estimate a breakdown point of one half.
S_TUNING = 1.54764

# Enough steps of a factor of 4 to cross any range of standardised residuals.
_SCALE_STEPS = 100

# Where just half of the rows are on the line, Σρ equals its target over a whole range of scales. Aiming this
# much lower picks the top of that range, up to the spread of y, whatever the first guess.
_TIE_BREAK = 1e-6

# ψ/cs peaks at 0.29.
_HARD_PULL = 0.2


class Goal(NamedTuple):
    """What a descent minimises, and how far."""

    tuning: float
    target: float  # the Σρ that defines the scale; 0 holds the scale fixed
    floor: float  # the least scale
    steps: int
    tolerance: float  # stop at a step that moves the fitted values by less than this many scales


class Loss(NamedTuple):
    value: Lanes  # Σρ
    slope: Lanes  # its derivative in log(1/s²)


@routine
def taper(residual: Lanes, inverse_width: Lanes) -> Lanes:
    """t, for inverse_width = 1/cs."""
    u = residual * inverse_width
    return maximum(1.0 - u * u, 0.0)


@routine
def _loss(problem: Problem, squares: Lanes, cubes: Lanes) -> Loss:
    """From the partial sums of t² and t³."""
    return Loss(over_rows(problem, problem.items - cubes), 3.0 * over_rows(problem, squares - cubes))


@routine
def rho_sum(problem: Problem, residual: View, inverse_width: Lanes) -> Loss:
    squares = cubes = zero_for(residual)
    for i in range(problem.items):
        t = taper(residual[i], inverse_width)
        weight = t * t
        squares, cubes = squares + weight, cubes + weight * t
    return _loss(problem, squares, cubes)


@routine
def _solve_scale(
    problem: Problem, residual: View, inverse_width: Lanes, loss: Loss, goal: Goal
) -> tuple[Lanes, Lanes]:
    """`m_scale`, from a width at which the loss is known."""
    narrowest = 1.0 / (S_TUNING * goal.floor)
    for _ in range(_SCALE_STEPS):
        aim = goal.target * where(S_TUNING * inverse_width > 1.0, 1.0 - _TIE_BREAK, 1.0)
        growth = maximum(1.0 + (aim - loss.value) / maximum(loss.slope, 1e-9 * goal.target), 1 / 16)
        previous, inverse_width = inverse_width, minimum(inverse_width * sqrt(growth), narrowest)
        if not any_of(abs(inverse_width - previous) > goal.tolerance * previous):
            break
        loss = rho_sum(problem, residual, inverse_width)
    at_floor = inverse_width >= narrowest
    scale = where(at_floor, goal.floor, 1.0 / (S_TUNING * inverse_width))
    return scale, where(at_floor, loss.value, goal.target)


@routine
def m_scale(problem: Problem, residual: View, scale: Lanes, goal: Goal) -> tuple[Lanes, Lanes]:
    """The s ≥ goal.floor that solves Σρ(r/s) = goal.target, from a first guess; and that Σρ.

    Σρ is concave in 1/s², so Newton's method in that variable never overshoots when it lowers s.
    The sum is under the target only at the floor, where it tells exact fits apart.
    """
    inverse_width = 1.0 / (S_TUNING * scale)
    return _solve_scale(problem, residual, inverse_width, rho_sum(problem, residual, inverse_width), goal)


@routine
def _linearise(problem: Problem, inverse_width: Lanes, damping: Lanes, work: Work) -> Loss:
    """Set up a step between Newton's (damping 0) and reweighting (damping 1)."""
    squares = cubes = zero_for(work.residual)
    newton = 4.0 * (1.0 - damping)
    for i in range(problem.items):
        residual = work.residual[i]
        t = taper(residual, inverse_width)
        weight = t * t
        work.weight[i], work.pull[i] = weight + newton * (weight - t), weight * residual
        squares, cubes = squares + weight, cubes + weight * t
    normal_equations(problem, work)
    return _loss(problem, squares, cubes)


@routine
def _throws_off(problem: Problem, inverse_width: Lanes, work: Work) -> Mask:
    """Whether a step took all weight from a row that was pulling hard.

    Newton's step can do that to a whole category, and the gains in the others hide the loss.
    """
    thrown = zero_for(work.residual)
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
    loss, converged = splat(0.0), False
    residuals(problem, beta, work.residual)
    if goal.target > 0.0:
        scale, loss = m_scale(problem, work.residual, scale, goal)
    for _ in range(goal.steps):
        inverse_width = 1.0 / (goal.tuning * scale)
        before = _linearise(problem, inverse_width, damping, work)
        indefinite = factor(work.matrix, problem.p)
        length = solve(work.matrix, problem.p, work.step)
        for j in range(problem.p):
            work.trial[j] = beta[j] + work.step[j]
        residuals(problem, work.trial, work.residual)
        after = rho_sum(problem, work.residual, inverse_width)

        small = length <= rows * goal.tolerance**2 * scale * scale
        accepted = (after.value <= before.value) | small
        if problem.p > 3 and any_of(~small & (damping < 1.0)):
            accepted = accepted & ((damping >= 1.0) | ~_throws_off(problem, inverse_width, work))
        for j in range(problem.p):
            beta[j] = where(accepted, work.trial[j], beta[j])
        if any_of(~accepted):
            residuals(problem, beta, work.residual)
            after = Loss(
                where(accepted, after.value, before.value), where(accepted, after.slope, before.slope)
            )
        if goal.target > 0.0:
            scale, loss = _solve_scale(problem, work.residual, inverse_width, after, goal)
        stuck = ~accepted & (damping >= 1.0)  # Only rounding can make reweighting fail.
        converged = not any_of(~((small & ~indefinite) | stuck))
        if converged:
            break
        damping = where(accepted & ~indefinite, 0.3 * damping * damping, 1.0)
    return scale, scale * loss, converged
