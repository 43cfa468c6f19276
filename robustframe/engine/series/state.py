"""What the model of time learns once for a table."""

import datetime
from typing import NamedTuple

from robustframe.engine.series.baseline import Windows
from robustframe.engine.series.crowd import Crowd
from robustframe.engine.series.events import Event
from robustframe.engine.series.grid import Grid
from robustframe.engine.series.sensitivity import Typical
from robustframe.engine.series.spread import MissShape


class Timing(NamedTuple):
    grid: Grid
    # Whether rows are judged by regression once time is taken out of them, and not as series of their own.
    regressed: bool = False
    additive: bool = False  # whether time adds to such a regression, and does not multiply it
    step: float = 0.0  # the least amount by which the values of most series differ, such as a cent
    has_small_counts: bool = False  # whether some series moves between zero and a few steps
    windows: Windows = Windows()
    shape: MissShape = MissShape()
    typical: Typical | None = None
    crowd: Crowd = Crowd()
    events: tuple[Event, ...] = ()
    stray: datetime.datetime | None = (
        None  # a time of the sample that lies too far from the others to be checked
    )
