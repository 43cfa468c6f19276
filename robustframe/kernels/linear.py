"""Linear algebra on a Problem: residuals, weighted normal equations and leverages."""

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import Mask, in_double, splat, total, where
from robustframe.kernels.layout import Problem, Work, fill
from robustframe.kernels.views import View, from_item, holds_lanes, zero_for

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
def _add_four(problem: Problem, j: int, k: int, start: int, stop: int, work: Work) -> None:
    """Add a block of items to the entries k to k + 3 in row j of XᵀWX. More would not fit in registers."""
    x, out = problem.x, from_item(work.matrix[j], k)
    own, x0, x1, x2, x3 = x[j], x[k], x[k + 1], x[k + 2], x[k + 3]
    s0 = s1 = s2 = s3 = zero_for(own)
    for i in range(start, stop):
        u = work.weight[i] * own[i]
        s0, s1, s2, s3 = s0 + u * x0[i], s1 + u * x1[i], s2 + u * x2[i], s3 + u * x3[i]
    out[0], out[1] = out[0] + in_double(s0), out[1] + in_double(s1)
    out[2], out[3] = out[2] + in_double(s2), out[3] + in_double(s3)


@routine
def _add_last(problem: Problem, j: int, before: int, start: int, stop: int, work: Work) -> None:
    """The same for the diagonal entry of row j, up to three entries before it, and entry j of Xᵀ pull."""
    x, out = problem.x, work.matrix[j]
    own, x1, x2, x3 = x[j], x[max(j - 1, 0)], x[max(j - 2, 0)], x[max(j - 3, 0)]
    s0 = s1 = s2 = s3 = pulled = zero_for(own)
    for i in range(start, stop):
        u = work.weight[i] * own[i]
        s0, pulled = s0 + u * own[i], pulled + work.pull[i] * own[i]
        s1 = s1 + u * x1[i] if before > 0 else s1
        s2 = s2 + u * x2[i] if before > 1 else s2
        s3 = s3 + u * x3[i] if before > 2 else s3
    work.step[j] += in_double(pulled)
    out[j] += in_double(s0)
    if before > 0:
        out[j - 1] += in_double(s1)
    if before > 1:
        out[j - 2] += in_double(s2)
    if before > 2:
        out[j - 3] += in_double(s3)


@routine
def normal_equations(problem: Problem, work: Work) -> None:
    """The lower triangle of work.matrix = Xᵀ diag(work.weight) X, and work.step = Xᵀ work.pull."""
    p, matrix = problem.p, work.matrix
    for j in range(p):
        work.step[j] = 0.0
        fill(matrix[j], 0.0, j + 1)
    for start in range(0, problem.items, _BLOCK):
        stop = min(start + _BLOCK, problem.items)
        for j in range(p):
            for k in range(0, j - 3, 4):
                _add_four(problem, j, k, start, stop, work)
            # Each constant gets a loop of its own, without the sums that it does not need.
            if j % 4 == 0:
                _add_last(problem, j, 0, start, stop, work)
            elif j % 4 == 1:
                _add_last(problem, j, 1, start, stop, work)
            elif j % 4 == 2:
                _add_last(problem, j, 2, start, stop, work)
            else:
                _add_last(problem, j, 3, start, stop, work)
    for j in range(p if holds_lanes(problem.y) else 0):
        work.step[j] = total(work.step[j])
        for k in range(j + 1):
            matrix[j][k] = total(matrix[j][k])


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
