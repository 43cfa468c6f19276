"""How a column's values depart from any smooth curve: it may favour round numbers, and have conventions."""

from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats

# A value's count is compared with those of this many distinct values on each side.
_NEIGHBOURS = 4
# The counts that may be added to both sides of that comparison. The more, the less any value is favoured.
_DAMPINGS = (0.003, 0.02, 0.1, 0.5, 2.0, 10.0)
# A value that was never seen is at least this likely, so that novelty alone flags nothing.
_LEAST_LIFT = 0.02
# Below this mean log lift, a column favours no values.
_LEAST_FAVOUR = 0.02

# Slips may give a value to this many cells, and to this share of a column. Any more make it a habit.
_HABIT_CELLS, _HABIT_SHARE = 2, 0.015


class Favourites(NamedTuple):
    """An entry for each distinct value of a column's sample."""

    values: Floats
    lifts: Floats  # how much more frequent the value is than its neighbours suggest
    unseen: Floats  # the lift of a value just below it that was not in the sample

    def lift(self, values: Floats) -> Floats:
        at = np.minimum(self.values.searchsorted(values), len(self.values) - 1)
        return np.where(self.values[at] == values, self.lifts[at], self.unseen[at])


class Customs(NamedTuple):
    favourites: Favourites | None
    habits: dict[float, float]  # the share of rows that hold each of these values, whatever a model expects
    rest: float  # the share of rows that do not hold the value that the column keeps apart

    def look_up(self, values: Floats) -> tuple[Floats, Floats]:
        """The factor on a model's density at each value, and the chance of that value as a habit."""
        lifts = np.ones(len(values)) if self.favourites is None else self.favourites.lift(values)
        habits = np.zeros(len(values))
        for value, share in self.habits.items():
            habits[values == value] = share
        return lifts * self.rest, habits

    def with_habits(self, surprising: Floats, count: int) -> "Customs":
        """A value that surprises again and again among `count` cells is a convention, such as 0 for none."""
        values, times = np.unique(surprising, return_counts=True)
        excess = times - _HABIT_CELLS - _HABIT_SHARE * count
        found = dict(zip(values[excess > 0].tolist(), (excess[excess > 0] / count).tolist(), strict=True))
        return self._replace(habits=found | self.habits)


def learn_customs(sample: Floats, unit: float, apart: float) -> Customs:
    values = sample[np.isfinite(sample)]
    share = float(np.mean(values == apart))
    habits = {float(apart): share} if share else {}
    return Customs(_favourites(values[values != apart], unit), habits, 1 - share)


def _favourites(sample: Floats, unit: float) -> Favourites | None:
    """None if the counts of the values are as smooth as a curve would have them."""
    values, counts = np.unique(sample, return_counts=True)
    places = np.arange(len(values))
    low, high = np.maximum(places - _NEIGHBOURS, 0), np.minimum(places + _NEIGHBOURS, len(values) - 1)
    reached = counts.cumsum()
    around = reached[high] - reached[low] + counts[low] - counts
    # This is the count that a value would have if its neighbours' cells were spread evenly.
    expected = np.maximum(around, 1) * unit / np.maximum(values[high] - values[low], unit)
    # A cell is no evidence for its own value, so each count leaves one out.
    favours = [(np.log((counts - 1 + each) / (expected + each)) * counts).sum() for each in _DAMPINGS]
    if max(favours) < _LEAST_FAVOUR * len(sample):
        return None
    damping = _DAMPINGS[np.argmax(favours)]
    lifts = np.array([counts - 1 + damping, np.full(len(values), damping)]) / (expected + damping)
    return Favourites(values, *np.maximum(lifts, _LEAST_LIFT))
