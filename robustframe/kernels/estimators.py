"""The MM and least-squares fits of a batch of groups."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.biweight import Goal, descend, taper
from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import first, splat, total
from robustframe.kernels.layout import Design, Problem, Work, copy, fill, group_problem, keep_all
from robustframe.kernels.linear import ALONE, residuals, reweighted_step, variances
from robustframe.kernels.search import s_estimate
from robustframe.kernels.views import Floats, FloatTable, View, as_floats, from_item, viewed

# An externally studentised residual of this many times the number of rows is blatant. With one degree of
# freedom, one sound group in 16 has such a row.
_BLATANT = 10.0


class Estimates(NamedTuple):
    """What every method's kernel fills in, in the units of the design."""

    line: FloatTable  # line[g][j]: the coefficients that are reported
    judge: FloatTable  # those against which rows are scored
    start: FloatTable  # the S-estimate from which an M-estimate started
    scale: Floats
    envelope: Floats  # half the width of a minimax fit's band
    converged: NDArray[np.int8]
    trimmed: NDArray[np.int8]  # whether `without_blatant_row` took over
    weight: Floats  # the robustness weight of each row of the batch


@routine
def store(beta: View, p: int, out: View) -> None:
    for j in range(p):
        out[j] = first(beta[j])


@routine
def least_squares(problem: Problem, beta: View, work: Work) -> float:
    """Set β to the least-squares fit under work.weight. Returns the weighted sum of squared residuals."""
    fill(beta, 0.0, problem.p)
    residuals(problem, beta, work.residual)
    for _ in range(3):  # The later steps recover what the normal equations lose to rounding.
        reweighted_step(problem, beta, work)
    squares = splat(0.0)
    for i in range(problem.items):
        squares += work.weight[i] * work.residual[i] * work.residual[i]
    return float(total(squares))


@routine
def without_blatant_row(problem: Problem, rows: int, floor: float, work: Work) -> float:
    """With only p + 2 rows, a single one breaks an M-scale. So see whether the others agree far better.

    If they do, returns their scale, with their fit in work.best and themselves in work.weight. Else 0.
    """
    if rows > problem.p + 2:
        return 0.0
    keep_all(rows, work)
    least_squares(problem, work.beta, work)
    variances(problem, work, work.pull)
    residual, leverage, row, gain = as_floats(work.residual), as_floats(work.pull), 0, 0.0
    for i in range(rows):
        if residual[i] ** 2 > gain * (1.0 - leverage[i]) and leverage[i] < ALONE:
            row, gain = i, residual[i] ** 2 / (1.0 - leverage[i])
    as_floats(work.weight)[row] = 0.0
    scale = max(math.sqrt(least_squares(problem, work.beta, work)), floor)
    if math.sqrt(gain) <= _BLATANT * rows * scale:
        return 0.0
    copy(work.beta, work.best, problem.p)
    return scale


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
        trimmed = without_blatant_row(problem, rows, data.floors[g], space)
        scale, result.trimmed[g] = trimmed or scale, trimmed > 0.0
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
        keep_all(rows, space)
        squares = least_squares(problem, space.beta, space)
        store(space.beta, problem.p, result.line[g])
        store(space.beta, problem.p, result.judge[g])
        result.scale[g] = math.sqrt(squares / (rows - problem.p))
        result.converged[g] = 1
        fill(from_item(result.weight, data.offsets[g]), 1.0, rows)
