"""Statistics within consecutive runs of an array, such as each group's values in the order of time."""

import numpy as np
from numpy.typing import NDArray

from robustframe.engine.lazy import lazy
from robustframe.kernels.medians import MARGIN, run_quantiles, running_medians
from robustframe.kernels.views import Bools, Floats, Ints


class Runs:
    """Run r is the items offsets[r]:offsets[r + 1]. Every statistic skips NaN."""

    def __init__(self, offsets: Ints) -> None:
        self.offsets = offsets
        self.sizes = np.diff(offsets)

    @classmethod
    def of(cls, *labels: NDArray[np.generic]) -> "Runs":
        """A new run begins wherever any of the labels changes."""
        begins = np.zeros(len(labels[0]) + 1, np.bool_)
        begins[[0, -1]] = True
        for label in labels:
            begins[1:-1] |= label[1:] != label[:-1]
        return cls(np.flatnonzero(begins))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def starts(self) -> Ints:
        return self.offsets[:-1]

    @lazy
    def longest(self) -> int:
        return int(self.sizes.max(initial=0))

    def spread(self, values: NDArray[np.generic]) -> np.ndarray:
        """Each run's value, for each of its items."""
        return values.repeat(self.sizes)

    def count(self, marks: Bools) -> Ints:
        return np.add.reduceat(marks, self.starts, dtype=np.int64)

    def count_before(self, marks: Bools) -> Ints:
        """For each item, the marked ones before it in its run."""
        before = marks.cumsum() - marks
        return np.asarray(before - self.spread(before[self.starts]))

    def sum(self, values: Floats) -> Floats:
        """Unlike the others, this is NaN for a run that holds one."""
        return np.add.reduceat(values, self.starts)

    def mean(self, values: Floats) -> Floats:
        present = ~np.isnan(values)
        return np.asarray(self.sum(np.where(present, values, 0.0)) / self.count(present))

    def least(self, values: Floats) -> Floats:
        return np.fmin.reduceat(values, self.starts)

    def quantile(self, values: Floats, share: float | Floats) -> Floats:
        out = np.empty(len(self))
        run_quantiles(values, self.offsets, np.full(len(self), share), np.empty(self.longest), out)
        return out

    def median(self, values: Floats) -> Floats:
        return self.quantile(values, 0.5)

    def modest_median(self, values: Floats) -> Floats:
        """Of two middle values, the one nearer to zero. Their mean would be a price that no row has."""
        last = np.maximum(self.count(~np.isnan(values)) - 1, 1)
        low, high = (self.quantile(values, place / last) for place in (last // 2, (last + 1) // 2))
        return np.minimum(np.maximum(low, 0.0), high)

    def running_median(self, values: Floats, before: int, after: int, own: bool = False) -> Floats:
        """The median of the nearest values before and after each item, and with `own` of the item too."""
        out, scratch = np.empty(len(values)), np.empty(self.longest + 2 * (before + after + 1 + MARGIN))
        running_medians(values, self.offsets, before, after, own, scratch, out)
        return out

    def moves(self, values: Floats) -> Floats:
        """How far each value lies from the last one that is present before it."""
        if np.isnan(values).any():
            return np.abs(values - self.running_median(values, 1, 0))
        moves = np.abs(np.diff(values, prepend=0.0))
        moves[self.starts] = np.nan
        return moves


def row_medians(table: Floats) -> Floats:
    """Skipping NaN, as np.nanmedian does far more slowly."""
    return Runs(np.arange(len(table) + 1) * table.shape[1]).median(table.ravel())
