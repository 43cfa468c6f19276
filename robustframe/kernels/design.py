"""From a batch's raw values to its Design: centres and spreads, standard units, aliased columns."""

import math

import numpy as np

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import WIDTH, first, largest, maximum, minimum, ramp, splat, where
from robustframe.kernels.layout import Design, Problem, Work, copy, fill, group_problem, items_for
from robustframe.kernels.linear import ALONE, equal_pull, factor_gram, normal_equations, variances
from robustframe.kernels.views import (
    Bools,
    Floats,
    FloatTable,
    Ints,
    IntTable,
    View,
    as_floats,
    as_lanes,
    from_item,
    viewed,
)

# Estimates do not depend on the centre and spread, so the median of this many rows is good enough.
_LOCATING_ROWS = 32
_ALIAS_ITEMS = 256

# The rounding error of a value, relative to its size, with room for a few operations.
DOUBLE_ROUNDING = 2.0**-50
_SINGLE_ROUNDING = 2.0**-22

# A row with a predictor or a y beyond this many spreads is shrunk as a whole, so that no sum of squares
# overflows or loses the other rows. That lowers its weight, which is harmless only for an absurd value.
_FARTHEST_X, _FARTHEST_Y = 1e7, 1e50

# A predictor's spread is widened so that no value within this many median distances is that far.
_ABSURD = 1e10


