"""The MM and least-squares fits of a batch of groups."""

from typing import NamedTuple

from robustframe.kernels.biweight import Goal, descend, taper
from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import first, splat, total
from robustframe.kernels.layout import Design, Work, copy, fill, group_problem
from robustframe.kernels.linear import residuals, reweighted_step
from robustframe.kernels.search import s_estimate
from robustframe.kernels.views import Floats, View, as_floats, from_item, viewed


class Estimates(NamedTuple):
    """What every method's kernel fills in, in the units of the design."""

    line: View  # line[g][j]: the coefficients that are reported
    judge: View  # those against which rows are scored
    start: View  # the S-estimate from which an M-estimate started
    scale: View
    envelope: View  # half the width of a minimax fit's band
    converged: View
    weight: View  # the robustness weight of each row of the batch


@routine
def store(beta: View, p: int, out: View) -> None:
    for j in range(p):
        out[j] = first(beta[j])


@kernel
def fit_mm(design: Design, work: Work, targets: Floats, tuning: float, seed: int, out: Estimates) -> None:
    """Yohai's MM-estimate: the S-estimate with Σρ = targets[g], then descent at its scale with `tuning`."""
    data, space, result = viewed(design), viewed(work), viewed(out)
    for g in range(data.groups):
        rows, problem = data.sizes[g], group_problem(data, g)
        if rows == 0:
            continue
        space.random[0] = seed  # Afresh for each group, so that its fit does not depend on its batch.
        scale, found = s_estimate(problem, rows, targets[g], data.floors[g], space)
        store(space.best, problem.p, result.start[g])

        goal = Goal(tuning, 0.0, data.floors[g], 200, 1e-4)
        _, _, settled = descend(problem, rows, space.best, splat(scale), splat(0.0), goal, space)
        store(space.best, problem.p, result.line[g])
        store(space.best, problem.p, result.judge[g])
        result.scale[g] = scale
        result.converged[g] = found and settled
        for i in range(problem.items):
            t = taper(space.residual[i], splat(1.0 / (tuning * scale)))
            space.weight[i] = t * t
        copy(as_floats(space.weight), from_item(result.weight, data.offsets[g]), rows)


@kernel
def fit_least_squares(design: Design, work: Work, out: Estimates) -> None:
    data, space, result = viewed(design), viewed(work), viewed(out)
    for g in range(data.groups):
        rows, problem = data.sizes[g], group_problem(data, g)
        if rows == 0:
            continue
        fill(space.beta, 0.0, problem.p)
        fill(space.weight, 1.0, problem.items)
        residuals(problem, space.beta, space.residual)
        for _ in range(3):  # The later steps recover what the normal equations lose to rounding.
            reweighted_step(problem, space.beta, space)
        squares = splat(0.0)
        for i in range(problem.items):
            squares += space.residual[i] * space.residual[i]
        store(space.beta, problem.p, result.line[g])
        store(space.beta, problem.p, result.judge[g])
        result.scale[g] = (total(squares) / (rows - problem.p)) ** 0.5
        result.converged[g] = 1
        fill(from_item(result.weight, data.offsets[g]), 1.0, rows)
