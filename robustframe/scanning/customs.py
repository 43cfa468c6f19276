"""How a column's values depart from any smooth curve: it may favour round numbers, and have conventions."""

from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats

# A value's count is compared with those of this many distinct values on each side.
_NEIGHBOURS = 4
# The counts that may be added to both sides of that comparison. The largest says that nothing is favoured.
_DAMPINGS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 10_000.0])
# A value that was never seen is at least this likely, so that novelty alone flags nothing.
_LEAST_LIFT = 0.02

# Slips may give a value to this many cells, and to this share of a column. Any more make it a habit.
_HABIT_CELLS, _HABIT_SHARE = 2, 0.015


class Customs(NamedTuple):
    """An entry for each distinct value of a column's sample."""

    values: Floats
    lifts: Floats  # how much more frequent the value is than its neighbours suggest
    unseen: Floats  # the lift of a value just below it that was not in the sample
    habits: Floats  # the share of rows that hold it whatever a model expects
    rest: float  # the share of rows that do not hold the value that the column keeps apart

    def look_up(self, values: Floats) -> tuple[Floats, Floats]:
        """The factor on a model's density at each value, and the chance of that value as a habit."""
        at = np.minimum(self.values.searchsorted(values), len(self.values) - 1)
        seen = self.values[at] == values
        return np.where(seen, self.lifts[at], self.unseen[at]) * self.rest, np.where(
            seen, self.habits[at], 0.0
        )

    def with_habits(self, surprising: Floats, count: int) -> "Customs":
        """A value that surprises again and again among `count` cells is a convention, such as 0 for none."""
        times = np.bincount(self.values.searchsorted(surprising), minlength=len(self.values))
        shares = np.maximum(times - _HABIT_CELLS - _HABIT_SHARE * count, 0) / max(count, 1)
        return self._replace(habits=np.maximum(self.habits, shares))


def learn_customs(sample: Floats, unit: float, apart: float) -> Customs:
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    habits = np.where(values == apart, counts / counts.sum(), 0.0)
    counts[values == apart] = 0
    low, high = (
        np.clip(np.arange(len(values)) + step, 0, len(values) - 1) for step in (-_NEIGHBOURS, _NEIGHBOURS)
    )
    reached = counts.cumsum()
    around = reached[high] - reached[low] + counts[low] - counts
    expected = np.maximum(around, 1) * unit / np.maximum(values[high] - values[low], unit)
    # A cell is no evidence for its own value, so each count leaves one out.
    lifts = (np.maximum(counts - 1, 0) + _DAMPINGS[:, None]) / (expected + _DAMPINGS[:, None])
    best = (np.log(lifts) * counts).sum(axis=1).argmax()
    unseen = _DAMPINGS[best] / (expected + _DAMPINGS[best])
    return Customs(
        values,
        np.maximum(lifts[best], _LEAST_LIFT),
        np.maximum(unseen, _LEAST_LIFT),
        habits,
        1 - habits.sum(),
    )