@routine
def _lower_median(values: View, count: int) -> float:
    """By counting, for each value, those below it: for few values, faster than sorting and its branches."""
    lanes, median = as_lanes(values), splat(-math.inf)
    fill(from_item(values, count), math.inf, WIDTH)
    for i in range(items_for(count)):
        below = splat(0.0)
        for k in range(count):
            below += where(lanes[i] > values[k], 1.0, 0.0)
        median = maximum(where(below <= (count - 1) // 2, lanes[i], -math.inf), median)
    return float(largest(median))


@routine
def _spread(column: View, rows: int, centre: float, scratch: View) -> float:
    """The median distance from the centre, among values that are not at it."""
    step, same, count = (rows + _LOCATING_ROWS - 1) // _LOCATING_ROWS, DOUBLE_ROUNDING * abs(centre), 0
    for phase in range(step):
        for i in range(phase, rows, step):
            scratch[count] = abs(column[i] - centre)
            count += scratch[count] > same
        if count >= WIDTH:
            break
    # A constant column gets a tiny spread, so that a new row that differs in it stands out.
    return _lower_median(scratch, count) if count else max(1e-8 * abs(centre), 1e-100)


@routine
def _widened(column: View, rows: int, centre: float, spread: float) -> float:
    farthest = splat(0.0)
    for i in range(items_for(rows)):
        distance = abs(as_lanes(column)[i] - centre)
        farthest = maximum(
            where((distance < _ABSURD * spread) & (ramp(i * WIDTH) < rows), distance, 0.0), farthest
        )
    return max(spread, float(2.0 * largest(farthest) / _FARTHEST_X))


@routine
def _rounding(column: View, rows: int, steps: float) -> float:
    """The relative rounding error of a column: that of float32 if all its values are such.

    Multiples of 1/steps are exact: a Julian date that ends in .5 was never rounded to float32.
    """
    single, whole, size = True, True, 0.0
    for i in range(rows):
        if abs(column[i]) < 1e30:  # An absurd value says nothing of the others.
            single &= np.float32(column[i]) == column[i]
            whole &= steps * column[i] == np.floor(steps * column[i])
            size = max(size, abs(column[i]))
        if not single and not whole:
            break
    if whole and size <= (2**24 if single else 2**53):
        return 0.0
    return _SINGLE_ROUNDING if single else DOUBLE_ROUNDING


@kernel
def locate(
    values: FloatTable,
    skipped: int,
    offsets: Ints,
    sizes: Ints,
    centred: bool,
    work: Work,
    centres: FloatTable,
    spreads: FloatTable,
    rounding: FloatTable,
) -> None:
    """A robust centre and spread, and the relative rounding error, of the columns past the skipped.

    All but the last column are predictors.
    """
    scratch = as_floats(viewed(work).residual)
    for g in range(sizes.size):
        rows = sizes[g]
        for j in range(skipped, values.shape[0] if rows else 0):
            column = from_item(viewed(values)[j], offsets[g])
            if centred:
                step, count = (rows + _LOCATING_ROWS - 1) // _LOCATING_ROWS, 0
                for i in range(step // 2, rows, step):
                    scratch[count] = column[i]
                    count += 1
                centres[g, j] = _lower_median(scratch, count)
            spreads[g, j] = _spread(column, rows, centres[g, j], scratch)
            is_predictor = j + 1 < values.shape[0]
            if is_predictor:
                spreads[g, j] = _widened(column, rows, centres[g, j], spreads[g, j])
            rounding[g, j] = _rounding(column, rows, 16.0 if is_predictor else 1.0)


@kernel
def standardise(
    values: FloatTable,
    columns: IntTable,
    centres: FloatTable,
    spreads: FloatTable,
    roots: Floats,
    design: Design,
) -> None:
    """Fill the design with root·(value − centre)/spread, taking each group's predictors in its own order.

    `values` and `roots`, which may be empty, extend at least WIDTH floats past their last row.
    """
    data, width = viewed(design), design.width
    for g in range(data.groups):
        rows, table = data.sizes[g], from_item(data.values, data.starts[g])
        items, farthest = items_for(rows), splat(0.0)
        root = as_lanes(from_item(viewed(roots), data.offsets[g]))
        for j in range(width + 1):
            source = columns[g, j] if j < width else width
            column, target = as_lanes(from_item(viewed(values)[source], data.offsets[g])), table[j]
            centre, inverse = centres[g, source], 1.0 / spreads[g, source]
            same = min(DOUBLE_ROUNDING * abs(centre), 1e-6 * spreads[g, source])  # 0.1 + 0.2 is 0.3.
            for i in range(items):
                deviation = column[i] - centre
                z = where(abs(deviation) > same, deviation, 0.0)
                z = maximum(minimum((z * root[i] if roots.size else z) * inverse, 1e300), -1e300)
                target[i] = where(ramp(i * WIDTH) < rows, z, 0.0)
                farthest = maximum(abs(target[i]), farthest)
        if largest(farthest) > _FARTHEST_X:
            _shrink_far_rows(table, width, items)


@routine
def _shrink_far_rows(table: View, width: int, items: int) -> None:
    for i in range(items):
        excess = maximum(abs(table[width][i]) / _FARTHEST_Y, 1.0)
        for j in range(width):
            excess = maximum(abs(table[j][i]) / _FARTHEST_X, excess)
        for j in range(width + 1):
            table[j][i] /= excess


@kernel
def find_aliases(design: Design, work: Work, aliased: IntTable) -> None:
    """Mark, in each group, the predictors that the earlier ones explain."""
    data, space = viewed(design), viewed(work)
    for g in range(data.groups):
        if data.sizes[g]:
            whole = group_problem(data, g)
            # Columns that differ among the middle rows of a large group differ among all.
            skipped = max(whole.items - _ALIAS_ITEMS, 0) // 2
            middle = Problem(from_item(whole.x, skipped), whole.y, whole.p, min(whole.items, _ALIAS_ITEMS))
            for problem in (middle, whole):
                equal_pull(problem, space.weight)
                factor_gram(problem, space)
                found = False
                for j in range(problem.p):
                    aliased[g, j] = first(space.matrix[j][j]) == 0.0
                    found |= first(space.matrix[j][j]) == 0.0
                if not found or problem.items == whole.items:
                    break


@routine
def _load(source: View, rows: int, target: View) -> None:
    target[(rows - 1) // WIDTH] = 0.0
    copy(source, as_floats(target), rows)


@kernel
def whiten(design: Design, work: Work, weights: Floats, factors: FloatTable, alone: Bools) -> None:
    """Factor each group's XᵀWX as LDLᵀ: L below the diagonal of factors[g], and D^(−1/2) on it.

    A row that alone fixes some direction is marked and left out. That direction then has 0
    on the diagonal, like an aliased one, and no row that needs it can be judged.
    """
    data, space, width = viewed(design), viewed(work), design.width
    for g in range(data.groups):
        rows, fitted = data.sizes[g], group_problem(data, g)
        if rows == 0:
            continue
        problem, weight = Problem(fitted.x, fitted.y, width, fitted.items), as_floats(space.weight)
        _load(from_item(viewed(weights), data.offsets[g]), rows, space.weight)
        for _ in range(width):
            factor_gram(problem, space)
            variances(problem, space, space.pull)
            highest = splat(0.0)
            for i in range(problem.items):
                space.pull[i] *= space.weight[i]
                highest = maximum(space.pull[i], highest)
            if largest(highest) <= ALONE:
                break
            for i in range(rows):
                if as_floats(space.pull)[i] > ALONE:
                    weight[i], alone[data.offsets[g] + i] = 0.0, True
        for j in range(width):
            for k in range(j):
                factors[g, j * width + k] = first(space.matrix[j][k])
            factors[g, j * width + j] = math.sqrt(first(space.matrix[j][j]))


@kernel
def moments(
    design: Design, work: Work, weights: Floats, pulls: Floats, grams: FloatTable, sums: FloatTable
) -> None:
    """The lower triangle of Xᵀ diag(weights) X, and Xᵀ pulls, for each group."""
    data, space = viewed(design), viewed(work)
    for g in range(data.groups):
        rows, problem = data.sizes[g], group_problem(data, g)
        if rows == 0:
            continue
        _load(from_item(viewed(weights), data.offsets[g]), rows, space.weight)
        _load(from_item(viewed(pulls), data.offsets[g]), rows, space.pull)
        normal_equations(problem, space)
        for j in range(problem.p):
            sums[g, j] = first(space.step[j])
            for k in range(j + 1):
                grams[g, j * design.width + k] = first(space.matrix[j][k])
