"""Seeded draws, and the sample of a large group's rows on which a search runs."""

import numpy as np

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import WIDTH, any_of, first
from robustframe.kernels.layout import Problem, Work, items_for
from robustframe.kernels.linear import equal_pull, factor_gram, variances
from robustframe.kernels.views import View, as_floats

# Knuth's 64-bit linear congruential generator, of which only the high bits are used.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HIGH = np.uint64(32)

# A sample should hold this many rows of even the rarest category, so that they can outvote a bad one.
_ROWS_PER_DIRECTION = 12

# A sample with a row of more leverage than this has too few rows of some kind.
_THIN_LEVERAGE = 0.15


@routine
def draw(work: Work, bound: int) -> int:
    """A random integer from 0 to bound − 1."""
    work.random[0] = work.random[0] * _MULTIPLIER + _INCREMENT
    return int(np.int64(work.random[0] >> _HIGH) * bound >> 32)


@routine
def take_rows(problem: Problem, order: View, count: int, table: View) -> Problem:
    """Copy the rows that `order` lists into a table, padded with zeros."""
    items = items_for(count)
    for j in range(problem.p + 1):
        source, target = as_floats(problem.x[j] if j < problem.p else problem.y), as_floats(table[j])
        table[j][items - 1] = 0.0
        for i in range(count):
            target[i] = source[order[i]]
    return Problem(table, table[problem.p], problem.p, items)


@routine
def _leverages(problem: Problem, work: Work) -> bool:
    """Leverages in work.pull, with far-out rows tamed. Returns whether few rows carry some direction."""
    equal_pull(problem, work.weight)
    factor_gram(problem, work)
    variances(problem, work, work.pull)
    thin = False
    for i in range(problem.items):
        work.pull[i] *= work.weight[i]
        thin |= any_of(work.pull[i] > _THIN_LEVERAGE)
    for j in range(problem.p):
        thin |= first(work.matrix[j][j]) == 0.0
    return thin


@routine
def sample_rows(problem: Problem, rows: int, wanted: int, work: Work) -> tuple[Problem, int]:
    """About `wanted` rows of a larger group, listed in work.order; or all rows of a smaller one.

    Rows come sorted by y, so one from each equal stretch keeps the group's share of outliers. Where
    that misses a rare category, each row is taken with a chance that grows with its leverage.
    """
    if rows <= wanted:
        for i in range(rows):
            work.order[i] = i
        return problem, rows
    for i in range(wanted):
        start, stop = i * rows // wanted, (i + 1) * rows // wanted
        work.order[i] = start + draw(work, stop - start)
    sample = take_rows(problem, work.order, wanted, work.sample)
    if not _leverages(sample, work):
        return sample, wanted

    _leverages(problem, work)
    leverage, count, due = as_floats(work.pull), 0, 0.5
    for i in range(rows):
        chance = max(wanted / rows, _ROWS_PER_DIRECTION * leverage[i])
        due += chance if chance < 1.0 else 0.0
        if (chance >= 1.0 or due >= 1.0) and count < work.capacity - WIDTH:
            due -= 0.0 if chance >= 1.0 else 1.0
            work.order[count] = i
            count += 1
    return take_rows(problem, work.order, count, work.sample), count
