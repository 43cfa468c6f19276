"""Pictures of an audit. Importing this package imports matplotlib, but never pyplot.

`scenes` reads what is shown into arrays; `figure` lays it out; `kinds` draws each panel.
"""

import numbers
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from robustframe.hosts.table import ROW
from robustframe.pipeline.audit import Audit
from robustframe.report.plots import groups, over_time
from robustframe.report.plots.figure import draw
from robustframe.report.plots.kinds import KINDS, Kind
from robustframe.report.plots.scenes import DRAWN_COLUMNS, Scene, scene_of, with_least_squares
from robustframe.report.tallies import FlagTallies, tally
from robustframe.text import labels

__all__ = ["DRAWN_COLUMNS", "KINDS", "plot_audit", "plot_groups"]

# A larger group is drawn as its flagged rows and a sample: in a picture that was asked for, and on a page.
_MOST_POINTS, _MOST_POINTS_ON_PAGE = 1_000_000, 20_000
# Panels over time are wide, and so stand one above the other.
_SERIES = 4


def plot_audit(audit: Audit, kind: Kind, label: Hashable | None, group: Any) -> Figure:
    """The picture of `rf.plot`."""
    options, tallies, heading = audit.options, tally(audit, audit.options.by), ""
    if group is not None:
        chosen = groups.named(tallies.keys, options.by, group)
    else:
        chosen = tallies.worst_first[: kind.groups if options.time is None else _SERIES]
        if len(chosen) < len(tallies.flagged):
            heading = f"The worst {len(chosen)} of {len(tallies.flagged):,} groups"
    naming = [name for name in (label, options.time) if name is not None][:1]
    scene = with_least_squares(scene_of(audit, tallies.take(chosen), naming, _MOST_POINTS))
    return draw(scene, kind, partial(_name, scene, naming), heading)


def _name(scene: Scene, naming: Sequence[Hashable], row: int) -> str:
    """Without a label, a frame in memory names a row by its index or position."""
    table = scene.audit.table
    if naming == [scene.audit.options.time]:
        return over_time.time_label(scene, row)
    if naming or table.whole is None:
        return labels(scene.cells(naming, row))
    [position], index = scene.cells([ROW], row), table.index
    entry = position if index is None else index[position]
    if isinstance(entry, numbers.Integral):
        return f"row {entry}"
    return labels(entry if isinstance(entry, tuple) else [entry])


def plot_groups(audit: Audit, shown: FlagTallies, naming: Sequence[Hashable]) -> Figure:
    """The picture of a report, in which the columns `naming` name the flagged points."""
    scene = scene_of(audit, shown, naming, _MOST_POINTS_ON_PAGE)

    def name(row: int) -> str:
        if naming == [audit.options.time]:
            return over_time.time_label(scene, row)
        return groups.title(naming, scene.cells(naming, row))

    return draw(scene, KINDS["fit"], name)
