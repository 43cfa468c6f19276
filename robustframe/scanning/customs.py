"""How a column's values depart from any smooth curve: it may favour round numbers, and use 0 for none."""

from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats
from robustframe.scanning.columns import RARE

# A value's count is compared with those of this many distinct values on each side.
_NEIGHBOURS = 4
# The counts that may be added to both sides of that comparison. The more, the less any value is favoured.
_DAMPINGS = (0.003, 0.02, 0.1, 0.5, 2.0, 10.0)
# A value that was never seen is at least this likely, so that novelty alone flags nothing.
_LEAST_LIFT = 0.02
# Below this mean log lift, a column favours no values.
_LEAST_FAVOUR = 0.02

# Slips may turn a rare share of cells to 0, and this many more. Any more that are not detached mean "none".
_SLIPPED_CELLS = 2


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
    none: float  # the share of rows that hold 0 whatever a model expects
    rest: float  # the share of rows that do not hold the value that the column keeps apart

    @property
    def habits(self) -> list[float]:
        """The values that are taken as usual, though a model expects others."""
        return [0.0] if self.none else []

    def look_up(self, values: Floats) -> tuple[Floats, Floats]:
        """The factor on a model's density at each value, and the chance of that value as a habit."""
        lifts = np.ones(len(values)) if self.favourites is None else self.favourites.lift(values)
        return lifts * self.rest, self.none * (values == 0)

    def with_zeros(self, surprising: int, count: int) -> "Customs":
        """After so many zeros have surprised among `count` cells, none of which is detached."""
        excess = surprising - _SLIPPED_CELLS - RARE * count
        return self._replace(none=max(self.none, excess / count)) if excess > 0 else self


def learn_customs(sample: Floats, unit: float, apart: float) -> Customs:
    values = sample[np.isfinite(sample)]
    share = float(np.mean(values == apart))
    return Customs(_favourites(values[values != apart], unit), share, 1 - share)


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
