"""The gap test, which tells noise from errors however frequent those are. docs/methods.md explains it."""

import math

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Floats, View, viewed

# A gap begins no nearer than this many widths from the line, and ends this many times as far out as it
# begins. Both stop short of 2, because whole numbers would meet that and the last bit would then decide.
GAP_START, GAP_FACTOR = 2.001, 1.999

# A gap may hold one row for so many beyond it. Even a Cauchy tail would put as many inside as beyond.
BEYOND_FOR_EACH_INSIDE = 10

# At most this share of the rows lies beyond a gap. With more, nobody could say which part is the bulk.
MOST_DETACHED = 0.4

# Minus the logarithm of the chance that a Cauchy tail leaves the gap: about one in a thousand.
_EVIDENCE = 7.0


@routine
def gap_in(distances: View, count: int, rows: int) -> float:
    """The distance from which on rows are detached, or infinity.

    `distances` are in widths and ascend. They are those of `count` rows among `rows`, such as one side's.
    """
    for first in range(max(count - int(MOST_DETACHED * rows), 0), count):
        beyond = count - first
        last = first - 1 - beyond // BEYOND_FOR_EACH_INSIDE
        start = max(distances[last], GAP_START) if last >= 0 else GAP_START
        factor = distances[first] / start
        if factor > GAP_FACTOR and beyond * math.log(factor) >= _EVIDENCE:
            return float(GAP_FACTOR * start)
    return math.inf


@kernel
def find_gap(distances: Floats, rows: int) -> float:
    return gap_in(viewed(distances), distances.size, rows)
