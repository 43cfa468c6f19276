"""Runs of times at which a group that is regressed has nothing but zeros."""

import numpy as np

from robustframe.engine.runs import Runs
from robustframe.engine.series.baseline import RECENT
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.stretches import PROBATION
from robustframe.kernels.views import Bools

# A group with more such runs than this closes regularly, as at night.
_MOST_OUTAGES = 2


def find_outages(cells: TimeCells) -> Bools:
    """Their rows. They must not be fitted, or regression would learn from them that zeros are usual.

    The zeros before a group's first value are no outage, and neither are those that have long held since its
    last.
    """
    zeros: Bools = cells.y == 0.0
    if not zeros.any():
        return zeros
    is_idle = cells.rows.count(~zeros) == 0
    runs = Runs.of(cells.group, is_idle)
    groups = Runs.of(cells.group[runs.starts])
    outages = is_idle[runs.starts] & (runs.sizes >= RECENT)
    outages &= groups.spread(groups.count(outages) <= _MOST_OUTAGES)
    last = groups.offsets[1:] - 1
    outages[groups.starts] = False
    outages[last] &= runs.sizes[last] <= PROBATION
    return np.asarray(cells.to_rows(runs.spread(outages)))
