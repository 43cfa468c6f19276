"""How a batch of groups lies in memory, and the scratch space in which kernels work on one group."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.jit import routine
from robustframe.kernels.lanes import WIDTH, Lanes, in_double, ramp, splat, total, where
from robustframe.kernels.views import (
    Float32Table,
    Floats,
    Ints,
    LaneTable,
    LaneVector,
    View,
    allocate_lanes,
    as_floats,
    from_item,
    holds_lanes,
)

# Unrolled loops read and write up to this many items past the end of their data.
OVERRUN = 4

# A search looks at this many rows of a large group, or at this many per coefficient if that is more.
SEARCH_ROWS = 512
SEARCH_ROWS_PER_COEFFICIENT = 32

# With many predictors a sample misleads, so a group up to this many times that size is searched whole.
SEARCH_SLACK = 4


class Design(NamedTuple):
    """The standardised rows to fit, for a batch of groups.

    Each group starts on a whole item of lanes and is padded with rows of zeros. Such a row has a
    residual of zero under every fit, so that sums over rows need no mask.
    """

    values: LaneTable  # values[j]: the predictors, with each group's aliased ones last; then y
    width: int  # the number of predictors, the intercept among them
    groups: int
    starts: Ints  # the first item of each group in `values`
    offsets: Ints  # its first row in the batch's unpadded arrays
    sizes: Ints  # its number of rows; 0 for a group that is not fitted
    ranks: Ints  # its number of predictors that are not aliased
    floors: Floats  # the residual that is mere rounding


class Problem(NamedTuple):
    """One regression, in any of three forms that the same routines serve.

    Where the items are lanes, each holds eight rows, and one fit is computed. Where they are floats,
    each is one row, and eight fits are computed at once, one to a lane. Where they are pairs, each is two
    rows in single precision, again for eight fits.
    """

    x: View
    y: View
    p: int
    items: int


class Work(NamedTuple):
    """Scratch space, of lanes up to `deck`. Nothing in it outlasts a group.

    The usual content of each is given here. Any routine may overwrite the first three and `trial`,
    `step` and `matrix`, and says so where it leaves something in them for its caller.
    """

    # With an item for each item of a problem:
    residual: LaneVector
    weight: LaneVector  # of the normal equations; in a minimax fit, 1 for the rows that take part
    pull: LaneVector  # their right-hand side, weight·residual; else a number a row that outlasts `residual`
    # With an item for each coefficient:
    beta: LaneVector  # the fit in hand
    trial: LaneVector
    step: LaneVector
    field: LaneVector  # the search's eight candidates; in peeling, a number for each slot
    best: LaneVector  # the group's result
    matrix: LaneTable  # p by p
    # Of at most `capacity` rows, laid out as Design.values:
    sample: LaneTable  # the rows of a large group that are searched or peeled
    deck: LaneTable  # a shuffled copy, or the minimax pool; one more column holds a weight for each row
    singles: Float32Table  # the sample in single precision
    capacity: int
    order: Ints  # the row numbers of whichever table was filled last
    random: NDArray[np.uint64]  # the state of the random generator


def allocate_work(width: int, longest: int) -> Work:
    """Scratch space for groups of up to `longest` rows and `width` predictors."""
    capacity = min(SEARCH_SLACK * max(SEARCH_ROWS, SEARCH_ROWS_PER_COEFFICIENT * width), longest) + WIDTH
    residual, weight, pull = allocate_lanes(3, max(longest // WIDTH + 1, capacity) + OVERRUN)
    beta, trial, step, field, best = allocate_lanes(5, width + OVERRUN)
    matrix = allocate_lanes(width + OVERRUN, width + OVERRUN)
    # A table also holds the deck's repeated rows and a last, partial item.
    tables = allocate_lanes(2 * (width + 1) + 1, capacity // WIDTH + 2 + OVERRUN)
    sample, deck = tables[: width + 1], tables[width + 1 :]
    order, random = np.zeros(capacity + WIDTH, np.int64), np.zeros(1, np.uint64)
    singles = np.zeros((width + 1, capacity + 2 * OVERRUN), np.float32)
    vectors = residual, weight, pull, beta, trial, step, field, best
    return Work(*vectors, matrix, sample, deck, singles, capacity, order, random)


@routine
def items_for(rows: int) -> int:
    return (rows + WIDTH - 1) // WIDTH


@routine
def group_problem(design: Design, group: int) -> Problem:
    values = from_item(design.values, design.starts[group])
    return Problem(values, values[design.width], design.ranks[group], items_for(design.sizes[group]))


@routine
def row_by_row(problem: Problem, rows: int) -> Problem:
    """The same regression in the form that fits eight candidates at once."""
    return Problem(as_floats(problem.x), as_floats(problem.y), problem.p, rows)


@routine
def over_rows(problem: Problem, partial: Lanes) -> Lanes:
    """Finish a sum over a problem's items, so that each lane holds the sum over all rows."""
    return splat(total(in_double(partial))) if holds_lanes(problem.y) else in_double(partial)


@routine
def copy(source: View, target: View, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@routine
def fill(target: View, value: float, count: int) -> None:
    for i in range(count):
        target[i] = value


@routine
def keep_all(rows: int, work: Work) -> None:
    """Set work.weight to 1 for each row, and to 0 for the padding."""
    fill(work.weight, 1.0, items_for(rows))
    work.weight[(rows - 1) // WIDTH] = where(ramp((rows - 1) // WIDTH * WIDTH) < rows, 1.0, 0.0)
