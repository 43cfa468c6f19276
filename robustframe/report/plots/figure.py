"""A scene laid out as a figure: panels, titles, a legend, and then the labels."""

import io
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from robustframe.report.plots import groups, over_time, style
from robustframe.report.plots.abscissa import Abscissa, Meaning
from robustframe.report.plots.axes import tick_dates, tick_numbers
from robustframe.report.plots.kinds import DrawnGroup, Kind
from robustframe.report.plots.labels import place_labels
from robustframe.report.plots.points import DrawnPoints
from robustframe.report.plots.scenes import Scene
from robustframe.report.plots.text import plain
from robustframe.report.tallies import FlagTally
from robustframe.text import rounded

# The name of a scene's row. One without a name tells its value.
Namer = Callable[[int], str]


class _Layout(NamedTuple):
    across: int
    width: float  # of a panel, in inches
    height: float
    labels: int  # that a panel has room for


_GRIDS = {1: _Layout(1, 7.2, 4.4, 12), 2: _Layout(2, 4.9, 3.1, 6), 3: _Layout(3, 3.5, 2.6, 4)}
# Time needs width, so up to this many series stand one above the other.
_ONE_SERIES, _STACK, _MOST_STACKED = _Layout(1, 10.0, 3.8, 10), _Layout(1, 10.0, 2.1, 5), 6
_LEGEND_INCHES, _PAD_INCHES = 0.6, 0.09
# What the axes and titles take of a panel's width and height, and the height of a line of text.
_MARGIN_INCHES, _LINE_INCHES = 0.9, 0.18
_LETTERS_PER_INCH = 11
_POINTS = ("not flagged", "not checked", "flagged earlier", "flagged")


class Picture(Figure):
    """A Figure that a notebook shows even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def draw(scene: Scene, kind: Kind, name: Namer, heading: str = "") -> Figure:
    abscissa, response, views = kind.abscissa(scene), scene.audit.plan.terms.label, kind.views
    if abscissa.meaning is Meaning.TIME:
        scene, response = over_time.comparable(scene)
    count = len(scene.panels) * len(views)
    across, width, height, room = _layout(count, len(views), abscissa)
    down = math.ceil(count / across)
    engine = ConstrainedLayoutEngine(h_pad=_PAD_INCHES, w_pad=_PAD_INCHES)
    figure = Picture((width * across, height * down + _LEGEND_INCHES), 110, facecolor="white", layout=engine)
    FigureCanvasAgg(figure)

    shown = [DrawnGroup(scene, panel, abscissa) for panel in scene.panels]
    log_axes, labelled = [view.log_axes(shown) for view in views], []
    for j in range(count):
        at, side = divmod(j, len(views))
        panel, view = scene.panels[at], views[side]
        x_scale, y_scale = ("log" if is_log else "linear" for is_log in log_axes[side][at])
        axes = figure.add_subplot(down, across, j + 1, xscale=x_scale, yscale=y_scale)
        with np.errstate(all="ignore"):
            marks = view.draw(axes, shown[at])
        style.dress(axes)
        _tick(axes, abscissa, width, height)
        counts = _counts(panel.tally, only_new=scene.audit.plan.judged is not None)
        _entitle(axes, groups.title(scene.audit.options.by, panel.key), counts, width)
        if j + across >= count:
            axes.xaxis.label.set(**plain(abscissa.label, int(_LETTERS_PER_INCH * width)))
        if j % across < len(views):
            axes.yaxis.label.set(**plain(view.label.format(response), int(_LETTERS_PER_INCH * height)))
        texts = [_text(shown[at], marks, point, name) for point in marks.notable[:room]]
        labelled.append((axes, marks, texts))
    _explain(figure, heading)

    # Labels are placed for the panels' final size, so the layout is settled first and then left alone.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes, marks, texts in labelled:
        place_labels(axes, marks, texts)
    return figure


def _layout(count: int, views: int, abscissa: Abscissa) -> _Layout:
    if views == 1 and abscissa.meaning is Meaning.TIME:
        return _ONE_SERIES if count == 1 else _STACK if count <= _MOST_STACKED else _GRIDS[2]
    return _GRIDS[2 if views == 2 or count == 4 else min(count, 3)]


def _text(group: DrawnGroup, marks: DrawnPoints, point: int, name: Namer) -> str:
    """A point at the edge also tells its value, which the axis cannot."""
    text, value = name(group.panel.rows.start + point), rounded(group.columns["y"][point], 6)
    if text and marks.far_y[point]:
        return f"{text} ({value})"
    return (
        f"{text or value} (at {group.meaning.show(group.x[point])})" if marks.far_x[point] else text or value
    )


def _tick(axes: Axes, abscissa: Abscissa, width: float, height: float) -> None:
    tick_numbers(axes.yaxis, height - _MARGIN_INCHES / 2)
    if abscissa.meaning.is_date:
        tick_dates(axes.xaxis, width)
    else:
        tick_numbers(axes.xaxis, width - _MARGIN_INCHES, whole=abscissa.meaning is Meaning.ROW)


def _counts(tally: FlagTally, only_new: bool) -> str:
    """A check draws the history too, but counts `only_new` rows."""
    if only_new and not tally.rows:
        return "no new rows"
    if not tally.checked:
        return "no row could be checked"
    flagged = f"{tally.flagged:,} of {tally.checked:,}{' new' if only_new else ''} flagged"
    unchecked = tally.rows - tally.checked
    return f"{flagged}, {unchecked:,} not checked" if unchecked else flagged


def _entitle(axes: Axes, title: str, tally: str, width: float) -> None:
    heading = axes.set_title("", loc="left", fontsize=11, color=style.INK)
    room = int(_LETTERS_PER_INCH * (width - _MARGIN_INCHES))
    heading.set(**plain(title, room))
    axes.set_title(tally, loc="right", fontsize=9, color=style.MUTED)
    if len(title) + len(tally) > room:  # The title moves to a line of its own.
        heading.set_transform(
            heading.get_transform() + ScaledTranslation(0, _LINE_INCHES, axes.figure.dpi_scale_trans)
        )


def _explain(figure: Figure, heading: str) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    if entries:
        names = sorted(entries, key=lambda name: _POINTS.index(name) if name in _POINTS else -1)
        handles = [entries[name] for name in names]
        legend = figure.legend(handles, names, loc="outside lower center", ncols=len(names), **style.LEGEND)
        for handle in legend.findobj(lambda artist: isinstance(artist, Line2D)):
            handle.set(alpha=1, markersize=6)
    if heading:
        figure.suptitle(heading, x=0.01, ha="left", fontsize=12, fontweight="bold", color=style.INK)
