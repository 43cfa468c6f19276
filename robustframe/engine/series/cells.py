"""Whole groups as series. A cell is the rows of one group in one slot of the grid."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.rows import Groups, Rows, offsets_of
from robustframe.engine.runs import Runs
from robustframe.engine.series.grid import Grid
from robustframe.kernels.views import Bools, Floats, Ints


class Timed(NamedTuple):
    """A table's model columns and its times."""

    rows: Rows
    times: Floats  # seconds since 1970 on the local clock; NaN for null
    # In a check, the rows that are being judged. Every value is then expected from earlier times alone.
    judged: Bools | None = None


class TimeCells:
    """The rows that have a time and a value, by group and then by slot."""

    def __init__(self, timed: Timed, groups: Groups, grid: Grid, first_group: int = 0) -> None:
        self.timed, self.grid, self.forward = timed, grid, timed.judged is not None
        positions, group = groups.order, np.arange(len(groups)).repeat(groups.sizes)
        times, y = timed.times[positions], timed.rows.y[positions]
        usable = grid.holds(times) & ~np.isnan(y)
        if not usable.all():
            positions, group, times, y = positions[usable], group[usable], times[usable], y[usable]
        slot = grid.slots(times)
        if ((slot[1:] < slot[:-1]) & (group[1:] == group[:-1])).any():
            order = np.argsort(group * (np.ptp(slot) + 1) + slot)
            positions, slot, y = positions[order], slot[order], y[order]

        self.positions: Ints = positions  # where each row stands in the table
        self.y: Floats = y
        self.rows = Runs.of(group, slot)  # of each cell
        self.single = len(self.rows) == len(positions)
        self.group: Ints = self.first(group) + first_group
        self.slot: Ints = self.first(slot)
        self.series = Runs.of(self.group)  # the cells of each group that has any

    def __len__(self) -> int:
        return len(self.slot)

    def take(self, rows: Bools) -> "TimeCells":
        """The cells of some of the rows. Their groups keep their numbers."""
        sizes = np.bincount(self.to_rows(self.group)[rows] - self.group[0])
        groups = Groups(self.positions[rows], offsets_of(sizes))
        return TimeCells(self.timed, groups, self.grid, int(self.group[0]))

    @lazy
    def group_rows(self) -> Runs:
        """The rows of each group that has any."""
        return Runs(self.rows.offsets[self.series.offsets])

    def first(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the value of its first row."""
        return values if self.single else values[self.rows.starts]

    def to_rows(self, values: np.ndarray) -> np.ndarray:
        """For each row, the value of its cell."""
        return values if self.single else self.rows.spread(values)

    @lazy
    def _judged(self) -> Bools | None:
        return None if self.timed.judged is None else self.timed.judged[self.positions]

    @lazy
    def train(self) -> Bools:
        """The rows that may be fitted."""
        train = self.timed.rows.train
        return np.ones(len(self.y), np.bool_) if train is None else train[self.positions]

    @lazy
    def fresh(self) -> Bools:
        """The cells whose rows are all being judged. The others are the history."""
        if (judged := self._judged) is None:
            return np.zeros(len(self), np.bool_)
        return judged if self.single else self.rows.count(~judged) == 0

    @lazy
    def counted(self) -> Bools:
        """The rows that make their cell's value. Late rows take no part in that of an old cell."""
        if self._judged is None:
            return self.train
        return np.where(self._judged, self.to_rows(self.fresh), self.train)

    def medians(self, values: Floats) -> Floats:
        """Each cell's value, from those of its rows; NaN where none counts."""
        counted = values if self.counted.all() else np.where(self.counted, values, np.nan)
        return counted if self.single else self.rows.modest_median(counted)

    def history(self, values: Floats) -> Floats:
        """The cells' values, with NaN for those that are being judged."""
        return np.where(self.fresh, np.nan, values) if self.forward else values
