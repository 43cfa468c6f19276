"""Linear algebra on a Problem: residuals, weighted normal equations and leverages."""

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Mask, splat, where
from robustframe.kernels.layout import OVERRUN, Problem, Work, over_rows
from robustframe.kernels.views import View

# A column is aliased where less than this share of its sum of squares is its own. That is a millionth
# of its length, and the normal equations still carry four digits of it.
ALIASED = 1e-12

# Items per block of the normal equations: a block of all columns then stays in the first-level cache.
_BLOCK = 64


@routine
def residuals(problem: Problem, beta: View, out: View) -> None:
    """out = y − Xβ."""
    y = problem.y
    for i in range(0, problem.items, 4):
        r0, r1, r2, r3 = splat(y[i]), splat(y[i + 1]), splat(y[i + 2]), splat(y[i + 3])
        for j in range(problem.p):
            x, b = problem.x[j], beta[j]
            r0, r1, r2, r3 = r0 - x[i] * b, r1 - x[i + 1] * b, r2 - x[i + 2] * b, r3 - x[i + 3] * b
        out[i], out[i + 1], out[i + 2], out[i + 3] = r0, r1, r2, r3


@routine
def _add_products(
    problem: Problem, left: View, right: View, k: int, start: int, stop: int, out: View
) -> None:
    """out[k + m] += Σ left·right·x[k + m] over a block, for m = 0 to 3; four sums keep the core busy."""
    last = problem.p - 1
    x0, x1 = problem.x[k], problem.x[min(k + 1, last)]
    x2, x3 = problem.x[min(k + 2, last)], problem.x[min(k + 3, last)]
    s0, s1, s2, s3 = out[k], out[k + 1], out[k + 2], out[k + 3]
    for i in range(start, stop):
        factor = left[i] if right is None else left[i] * right[i]
        s0, s1, s2, s3 = s0 + factor * x0[i], s1 + factor * x1[i], s2 + factor * x2[i], s3 + factor * x3[i]
    out[k], out[k + 1], out[k + 2], out[k + 3] = s0, s1, s2, s3


@routine
def normal_equations(problem: Problem, work: Work) -> None:
    """The lower triangle of work.matrix = Xᵀ diag(work.weight) X, and work.step = Xᵀ work.pull."""
    p, matrix = problem.p, work.matrix
    for k in range(p + OVERRUN):
        work.step[k] = 0.0
        for j in range(max(k - OVERRUN, 0), p):
            matrix[j][k] = 0.0
    for start in range(0, problem.items, _BLOCK):
        stop = min(start + _BLOCK, problem.items)
        for k in range(0, p, 4):
            _add_products(problem, work.pull, None, k, start, stop, work.step)
            for j in range(k, p):
                _add_products(problem, work.weight, problem.x[j], k, start, stop, matrix[j])
    for j in range(p):
        work.step[j] = over_rows(problem, work.step[j])
        for k in range(j + 1):
            matrix[j][k] = over_rows(problem, matrix[j][k])


@routine
def factor(matrix: View, p: int) -> Mask:
    """Overwrite a symmetric matrix's lower triangle with L of LDLᵀ, and its diagonal with 1/D.

    A column that the earlier ones explain gets 0 for 1/D, which leaves it out of every solve.
    Returns the lanes in which the matrix is indefinite.
    """
    indefinite = splat(0.0) > 0.0
    for j in range(p):
        row = matrix[j]
        pivot = row[j]
        tolerance = ALIASED * abs(pivot)
        for k in range(j):
            entry, earlier = row[k], matrix[k]
            for m in range(k):
                entry -= matrix[m][j] * earlier[m]
            matrix[k][j] = entry  # L·D, parked in the upper triangle
            row[k] = entry * earlier[k]
            pivot -= entry * row[k]
        indefinite = indefinite | (pivot + tolerance < 0.0)
        row[j] = where(pivot > tolerance, 1.0 / pivot, 0.0)
    return indefinite


@routine
def solve(matrix: View, p: int, vector: View) -> View:
    """Overwrite g with H⁻¹g, for H as `factor` left it. Returns gᵀH⁻¹g."""
    length = splat(0.0)
    for j in range(p):
        value = vector[j]
        for k in range(j):
            value -= matrix[j][k] * vector[k]
        vector[j] = value
        length += value * value * matrix[j][j]
    for j in range(p - 1, -1, -1):
        value = vector[j] * matrix[j][j]
        for k in range(j + 1, p):
            value -= matrix[k][j] * vector[k]
        vector[j] = value
    return length


@routine
def factor_gram(problem: Problem, work: Work) -> None:
    """Factor Xᵀ diag(work.weight) X into work.matrix."""
    normal_equations(problem, work)
    factor(work.matrix, problem.p)


@routine
def reweighted_step(problem: Problem, beta: View, work: Work) -> None:
    """Move β to the least-squares fit under work.weight, given its residuals, and update those.

    Solving for the step and not for β makes each repetition mend the rounding of the last.
    """
    for i in range(problem.items):
        work.pull[i] = work.weight[i] * work.residual[i]
    factor_gram(problem, work)
    solve(work.matrix, problem.p, work.step)
    for j in range(problem.p):
        beta[j] += work.step[j]
    residuals(problem, beta, work.residual)


@routine
def variances(problem: Problem, work: Work, out: View) -> None:
    """out = xᵀH⁻¹x for each row, with H factored in work.matrix. A row's leverage is its weight times this."""
    matrix, z = work.matrix, work.trial
    for i in range(problem.items):
        length = splat(0.0)
        for j in range(problem.p):
            value = problem.x[j][i]
            for k in range(j):
                value -= matrix[j][k] * z[k]
            z[j] = value
            length += value * value * matrix[j][j]
        out[i] = length


@routine
def equal_pull(problem: Problem, out: View) -> None:
    """Weights that give each row the length 1 at most, so that no far-out row dominates a Gram matrix."""
    for i in range(problem.items):
        length = splat(1.0)
        for j in range(problem.p):
            length += problem.x[j][i] * problem.x[j][i]
        out[i] = 1.0 / length
