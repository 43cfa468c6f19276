"""When loads usually come, learned from the earlier ones. Times are seconds on the loads' own clock."""

import datetime
from typing import NamedTuple

import numpy as np

from robustframe.engine.series.grid import DAY, MONTH, WEEK, learn_grid
from robustframe.kernels.views import Floats, Ints

# Enough loads to have seen a year's holidays, or some weeks of hours.
_RECENT = 500
# A gap that nine in ten stay within is usual.
_USUAL = 0.9
# Clocks are moved in these months, before this hour.
_CLOCK_MONTHS, _CLOCK_HOUR = (3, 4, 9, 10, 11), 3


class NextLoad(NamedTuple):
    time: float  # that it should bear
    due: float  # by which it should be here


class Timetable:
    """Gaps are counted in the slots that are usually filled, so that a closed weekend is no gap."""

    def __init__(self, times: Floats) -> None:
        self.grid = learn_grid(times[-_RECENT:])
        slots = np.unique(self.grid.slots(times[-_RECENT:]))
        self.loads, span = len(slots), int(np.ptp(slots)) + 1
        cycles = self.grid.cycles if self.grid.step < WEEK else ()
        self.cycle = max((cycle for cycle in cycles if cycle <= span), default=1)
        self._working = _working_phases(slots, span, self.cycle)
        gaps = np.sort(np.maximum(np.diff(self._working_until(slots)), 1)) if len(slots) > 1 else np.ones(1)
        self.typical_gap = int(np.quantile(gaps, 0.5, method="lower"))
        self.usual_gap = int(np.quantile(gaps, _USUAL, method="lower"))
        self.repeated_gap = int(gaps[-2:][0])  # the longest that was seen twice

    def _working_until(self, slots: Ints) -> Ints:
        """The number of working slots up to and including each of these, from some fixed start."""
        cycles, phases = np.divmod(slots, self.cycle)
        return np.asarray(cycles * len(self._working) + self._working.searchsorted(phases, "right"))

    def phases(self, times: Floats) -> Ints:
        return self.grid.slots(times) % self.cycle

    def gaps(self, times: Floats) -> Ints:
        """From each time to the next, in working slots."""
        return np.diff(self._working_until(self.grid.slots(times)))

    def following(self, time: float) -> NextLoad:
        """The load that should follow one at `time`.

        It is due a slot later, since it may bear the start of its period, as yesterday's load does.
        """
        own = self.grid.slots(np.array([time]))
        cycles, place = divmod(int(self._working_until(own)[0]) + self.usual_gap - 1, len(self._working))
        slot = cycles * self.cycle + int(self._working[place])
        # The grid gives a month's first day, and a load may bear its last.
        into_slot = time - self._start(int(own[0])) if self.grid.step >= MONTH else 0.0
        return NextLoad(self._start(slot) + into_slot, self._start(slot + 1) + into_slot)

    def _start(self, slot: int) -> float:
        return to_seconds(self.grid.time(slot))

    def may_be_clock_change(self, time: float) -> bool:
        """Whether the hour that is missing after this time may be one that some clocks have skipped.

        Clocks move at night. On a clock that stays, such as UTC, business then opens an hour later.
        """
        date = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=time)
        if self.grid.step >= DAY or date.month not in _CLOCK_MONTHS:
            return False
        next_phase = (self.phases(np.array([time]))[0] + 1) % self.cycle
        return date.hour < _CLOCK_HOUR or next_phase not in self._working


def _working_phases(slots: Ints, span: int, cycle: int) -> Ints:
    """The phases of the cycle that had a load at least half as often as the most regular one."""
    whole_cycles, rest = divmod(span, cycle)
    occasions = whole_cycles + ((np.arange(cycle) - slots[0]) % cycle < rest)
    filled = np.bincount(slots % cycle, minlength=cycle) / occasions
    return np.flatnonzero(filled >= filled.max() / 2)


def to_seconds(time: datetime.datetime) -> float:
    return time.replace(tzinfo=datetime.UTC).timestamp()
