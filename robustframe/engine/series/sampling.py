"""Keeping the sample from which time is learned bounded, however long its series are."""

import dataclasses
from collections.abc import Callable

import numpy as np

from robustframe.engine import sample
from robustframe.engine.rows import Groups
from robustframe.engine.runs import Runs
from robustframe.engine.series.cells import Timed
from robustframe.kernels.views import Ints
from robustframe.options import Options

# A group of more rows than this is thinned.
_LONG = 4_096
# It keeps so many rows at each time, and of those so many of the latest.
_ROWS_AT_A_TIME, _MOST_ROWS = 9, 32_768


def thin_series(read: Callable[[], Timed], groups: Groups, options: Options) -> Ints:
    """The rows that the sample keeps of these groups. The table is only `read` if one of them is long."""
    long = groups.sizes > _LONG
    if not long.any():
        return groups.order
    timed, kept, thinned = read(), groups.take(np.flatnonzero(~long)).order, groups.take(np.flatnonzero(long))
    group, times = np.arange(len(thinned)).repeat(thinned.sizes), timed.times[thinned.order]
    order = np.flatnonzero(~np.isnan(times))
    order = order[np.lexsort((times[order], group[order]))]
    moments = Groups(thinned.order[order], Runs.of(group[order], times[order]).offsets)
    series = Runs.of(group[order[moments.offsets[:-1]]])
    # The rows that are not fitted are kept too, since a check learns what the crowd did in its newest load.
    moments = sample.thin(dataclasses.replace(timed.rows, train=None), moments, _ROWS_AT_A_TIME, options)
    to_come = series.spread(moments.offsets[series.offsets[1:]]) - moments.offsets[:-1]
    return np.concatenate([kept, moments.take(np.flatnonzero(to_come <= _MOST_ROWS)).order])
