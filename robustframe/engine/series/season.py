"""The season of a series: how far each phase of a cycle lies from the level."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.rows import Groups
from robustframe.engine.runs import Runs
from robustframe.engine.series.cells import TimeCells
from robustframe.kernels.views import Bools, Floats, Ints


class Cycle(NamedTuple):
    slots: int = 1  # 1 is no season
    phases: int = 1  # the slots of a cycle that have values, such as five days of a week


def neighbours(runs: Runs, values: Floats, count: int, forward: bool) -> Floats:
    """The median of so many other values: the last ones before each, or the nearest on both sides."""
    return runs.running_median(values, *((count, 0) if forward else (count // 2, count // 2)))


class Season:
    """The values of series, sorted by their phase in a cycle and cleared of their level."""

    def __init__(self, cells: TimeCells, values: Floats, cycle: Cycle, slots: Ints | None = None) -> None:
        self.cells, self.values, self.cycle = cells, values, cycle
        self.slots = cells.slot if slots is None else slots

    @lazy
    def _phases(self) -> tuple[Ints, Runs]:
        phase = (self.slots % self.cycle.slots).astype(np.int32)
        order = Groups.from_codes(phase, self.cycle.slots).order
        return order, Runs.of(phase[order], self.cells.group[order])

    @lazy
    def _swings(self) -> Floats:
        # The window holds each phase once. One more value would make its median differ from phase to phase.
        others, series = self.cycle.phases - 1, self.cells.series
        swings = self.values - series.running_median(self.values, others - others // 2, others // 2, own=True)
        swings[self._dormant] = np.nan
        return swings

    @lazy
    def _dormant(self) -> Ints:
        """A cycle or more of zeros before a series begins or after it has ended. They have no season."""
        if self.cells.forward or self.values.all():
            return np.empty(0, np.int64)
        series, active = self.cells.series, np.abs(self.values) > 0.0
        earlier = series.count_before(active)
        ends = (~active & (earlier == count) for count in (0, series.spread(series.count(active))))
        first, last = (end & series.spread(series.count(end) >= self.cycle.phases) for end in ends)
        return np.flatnonzero(first | last)

    def among_cycles(self, values: Floats, count: int) -> Floats:
        """The median of some values at the same phase of the nearest other cycles."""
        (order, runs), medians = self._phases, np.empty(len(values))
        medians[order] = neighbours(runs, values[order], count, self.cells.forward)
        return medians

    def effects(self, cycles: int) -> Floats:
        """How far the same phase of the nearest cycles lay from the level; 0 where there is none."""
        if self.cycle.slots == 1:
            return np.zeros(len(self.values))
        effects = self.among_cycles(self._swings, cycles)
        effects[np.isnan(effects)] = effects[self._dormant] = 0.0
        return effects

    def count_at_phase(self, marks: Bools) -> Ints:
        """For each cell, the marked ones at its phase of its series."""
        (order, runs), counts = self._phases, np.empty(len(marks), np.int64)
        counts[order] = runs.spread(runs.count(marks[order]))
        return counts

    def seen_under(self, count: int) -> Ints:
        """The cells whose phase has fewer than so many other values to go by."""
        if self.cycle.slots == 1:
            return np.empty(0, np.int64)
        order, runs = self._phases
        present = ~np.isnan(self.values)[order]
        if self.cells.forward:
            return order[runs.count_before(present) < count]
        others: Ints = runs.spread(runs.count(present)) - present
        return order[others < count]
