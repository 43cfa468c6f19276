"""The search for the S-estimate: many starts, eight at a time, of which the best are refined."""

import math
from typing import NamedTuple

from robustframe.kernels.biweight import S_TUNING, Goal, descend, m_scale, rho_sum
from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import (
    WIDTH,
    Lanes,
    any_of,
    first,
    first_of,
    largest,
    maximum,
    minimum,
    ramp,
    smallest,
    splat,
    total,
    where,
)
from robustframe.kernels.layout import (
    SEARCH_ROWS,
    SEARCH_ROWS_PER_COEFFICIENT,
    SEARCH_SLACK,
    Problem,
    Work,
    copy,
    fill,
    row_by_row,
)
from robustframe.kernels.linear import equal_pull, residuals, reweighted_step
from robustframe.kernels.sampling import draw, sample_rows, take_rows
from robustframe.kernels.screening import Screen, in_singles, reach_of, resolves, suits_singles
from robustframe.kernels.views import View, as_floats, as_lanes, from_item

# A drawn row adds to a start where more than this share of its squared length is new.
_INDEPENDENT = 1e-10

_MEDIAN_STEPS = 10
_SMALL_GROUP = 200

# In a sample, an estimate whose scale is within this factor of the best may be the best on all rows.
_CONTENDER = 1.2
_FINALISTS = 3

# Starts are compared at this share of the least scale so far, where a better one is still told apart.
_COMPARED_AT = 0.8

# A start of less excess than this has about half of that least scale.
_FAR_BETTER = -0.8


class Group(NamedTuple):
    problem: Problem
    rows: int


