"""Ponomarev's uniformly fuzzy regression: fuzzy Cook's distances, and a robust fit by peeling.

Only the p + 1 rows on which a minimax fit rests can have a distance above zero. So the paper's n
refits become p + 1 warm restarts.
"""

import math
from typing import NamedTuple

from robustframe.kernels.biweight import S_TUNING, Goal, m_scale
from robustframe.kernels.estimators import Estimates, least_squares, store, without_blatant_row
from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import WIDTH, any_of, first, splat, total, where
from robustframe.kernels.layout import Design, Problem, Work, copy, fill, group_problem, keep_all
from robustframe.kernels.linear import residuals, reweighted_step, variances
from robustframe.kernels.minimax import Basis, copy_basis, fit_all, fit_without, supports
from robustframe.kernels.sampling import sample_rows
from robustframe.kernels.views import Floats, FloatTable, View, as_floats, from_item, viewed

# Peeling is quadratic in the rows, so it sees a sample of a larger group.
_PEEL_ROWS = 128
_PEEL_ROWS_PER_COEFFICIENT = 12

# A row is readmitted where its studentised residual from the rows that are left is within sqrt(2 log n),
# about the largest of n normal values, and this much more.
_READMIT_MARGIN = 0.25
_READMISSIONS = 4

# A predictor this many spreads from its centre is far out: about four standard deviations.
_FAR = 6.0

# The fit that starts without such rows is taken only where its scale is under this share of the other's.
# Chance seldom does that, so the scores of sound groups keep their distribution.
_CLEARLY_LESS = 0.8


class OnePass(NamedTuple):
    """The paper's single fit through all rows, in the units of the design."""

    line: FloatTable
    envelope: Floats
    distance: Floats  # for each row of the batch
    cooks: Floats


@routine
def _distance(
    problem: Problem, slot: int, h: float, floor: float, a: Basis, b: Basis, work: Work
) -> tuple[float, float]:
    """sqrt Σ (μ_A − μ_B)² over the other rows, B being the fit without the row in a slot of A's basis.

    A's residuals are in work.pull. μ = 1 − |r|/2h, and 1 where h = 0. Also returns B's h.
    The row stays left out.
    """
    copy_basis(a, b, problem.p)
    narrower = fit_without(problem, slot, h, floor, b, work)
    if narrower >= h * (1.0 - 1e-10):  # A is still optimal, so B is A.
        return 0.0, h
    steepness, squares = 0.5 / narrower if narrower > floor else 0.0, splat(0.0)
    for i in range(problem.items):
        change = (abs(work.residual[i]) * steepness - abs(work.pull[i]) * (0.5 / h)) * work.weight[i]
        squares += change * change
    return math.sqrt(total(squares)), narrower


@routine
def _mean(values: View, keep: View, items: int) -> float:
    sums = count = splat(0.0)
    for i in range(items):
        sums += values[i] * keep[i]
        count += keep[i]
    return float(total(sums) / total(count))


@routine
def _sum_of_squares(values: View, keep: View, items: int) -> float:
    mean, squares = _mean(values, keep, items), splat(0.0)
    for i in range(items):
        deviation = (values[i] - mean) * keep[i]
        squares += deviation * deviation
    return float(total(squares))


@kernel
def fit_one_pass(design: Design, work: Work, basis: Basis, spare: Basis, out: OnePass) -> None:
    """The minimax fit, and each row's fuzzy distance and fuzzy Cook's distance. `out` comes zeroed."""
    data, space, a, b, result = viewed(design), viewed(work), viewed(basis), viewed(spare), viewed(out)
    for g in range(data.groups):
        rows, problem, floor = data.sizes[g], group_problem(data, g), data.floors[g]
        if rows == 0:
            continue
        keep_all(rows, space)
        h = fit_all(problem, floor, a, space)
        store(space.beta, problem.p, result.line[g])
        if h <= floor:
            continue
        result.envelope[g] = h
        copy(space.residual, space.pull, problem.items)
        for slot in range(problem.p + 1):
            row = supports(a, problem.p, slot)
            if row >= 0:
                distance, _ = _distance(problem, slot, h, floor, a, b, space)
                variance = _sum_of_squares(problem.y, space.weight, problem.items) / (rows - 2)
                result.distance[data.offsets[g] + row] = distance
                result.cooks[data.offsets[g] + row] = distance / variance if variance > floor**2 else 0.0
                as_floats(space.weight)[row] = 1.0


@routine
def _rate_supports(problem: Problem, h: float, floor: float, a: Basis, b: Basis, work: Work) -> View:
    """For each slot of A's basis, the case for peeling its row: −∞ where there is none.

    It is the row's distance, times the factor by which the band narrows without it: memberships are
    relative to the band, so a distance alone cannot tell a gross error from a slight one. Rows of distance 0,
    such as two equal outliers, rank below the others by how far they are from the bulk.
    """
    copy(work.residual, work.pull, problem.items)
    bulk, strengths = _mean(work.pull, work.weight, problem.items), as_floats(work.field)
    for slot in range(problem.p + 1):
        row, strengths[slot] = supports(a, problem.p, slot), -math.inf
        if row >= 0:
            distance, narrower = _distance(problem, slot, h, floor, a, b, work)
            distance *= h / max(narrower, floor)
            as_floats(work.weight)[row] = 1.0
            strengths[slot] = distance if distance > 0.0 else abs(as_floats(work.pull)[row] - bulk) / h - 2.0
    return strengths


