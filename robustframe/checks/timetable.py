"""When loads usually come, learned from the earlier ones. Times are seconds on the loads' own clock."""

import datetime

import numpy as np

from robustframe.engine.series.grid import DAY, WEEK, learn_grid
from robustframe.kernels.views import Floats, Ints

# Enough loads to have seen a year's holidays, or some weeks of hours.
_RECENT = 500
# A gap that nine in ten stay within is usual.
_USUAL = 0.9
# Clocks are moved in these months, before this hour.
_CLOCK_MONTHS, _CLOCK_HOUR = (3, 4, 9, 10, 11), 3


class Timetable:
    """Gaps are counted in the slots that are usually filled, so that a closed weekend is no gap."""

    def __init__(self, times: Floats) -> None:
        self.grid = learn_grid(times[-_RECENT:])
        slots = np.unique(self.grid.slots(times[-_RECENT:]))
        self.loads, span = len(slots), int(np.ptp(slots)) + 1
        cycles = self.grid.cycles if self.grid.step < WEEK else ()
        self.cycle = max((cycle for cycle in cycles if cycle <= span), default=1)
        chances = span // self.cycle + ((np.arange(self.cycle) - slots[0]) % self.cycle < span % self.cycle)
        filled = np.bincount(slots % self.cycle, minlength=self.cycle) / chances
        self._working = np.flatnonzero(filled >= filled.max() / 2)
        gaps = np.sort(np.maximum(np.diff(self._working_until(slots)), 1)) if len(slots) > 1 else np.ones(1)
        self.typical_gap = int(np.quantile(gaps, 0.5, method="lower"))
        self.usual_gap = int(np.quantile(gaps, _USUAL, method="lower"))
        self.repeated_gap = int(gaps[-2:][0])  # the longest that was seen twice

    def _working_until(self, slots: Ints) -> Ints:
        """The number of working slots up to and including each of these, from some fixed start."""
        cycles, phases = np.divmod(slots, self.cycle)
        return cycles * len(self._working) + self._working.searchsorted(phases, "right")

    def phases(self, times: Floats) -> Ints:
        return self.grid.slots(times) % self.cycle

    def gaps(self, times: Floats) -> Ints:
        """From each time to the next, in working slots."""
        return np.diff(self._working_until(self.grid.slots(times)))

    def following(self, time: float) -> tuple[float, float]:
        """The time of the load that should follow one at `time`, and the time by which it should be here.

        A load may bear the start of its period, as yesterday's does when it comes this morning.
        """
        count = int(self._working_until(self.grid.slots(np.array([time])))[0]) + self.usual_gap - 1
        cycles, place = divmod(count, len(self._working))
        slot = cycles * self.cycle + int(self._working[place])
        return to_seconds(self.grid.time(slot)), to_seconds(self.grid.time(slot + 1))

    def may_be_clock_change(self, time: float) -> bool:
        """Whether the hour that is missing after this time may be one that some country's clocks have skipped.

        Clocks move at night. On a clock that stays, such as UTC, business then opens an hour later.
        """
        date = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=time)
        closes = (self.phases(np.array([time]))[0] + 1) % self.cycle not in self._working
        return (
            self.grid.step < DAY and date.month in _CLOCK_MONTHS and bool(date.hour < _CLOCK_HOUR or closes)
        )


def to_seconds(time: datetime.datetime) -> float:
    return time.replace(tzinfo=datetime.UTC).timestamp()