@routine
def _effort(rows: int, p: int) -> tuple[int, int, int]:
    """The number of tournaments, of draws of eight starts in each, and of jolts after them.

    The numbers are the least at which `python -m tests.benchmarks.search` shows no loss to lmrob.
    A start is clean with chance (1 − share of outliers)^p, so starts grow with p, until no number would
    do and the median fit has to. A small group has more local minima, but a tiny one few distinct starts.
    """
    subsets = 1.0
    for j in range(p):
        subsets *= (rows - j) / (j + 1)
    draws = int(min(2 if p == 1 else min(6 * p, 32, 2 + 16_000 // p**2), 1 + subsets / 4))
    if p < 3:
        return 1, draws, 0
    if p < 5 and rows > _SMALL_GROUP:
        return 1, 4 * p, 1
    extra = (
        (1 if p < 9 else 2 if p < 25 else 0) if rows <= _SMALL_GROUP and subsets > 4 * WIDTH * draws else 0
    )
    return 1 + extra, draws, 1 if p < 5 else 2 + max(extra, 1)


@routine
def _shuffle(sample: Problem, rows: int, work: Work) -> Problem:
    """The rows in random order, with the first few repeated, so that any eight in a row are a fair draw."""
    for i in range(rows):
        other = draw(work, i + 1)
        work.order[i] = work.order[other]
        work.order[other] = i
    for i in range(WIDTH):
        work.order[rows + i] = work.order[i]
    return row_by_row(take_rows(sample, work.order, rows + WIDTH, work.deck), rows)


@routine
def _elemental_fits(deck: Problem, work: Work) -> None:
    """Set work.beta to eight exact fits, each through p independent random rows.

    Rows are added one by one. `free` projects onto the directions that no row has fixed yet, so a row
    that fixes none, as happens with dummies and ties, is passed over.
    """
    p, free, x, direction = deck.p, work.matrix, work.trial, work.step
    for j in range(p):
        work.beta[j] = 0.0
        for k in range(p):
            free[j][k] = 1.0 if j == k else 0.0
    missing = splat(p)
    for drawn in range(deck.items):
        other = drawn + draw(work, deck.items - drawn)
        start = work.order[other]
        work.order[other], work.order[drawn] = work.order[drawn], start

        residual, length, new = as_lanes(from_item(deck.y, start))[0], splat(0.0), splat(0.0)
        for j in range(p):
            x[j] = as_lanes(from_item(deck.x[j], start))[0]
            residual -= x[j] * work.beta[j]
            length += x[j] * x[j]
        for j in range(p):
            part = splat(0.0)
            for k in range(p):
                part += free[j][k] * x[k]
            direction[j] = part
            new += part * x[j]
        independent = (new > _INDEPENDENT * length) & (missing > 0.0)
        if not any_of(independent):
            continue
        inverse = where(independent, 1.0 / new, 0.0)
        missing -= where(independent, 1.0, 0.0)
        for j in range(p):
            work.beta[j] += direction[j] * inverse * residual
        if not any_of(missing > 0.0):
            return
        for j in range(p):
            part = direction[j] * inverse
            for k in range(p):
                free[j][k] -= part * direction[k]


@routine
def _excess(screen: Screen, beta: View, scale: float, target: float) -> Lanes:
    """How far each fit's own scale is above this one: Newton's step toward it, in log s²."""
    residuals(screen.problem, beta, screen.work.residual)
    loss = rho_sum(screen.problem, screen.work.residual, splat(1.0 / (S_TUNING * scale)))
    return (loss.value - target) / maximum(loss.slope, 1e-3 * target)


@routine
def _tournament(deck: Problem, screen: Screen, draws: int, goal: Goal, work: Work) -> tuple[Lanes, Lanes]:
    """Leave in each lane of work.field the best of its `draws` starts. Returns a scale, and their excesses.

    Starts are compared at one common scale, which takes one pass where their own scales would take
    several. That scale is found anew when a start does far better.
    """
    scales, least, held = splat(1.0), 1.0, splat(math.inf)
    for drawn in range(draws):
        _elemental_fits(deck, work)
        excess = _excess(screen, work.beta, least, goal.target) if drawn else splat(0.0)
        for j in range(deck.p):
            work.field[j] = where(excess < held, work.beta[j], work.field[j])
        held = minimum(excess, held)
        if drawn == 0 or (smallest(held) < _FAR_BETTER and least > goal.floor):
            residuals(screen.problem, work.field, screen.work.residual)
            roughly = Goal(S_TUNING, goal.target, goal.floor, 0, 0.2)
            scales, _ = m_scale(screen.problem, screen.work.residual, scales, roughly)
            least = max(_COMPARED_AT * smallest(scales), goal.floor)
            held = _excess(screen, work.field, least, goal.target)
    return splat(least), held


@routine
def _median_fit(sample: Problem, rows: int, floor: float, work: Work) -> None:
    """Set work.beta near the fit of least absolute residuals to the rows whose predictors are ordinary.

    With many predictors or categories hardly any random start is clean, but this one is close.
    """
    ordinary, inverse_length = work.deck[sample.p + 1], splat(0.0)
    equal_pull(sample, ordinary)
    for i in range(sample.items):
        inverse_length += where(ramp(i * WIDTH) < rows, ordinary[i], 0.0)
    for i in range(sample.items):
        relative_length = total(inverse_length) / rows / ordinary[i]
        square = relative_length * relative_length
        ordinary[i] = 1.0 / (1.0 + square * square)

    fill(work.beta, 0.0, sample.p)
    residuals(sample, work.beta, work.residual)
    smoothing = 1.0
    for _ in range(_MEDIAN_STEPS):
        for i in range(sample.items):
            work.weight[i] = ordinary[i] / maximum(abs(work.residual[i]), max(smoothing, floor))
        reweighted_step(sample, work.beta, work)
        smoothing *= 0.3


@routine
def _jolt(deck: Problem, scale: float, work: Work) -> Lanes:
    """Set work.field to eight fits near work.best, each to a random part of the rows that agree with it.

    Scattered leverage points leave many minima close together, which differ in the few that they fit.
    Returns a first guess at their scales.
    """
    copy(work.best, work.field, deck.p)
    residuals(deck, work.field, work.residual)
    chances = as_floats(work.pull)
    for i in range(deck.items * WIDTH):
        chances[i] = draw(work, 64)
    for i in range(deck.items):
        drawn = work.pull[i] < 8.0 + 3.0 * ramp(0)  # From an eighth of the rows to nearly half.
        work.weight[i] = where(abs(work.residual[i]) < 3.0 * scale, where(drawn, 1.0, 0.02), 0.0)
    reweighted_step(deck, work.field, work)
    return splat(scale)


@routine
def _search(
    group: Group, sample: Problem, deck: Problem, screen: Screen, exact: Goal, work: Work
) -> tuple[float, bool]:
    """Each round descends from eight starts on the sample, and polishes the most promising on all rows."""
    problem, rows = group
    p, count, floor = problem.p, deck.items, exact.floor
    whole = count == rows
    rough = Goal(S_TUNING, exact.target * (count - p) / (rows - p), max(floor, screen.floor), 8, 0.03)
    tournaments, draws, jolts = _effort(count, p)

    to_beat, best_merit, best_scale, converged = math.inf, math.inf, floor, False
    fill(work.best, 0.0, p)
    for round_ in range(tournaments + jolts if whole else tournaments):
        if round_ < tournaments:
            scales, excesses = _tournament(deck, screen, draws, rough, work)
            if round_ == 0 and p > 2:
                _median_fit(sample, count, floor, work)
                worst = first_of(excesses >= largest(excesses))
                for j in range(p):
                    as_floats(work.field)[j * WIDTH + worst] = first(work.beta[j])
        else:
            scales = _jolt(deck, best_scale, work)
        scales, merits, _ = descend(screen.problem, count, work.field, scales, splat(1.0), rough, screen.work)

        for _ in range(_FINALISTS):
            merit = smallest(merits)
            if not merit < to_beat:
                break
            to_beat = min(to_beat, merit if whole else _CONTENDER * merit)
            lane = first_of(merits <= merit)
            scale, distance = splat(total(where(ramp(0) == lane, scales, 0.0))), splat(0.0)
            for j in range(p):
                work.beta[j] = as_floats(work.field)[j * WIDTH + lane]
                distance += (work.field[j] - work.beta[j]) * (work.field[j] - work.beta[j])
            merits = where(distance <= scale * scale, math.inf, merits)  # These lead to the same estimate.
            scale, polished, done = descend(problem, rows, work.beta, scale, splat(0.0), exact, work)
            if first(polished) < best_merit:
                best_merit, best_scale, converged = first(polished), first(scale), done
                copy(work.beta, work.best, p)
    return best_scale, converged


@routine
def s_estimate(problem: Problem, rows: int, target: float, floor: float, work: Work) -> tuple[float, bool]:
    """Set work.best to the β of least M-scale. Returns that scale, and whether it converged.

    Starts are screened in single precision, unless that proves too coarse for the group.
    """
    p, group, exact = problem.p, Group(problem, rows), Goal(S_TUNING, target, floor, 200, 1e-3)
    wanted = max(SEARCH_ROWS, SEARCH_ROWS_PER_COEFFICIENT * p)
    whole = rows <= (wanted if p < 5 else SEARCH_SLACK * wanted)
    sample, count = sample_rows(problem, rows, rows if whole else wanted, work)
    deck = _shuffle(sample, count, work)
    reach = reach_of(sample)
    if suits_singles(sample, reach, work):
        scale, converged = _search(group, sample, deck, in_singles(sample, count, work), exact, work)
        if resolves(scale, reach, work.best, p):
            return scale, converged
    return _search(group, sample, deck, Screen(deck, work, floor), exact, work)
