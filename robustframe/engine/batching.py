"""Cutting a table's groups into batches of about equal cost, and working through them on threads."""

import itertools
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from robustframe.engine.batch import Batch, gather_groups
from robustframe.engine.rows import Groups, Rows, check_group_size
from robustframe.engine.threads import Progress, run_tasks, usable_cores
from robustframe.kernels.layout import SEARCH_ROWS
from robustframe.kernels.views import Ints
from robustframe.options import Options

Summary = TypeVar("Summary")

# The cost of a batch, in rows of one predictor: enough to drown Python's overhead, while its arrays
# still fit the processor's cache.
_BATCH_COST = 65_536
_LEAST_COST = 8_192  # Less than this is not worth a thread.


def map_batches(
    work: Callable[[Batch], Summary],
    rows: Rows,
    groups: Groups,
    options: Options,
    progress: Progress | None = None,
) -> list[Summary]:
    """Apply `work` to consecutive batches of whole groups; to one empty batch if there are no groups."""
    return map_groups(lambda some: work(gather_groups(rows, some)), rows, groups, options, progress)


def map_groups(
    work: Callable[[Groups], Summary],
    rows: Rows,
    groups: Groups,
    options: Options,
    progress: Progress | None = None,
) -> list[Summary]:
    """The same for work that needs no copy of the rows."""
    sizes, width = groups.sizes, rows.width
    check_group_size(int(sizes.max(initial=0)), width)
    rows.prepare(options.threads)
    spans, costs = _cut_batches(sizes, width, options.threads or usable_cores())
    return run_tasks(lambda span: work(groups.between(*span)), spans, costs, options.threads, progress)


def _cut_batches(sizes: Ints, width: int, threads: int) -> tuple[list[tuple[int, int]], list[float]]:
    """Spans of consecutive groups, and the cost of each."""
    # Reading a row costs about its width, and searching costs its square for a bounded number of rows.
    cost = np.cumsum((sizes * (width + 2) + np.minimum(sizes + 4, SEARCH_ROWS) * (width - 2) ** 2 // 4) / 4)
    total = float(cost[-1]) if len(cost) else 0.0
    # Equal batches, and one for each thread where the work is enough.
    count = max(math.ceil(total / _BATCH_COST), min(threads, int(total // _LEAST_COST)), 1)
    place = np.ceil(cost * (count / max(total, 1.0)) - 1e-9)
    cuts = np.flatnonzero(place[1:] != place[:-1]) + 1
    spans = list(itertools.pairwise([0, *cuts.tolist(), len(sizes)]))
    reached = np.concatenate([[0.0], cost])
    return spans, [float(reached[stop] - reached[start]) for start, stop in spans]
