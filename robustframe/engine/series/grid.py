"""The regular slots in which a table's times lie. Times are seconds since 1970 on the local clock."""

import datetime
import math
from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Bools, Floats, Ints

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
MONTH = 2_629_746  # on average

_STEPS = (
    *(minutes * MINUTE for minutes in (5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 4, 6, 8, 12)),
    *(DAY, WEEK, MONTH, 3 * MONTH, 12 * MONTH),
)

# Gaps within this share of each other are one step: months differ so much, and jobs start late.
_JITTER = 0.12

# The times of single rows are gathered into days if they span this long, and else into hours.
_SPAN_FOR_DAYS = 4 * WEEK

# A time is a stray if it lies beyond the middle half of the times by so many of its widths, and by this long.
_STRAY_WIDTHS, _STRAY_GAP = 10, 5 * 12 * MONTH

# The cycles tried for values that have an order but no times: shifts, weeks, months, hours, weeks of a year.
_COUNTED_CYCLES = (2, 3, 4, 5, 6, 7, 12, 24, 52)

EPOCH = datetime.datetime(1970, 1, 1)
_TIMES = tuple((time - EPOCH).total_seconds() for time in (datetime.datetime.min, datetime.datetime.max))


class Grid(NamedTuple):
    """Slot s holds the times from start + s·step up to the next slot's. Months are the calendar's."""

    step: int = DAY  # in seconds; 1 for values that are merely numbered
    start: float = 0.0
    label: float = 0.0  # how far into its slot a time usually lies
    earliest: float = -math.inf  # Times beyond these two are strays, such as 2202 typed for 2022.
    latest: float = math.inf

    def holds(self, times: Floats) -> Bools:
        """Whether each time is neither null nor a stray."""
        return (times > self.earliest) & (times < self.latest)

    @property
    def cycles(self) -> tuple[int, ...]:
        """The numbers of slots after which values may repeat."""
        if self.step == 1:
            return _COUNTED_CYCLES
        year = 52 * WEEK if self.step == WEEK else 12 * MONTH
        periods = (DAY, WEEK) if self.step < WEEK else (year,)
        return tuple(period // self.step for period in periods if period > self.step)

    def slots(self, times: Floats) -> Ints:
        if self.step < MONTH:
            return np.floor((times - self.start) / self.step).astype(np.int64)
        months = times.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        return months // (self.step // MONTH)

    def time(self, slot: int) -> datetime.datetime:
        """The time that stands for a slot. For months and longer steps it is their first day."""
        if self.step < MONTH:
            seconds = self.start + self.label + slot * self.step
        else:
            month = np.datetime64(slot * (self.step // MONTH), "M")
            seconds = float(month.astype("datetime64[s]").astype(np.int64))
        return time_at(seconds)


def time_at(seconds: float) -> datetime.datetime:
    """Or the nearest time that Python can hold."""
    return EPOCH + datetime.timedelta(seconds=min(max(round(seconds), _TIMES[0]), _TIMES[1] - 1))


def learn_bounded_grid(times: Floats) -> Grid:
    """A grid that leaves out strays. Gaps are skipped, so their values would pass for the next in line."""
    times = np.unique(times[np.isfinite(times)])
    if not len(times):
        return Grid()
    first, last = np.quantile(times, [0.25, 0.75], method="nearest").tolist()
    reach = max(_STRAY_WIDTHS * (last - first), _STRAY_GAP)
    earliest, latest = first - reach, last + reach
    grid = learn_grid(times[(times > earliest) & (times < latest)])
    return grid._replace(earliest=earliest, latest=latest)


def learn_grid(times: Floats) -> Grid:
    """The step is the usual gap between distinct times, and slots are centred on where the times lie."""
    times = np.unique(times[np.isfinite(times)])
    if len(times) < 2:
        return Grid()
    gaps = np.diff(times)
    gap = float(np.quantile(gaps, 0.5, method="lower"))
    regular = np.mean(np.abs(gaps - gap) <= _JITTER * gap) >= 0.5
    if gap < (1 - _JITTER) * _STEPS[0] or (gap < (1 - _JITTER) * DAY and not regular):
        return Grid(DAY if times[-1] - times[0] >= _SPAN_FOR_DAYS else HOUR)
    step = max(step for step in _STEPS if (1 - _JITTER) * step <= gap)
    if step >= MONTH:
        return Grid(step)
    # Times within a step lie on a circle. The one nearest to their circular mean is the slots' middle.
    angles = times % step * (2 * np.pi / step)
    mean = np.arctan2(np.sin(angles).sum(), np.cos(angles).sum()) * step / (2 * np.pi)
    usual = times[np.argmin(np.abs((times - mean + step / 2) % step - step / 2))] % step
    return Grid(step, float(usual - step / 2), step / 2)