@routine
def _peel(problem: Problem, rows: int, floor: float, a: Basis, b: Basis, work: Work) -> None:
    """Take out a quarter of the rows in work.weight, those of the largest distance first.

    Rating costs about p⁴, so with many predictors each round takes several rows.
    """
    p = problem.p
    remaining, at_once = min((rows + 3) // 4, rows - p - 1), 1 + min(p * p // 128, p // 2)
    h = fit_all(problem, floor, a, work)
    while remaining > 0 and h > floor:
        strengths, slot = _rate_supports(problem, h, floor, a, b, work), 0
        for _ in range(min(at_once, remaining)):
            for other in range(p + 1):
                slot = other if strengths[other] > strengths[slot] else slot
            if strengths[slot] > -math.inf:
                as_floats(work.weight)[supports(a, p, slot)], strengths[slot] = 0.0, -math.inf
            remaining -= 1
        if at_once == 1 and supports(a, p, slot) >= 0:
            h = fit_without(problem, slot, h, floor, a, work)
        else:
            h = fit_all(problem, floor, a, work)


@routine
def _readmit(problem: Problem, rows: int, goal: Goal, work: Work) -> float:
    """From the least-squares fit of the peeled rows in work.best, settle on the rows that agree with it.

    work.matrix must still hold that fit's factors.
    Leaves those in work.weight and their least-squares fit in work.best; returns the M-scale of all rows.
    """
    residuals(problem, work.best, work.residual)
    scale, limit = splat(1.0), math.sqrt(2.0 * math.log(rows)) + _READMIT_MARGIN
    for turn in range(_READMISSIONS + 1):
        scale, _ = m_scale(problem, work.residual, scale, goal)
        if turn == _READMISSIONS:
            break
        variances(problem, work, work.pull)
        changed = turn == 0
        for i in range(problem.items):
            r = work.residual[i] / (limit * scale)
            agrees = where(r * r <= 1.0 + work.pull[i], 1.0, 0.0)
            changed |= any_of(abs(agrees - work.weight[i]) > 0.0)
            work.weight[i] = agrees
        if not changed:
            break
        reweighted_step(problem, work.best, work)
    fill(from_item(as_floats(work.weight), rows), 0.0, -rows % WIDTH)  # Padding agrees with every fit.
    return float(first(scale))


@routine
def _keep_within(sample: Problem, rows: int, reach: float, work: Work) -> int:
    """Set work.weight to 1 for the rows with no predictor beyond `reach`, and count them."""
    keep_all(rows, work)
    kept = splat(0.0)
    for i in range(sample.items):
        for j in range(sample.p):
            work.weight[i] = where(abs(sample.x[j][i]) > reach, 0.0, work.weight[i])
        kept += work.weight[i]
    return int(total(kept))


@routine
def _peeled_fit(
    problem: Problem,
    rows: int,
    sample: Problem,
    kept: int,
    goal: Goal,
    bases: tuple[Basis, Basis],
    work: Work,
) -> float:
    """Peel the `kept` rows of the sample that are in work.weight, and readmit. Returns the M-scale."""
    _peel(sample, kept, goal.floor, bases[0], bases[1], work)
    least_squares(sample, work.best, work)
    return _readmit(problem, rows, goal, work)


@routine
def _robust_fit(problem: Problem, rows: int, goal: Goal, bases: tuple[Basis, Basis], work: Work) -> float:
    """Leave the fit in work.best and the rows that agree with it in work.weight. Returns the M-scale.

    Several rows that are far out in x hold the minimax line together, so that none of them has a distance
    and peeling takes sound rows. Where there are such rows, peeling also starts without them.
    """
    wanted = max(_PEEL_ROWS, _PEEL_ROWS_PER_COEFFICIENT * problem.p)
    sample, count = sample_rows(problem, rows, wanted, work)
    near, without_far = _keep_within(sample, count, _FAR, work), math.inf
    if count > near >= max(count // 2, problem.p + 2):
        without_far = _peeled_fit(problem, rows, sample, near, goal, bases, work)
    keep_all(count, work)
    scale = _peeled_fit(problem, rows, sample, count, goal, bases, work)
    if without_far < _CLEARLY_LESS * scale:
        return _peeled_fit(problem, rows, sample, _keep_within(sample, count, _FAR, work), goal, bases, work)
    return scale


@kernel
def fit_peeled(
    design: Design, work: Work, basis: Basis, spare: Basis, targets: Floats, seed: int, out: Estimates
) -> None:
    """Peel, readmit, and fit the minimax line to the rows that stay.

    That line rests on p + 1 extreme rows and wanders with them, so rows are judged against the
    least-squares line of the same rows.
    """
    data, space, a, b, result = viewed(design), viewed(work), viewed(basis), viewed(spare), viewed(out)
    for g in range(data.groups):
        rows, problem, floor = data.sizes[g], group_problem(data, g), data.floors[g]
        if rows == 0:
            continue
        space.random[0] = seed
        scale = without_blatant_row(problem, rows, floor, space)
        result.trimmed[g] = scale > 0.0
        if scale == 0.0:
            scale = _robust_fit(problem, rows, Goal(S_TUNING, targets[g], floor, 0, 1e-4), (a, b), space)
        result.scale[g] = scale
        store(space.best, problem.p, result.judge[g])

        result.envelope[g] = max(fit_all(problem, floor, a, space), 0.0)
        store(space.beta, problem.p, result.line[g])
        result.converged[g] = 1
        copy(as_floats(space.weight), from_item(result.weight, data.offsets[g]), rows)
