"""The recent loads, which show what is usual for a table, with the loads that are judged among them."""

from typing import NamedTuple

import numpy as np

from robustframe.checks.loads import Loads
from robustframe.checks.news import News
from robustframe.checks.timetable import Timetable
from robustframe.columns.source import Source
from robustframe.kernels.views import Bools, Ints

# Eight weeks of daily loads, or three cycles where that is more.
_LOADS, _CYCLES = 56, 3
# It takes this many loads to show what is usual. A table's first ones may have failed for want of that.
FEWEST_LOADS = 10


class Window(NamedTuple):
    """Its arrays have an entry for each of its loads, oldest first."""

    loads: Loads  # all of the table's
    first: int  # the position of its first load among those
    fresh: Bools
    doubted: Bools  # earlier loads that failed, and were neither mended nor accepted
    phases: Ints  # such as the day of the week; all 0 where the loads have no dates

    @classmethod
    def of(cls, loads: Loads, news: News, timetable: Timetable | None) -> "Window":
        """It reaches back past the doubted loads, so a fault that lasts does not become usual."""
        length = max(_LOADS, _CYCLES * (timetable.cycle if timetable else 1))
        doubted = (news.failed_at > 0) & ~news.fresh & ~news.changed
        doubted[:FEWEST_LOADS] = False
        trusted = np.flatnonzero(~news.fresh & ~doubted)[-length:]
        first = int(trusted[0]) if len(trusted) else max(loads.number - 1, 0)
        phases = np.zeros(loads.number, np.int64)
        if timetable is not None and loads.dates is not None:
            phases = timetable.phases(loads.dates.local)
        return cls(loads, first, news.fresh[first:], doubted[first:], phases[first:])

    @property
    def length(self) -> int:
        return len(self.fresh)

    @property
    def trusted(self) -> Bools:
        """The loads that show what is usual."""
        return ~self.fresh & ~self.doubted

    @property
    def sizes(self) -> Ints:
        return self.loads.sizes[self.first :]

    def places(self, source: Source) -> Ints:
        """For each row, the place of its load in the window. Any other row has the place past its end."""
        places = self.loads.positions(source) - self.first
        places[places < 0] = self.length
        return places
