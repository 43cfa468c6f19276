"""A scene laid out as a figure: panels, titles, a legend, and then the labels."""

import io
import math

import numpy as np
from matplotlib import dates, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from robustframe.kernels.views import Floats
from robustframe.report.plots import style
from robustframe.report.plots.abscissa import Abscissa, Meaning
from robustframe.report.plots.kinds import Group, Kind
from robustframe.report.plots.labels import place_labels
from robustframe.report.plots.points import Marks
from robustframe.report.plots.scenes import Scene
from robustframe.report.plots.text import plain, show

# By the number of columns: a panel's width and height in inches, and the labels that it has room for.
_PANELS = {1: (7.2, 4.4, 12), 2: (4.9, 3.1, 6), 3: (3.5, 2.6, 4)}
_LEGEND_INCHES, _PAD_INCHES = 0.6, 0.09
# What the vertical axis takes of a panel's width, and the height of a line of text.
_MARGIN_INCHES, _LINE_INCHES = 0.9, 0.18
_LETTERS_PER_INCH = 11
# The days since 1970 that Python's dates can hold.
_FIRST_DAY, _LAST_DAY = -719_162.0, 2_932_896.0


class Picture(Figure):
    """A Figure that a notebook shows even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def draw(scene: Scene, kind: Kind) -> Figure:
    count = len(scene.panels) * len(kind.views)
    across = 2 if len(kind.views) == 2 or count == 4 else min(count, 3)
    down, (width, height, room) = math.ceil(count / across), _PANELS[across]
    size = (width * across, height * down + _LEGEND_INCHES)
    figure = Picture(
        size, dpi=110, facecolor="white", layout=ConstrainedLayoutEngine(h_pad=_PAD_INCHES, w_pad=_PAD_INCHES)
    )
    FigureCanvasAgg(figure)

    abscissa, labelled = kind.abscissa(scene), []
    for j in range(count):
        panel, view = scene.panels[j // len(kind.views)], kind.views[j % len(kind.views)]
        columns = {name: values[panel.rows] for name, values in scene.columns.items()}
        axes = figure.add_subplot(down, across, j + 1)
        style.dress(axes)
        with np.errstate(all="ignore"):
            marks = view.draw(
                axes, Group(abscissa.values[panel.rows], abscissa.meaning, columns, scene.options)
            )
        _mark_axis(axes, abscissa, width)
        _entitle(axes, panel.title, columns["outlier"], width)
        if j + across >= count:
            axes.xaxis.label.set(**plain(abscissa.label, int(_LETTERS_PER_INCH * width)))
        if j % across < len(kind.views):
            axes.yaxis.label.set(
                **plain(view.label.format(scene.terms.label), int(_LETTERS_PER_INCH * height))
            )
        labelled.append((axes, marks, _texts(scene, abscissa, panel.rows, marks, room)))
    _explain(figure, scene)

    # Labels are placed for the panels' final size, so the layout is settled first and then left alone.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes, marks, texts in labelled:
        place_labels(axes, marks, texts)
    return figure


def _texts(scene: Scene, abscissa: Abscissa, rows: slice, marks: Marks, room: int) -> list[str]:
    """A point at the edge also tells its value, which the axis cannot."""
    texts = []
    for row in marks.notable[:room]:
        text, value = scene.name(int(scene.positions[rows][row])), show(float(scene.columns["y"][rows][row]))
        if marks.far_y[row] and text != value:
            text += f" ({value})"
        elif marks.far_x[row]:
            text += f" (at {abscissa.show(float(abscissa.values[rows][row]))})"
        texts.append(text)
    return texts


def _mark_axis(axes: Axes, abscissa: Abscissa, width: float) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        # Below these are years, which take no comma; above them matplotlib's powers of ten are shorter.
        if 1e4 <= max(-low, high) < 1e7 and high - low > 20:
            axis.set_major_formatter(lambda value, _: f"{value:,.0f}".replace("-", "−"))
    if abscissa.meaning is Meaning.ROW:
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    elif abscissa.meaning is Meaning.DATE:
        axes.set_xlim(*np.clip(axes.get_xlim(), _FIRST_DAY, _LAST_DAY))
        locator = dates.AutoDateLocator("UTC", minticks=3, maxticks=max(int(1.3 * width), 7))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]


def _entitle(axes: Axes, title: str, outlier: Floats, width: float) -> None:
    flagged, unchecked = np.count_nonzero(outlier == 1), np.count_nonzero(np.isnan(outlier))
    tally = f"{flagged:,} of {len(outlier) - unchecked:,} flagged"
    if unchecked == len(outlier):
        tally = "no row could be checked"
    elif unchecked:
        tally += f", {unchecked:,} not checked"
    heading = axes.set_title("", loc="left", fontsize=11, color=style.INK)
    room = int(_LETTERS_PER_INCH * (width - _MARGIN_INCHES))
    heading.set(**plain(title, room))
    axes.set_title(tally, loc="right", fontsize=9, color=style.MUTED)
    if len(title) + len(tally) > room:  # The title moves to a line of its own.
        heading.set_transform(
            heading.get_transform() + ScaledTranslation(0, _LINE_INCHES, axes.figure.dpi_scale_trans)
        )


def _explain(figure: Figure, scene: Scene) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    if entries:
        names = sorted(entries, key=lambda name: name in ("not flagged", "not checked", "flagged"))
        handles = [entries[name] for name in names]
        legend = figure.legend(handles, names, loc="outside lower center", ncols=len(names), **style.LEGEND)
        for handle in legend.findobj(lambda artist: isinstance(artist, Line2D)):
            handle.set(alpha=1, markersize=6)
    if scene.omitted:
        heading = f"The worst {len(scene.panels)} of {len(scene.panels) + scene.omitted:,} groups"
        figure.suptitle(heading, x=0.01, ha="left", fontsize=12, fontweight="bold", color=style.INK)
