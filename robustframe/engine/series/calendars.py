"""What the calendar does to a season: the days of the month, and the change of the clocks."""

import datetime
import zoneinfo
from collections.abc import Callable

import numpy as np

from robustframe.engine.series.grid import DAY, HOUR, Grid
from robustframe.kernels.views import Ints

# Nearly all clocks that change do so with one of these.
_ZONES = ("America/New_York", "Europe/London", "Australia/Sydney")

# Changes are looked for within so many days of a table's middle, where that lies between these years.
_DAYS_SEARCHED, _YEARS = 2_000, (1900, 9000)

# The days of a month are numbered from 0 to 31. Among working days, all others share the last number.
DAY_NUMBERS = 32
_NOT_A_WORKDAY = DAY_NUMBERS - 1


def _first(days: np.ndarray, months_ahead: int) -> np.ndarray:
    return np.asarray(days.astype("datetime64[M]") + np.timedelta64(months_ahead, "M"), "datetime64[D]")


def _workdays(days: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.where(np.is_busday(days), np.busday_count(start, stop), _NOT_A_WORKDAY)


# Ways to number a day within its month. Rents come on the first, and books close on the last.
MONTH_DAYS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "day": lambda days: days - _first(days, 0),
    "days left": lambda days: _first(days, 1) - days,
    "workday": lambda days: _workdays(days, _first(days, 0), days),
    "workdays left": lambda days: _workdays(days, days, _first(days, 1)),
}


def month_days(grid: Grid, slots: Ints, numbering: str) -> Ints:
    """The calendar is slow, so each day is looked up once."""
    first = slots.min()
    days = np.arange(first, slots.max() + 1) + int((grid.start + grid.label) // DAY)
    return np.asarray(MONTH_DAYS[numbering](days.astype("datetime64[D]")).astype(np.int64)[slots - first])


def clock_changes(grid: Grid, slots: Ints) -> list[Ints]:
    """For each zone whose clocks change among these slots, taken for UTC: the slots at which they do.

    The first of them begins summer time, and may lie before all others.
    """
    middle = int(slots[len(slots) // 2])
    if not 1 < grid.step <= HOUR or not _YEARS[0] < grid.time(middle).year < _YEARS[1]:
        return []
    per_day = DAY // grid.step
    reach = _DAYS_SEARCHED * per_day
    days = range(max(int(slots[0]), middle - reach), min(int(slots[-1]), middle + reach) + 1, per_day)
    changes = []
    for zone in map(zoneinfo.ZoneInfo, _ZONES):

        def summer(slot: int, zone: zoneinfo.ZoneInfo = zone) -> bool:
            return bool(grid.time(slot).replace(tzinfo=datetime.UTC).astimezone(zone).dst())

        found = [
            next(slot for slot in range(day, day + per_day + 1) if summer(slot) != summer(day))
            for day in days
            if summer(day) != summer(day + per_day)
        ]
        if found:
            earlier = [slots[0] - reach] if summer(days[0]) else []
            changes.append(np.array(earlier + found))
    return changes


def on_summer_time(grid: Grid, slots: Ints, changes: Ints) -> Ints:
    """The slots as clocks show them that go forward and back at these `changes`."""
    return slots + changes.searchsorted(slots, "right") % 2 * (HOUR // grid.step)
