"""Linear algebra on a Problem: residuals, weighted normal equations and leverages."""

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Mask, splat, where
from robustframe.kernels.layout import Problem, Work, fill, over_rows
from robustframe.kernels.views import View, from_item

# A column is aliased where less than this share of its sum of squares is its own. That is a millionth
# of its length, and the normal equations still carry four digits of it.
ALIASED = 1e-12

# A row of more leverage than this is the only evidence about itself.
ALONE = 1.0 - 1e-9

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
def _four_columns(problem: Problem, k: int) -> tuple[View, View, View, View]:
    """Columns k to k + 3. Past the last one it is repeated, and what is computed from that is never read."""
    x, last = problem.x, problem.p - 1
    return x[k], x[min(k + 1, last)], x[min(k + 2, last)], x[min(k + 3, last)]


@routine
def _add_gradient(problem: Problem, k: int, start: int, stop: int, work: Work) -> None:
    """Add a block of rows to four entries of Xᵀ pull."""
    (x0, x1, x2, x3), out = _four_columns(problem, k), work.step
    s0, s1, s2, s3 = out[k], out[k + 1], out[k + 2], out[k + 3]
    for i in range(start, stop):
        u = work.pull[i]
        s0, s1, s2, s3 = s0 + u * x0[i], s1 + u * x1[i], s2 + u * x2[i], s3 + u * x3[i]
    out[k], out[k + 1], out[k + 2], out[k + 3] = s0, s1, s2, s3


@routine
def _add_tile(problem: Problem, j: int, k: int, start: int, stop: int, work: Work) -> None:
    """Add a block of rows to two by four entries of XᵀWX: eight separate sums keep the core busy."""
    x0, x1, x2, x3 = _four_columns(problem, k)
    upper, lower, top, bottom = (
        problem.x[j],
        problem.x[min(j + 1, problem.p - 1)],
        work.matrix[j],
        work.matrix[j + 1],
    )
    s0, s1, s2, s3 = top[k], top[k + 1], top[k + 2], top[k + 3]
    t0, t1, t2, t3 = bottom[k], bottom[k + 1], bottom[k + 2], bottom[k + 3]
    for i in range(start, stop):
        u, v = work.weight[i] * upper[i], work.weight[i] * lower[i]
        s0, s1, s2, s3 = s0 + u * x0[i], s1 + u * x1[i], s2 + u * x2[i], s3 + u * x3[i]
        t0, t1, t2, t3 = t0 + v * x0[i], t1 + v * x1[i], t2 + v * x2[i], t3 + v * x3[i]
    top[k], top[k + 1], top[k + 2], top[k + 3] = s0, s1, s2, s3
    bottom[k], bottom[k + 1], bottom[k + 2], bottom[k + 3] = t0, t1, t2, t3


@routine
def normal_equations(problem: Problem, work: Work) -> None:
    """The lower triangle of work.matrix = Xᵀ diag(work.weight) X, and work.step = Xᵀ work.pull."""
    p, matrix = problem.p, work.matrix
    for k in range(0, p, 4):
        fill(from_item(work.step, k), 0.0, 4)
        for j in range(k, p + 1):
            fill(from_item(matrix[j], k), 0.0, 4)
    for start in range(0, problem.items, _BLOCK):
        stop = min(start + _BLOCK, problem.items)
        for k in range(0, p, 4):
            _add_gradient(problem, k, start, stop, work)
            for j in range(k, p, 2):
                _add_tile(problem, j, k, start, stop, work)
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
    """Factor Xᵀ diag(work.weight) X into work.matrix. work.step becomes Xᵀ work.pull, wanted or not."""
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
    """out = xᵀH⁻¹x for each row, with H factored in work.matrix. Times its weight, this is its leverage."""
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
