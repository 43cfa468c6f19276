"""The values that a gap parts from the rest of their series. They teach neither noise nor baseline."""

import numpy as np

from robustframe.engine.noise.gaps import beyond_gap
from robustframe.engine.series.baseline import LEAST_MISS, Baseline
from robustframe.engine.series.choice import CYCLES_READ, LEVELS_READ
from robustframe.engine.series.measures import Measure, is_slight
from robustframe.kernels.views import Bools, Floats

# Errors may be frequent where a large move is this many times the lower quartile of the moves. For normal
# noise it is five times, and for a heavy tail seven. A lasting step is only one move, and so does not count.
_TIMES_THE_SMALL_MOVE = 12.0


def detached_misses(misses: Floats, ticks: Floats, baseline: Baseline, measure: Measure) -> Bools:
    """No miss is detached from a level of nearly zero, where bursts are what a series does.

    Nor is any while a longer season may yet explain it, as the second weekend of a daily series. `ticks` are
    the steps of the values, on the scale of the model.
    """
    if baseline.windows.untested:
        return np.zeros(len(misses), np.bool_)
    comparable = np.where(is_slight(measure, baseline.usual), np.nan, misses)
    return beyond_gap(comparable, 1.0, np.maximum(ticks, LEAST_MISS), baseline.cells.series)


def find_frequent_errors(baseline: Baseline, measure: Measure) -> Bools:
    """The detached cells of the series that have so many that their baseline follows them.

    They are found under the longest windows, whose medians hold until nearly half of a series is wrong.
    """
    series = baseline.cells.series
    small_moves, large_moves = series.quantile(baseline.moves, 0.25), baseline.large_move[series.starts]
    suspects = series.spread(large_moves > _TIMES_THE_SMALL_MOVE * np.maximum(small_moves, LEAST_MISS))
    if not suspects.any():
        return suspects
    longest = Baseline(baseline.season, baseline.windows._replace(cycles=max(CYCLES_READ)))
    misses = np.where(suspects, baseline.values - longest.with_level(max(LEVELS_READ)), np.nan)
    return detached_misses(misses, measure.ticks(baseline.usual), baseline, measure)
