"""The kinds of picture. Each draws one group on its axes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from robustframe.kernels.views import Floats, Ints
from robustframe.report.plots import over_time, style
from robustframe.report.plots.abscissa import Abscissa, Meaning, by_fitted, by_predictor, by_row
from robustframe.report.plots.axes import limits, log_panels
from robustframe.report.plots.points import DrawnPoints, scatter
from robustframe.report.plots.scenes import FLAGGED, FLAGGED_EARLIER, SOUND, Panel, Scene

_METHOD_NAMES = {"mm": "MM fit", "s": "S fit", "fuzzy": "minimax fit", "ols": "least squares"}
# A curve through so many rows looks smooth.
_CURVE_POINTS = 200
_BAND_BINS, _BIN_ROWS = 24, 8
# Flagged rows are often the outermost, and need room above and below for their labels.
_LABEL_ROOM = 0.1
# So many of the largest distances are named, flagged or not.
_TALLEST = 3


class DrawnGroup:
    """The part of a scene that one panel shows."""

    def __init__(self, scene: Scene, panel: Panel, abscissa: Abscissa) -> None:
        self.scene, self.panel, self.options = scene, panel, scene.audit.options
        self.x, self.meaning = abscissa.values[panel.rows], abscissa.meaning
        self.columns = {name: values[panel.rows] for name, values in scene.columns.items()}
        self.flagged = self.columns["outlier"] > SOUND

    @property
    def suspects(self) -> Ints:
        """The flagged rows that count, strongest evidence first."""
        flagged = np.flatnonzero(self.columns["outlier"] == FLAGGED)
        gaps = np.abs(self.columns["y"][flagged] - self.columns["fitted"][flagged])
        return flagged[np.lexsort((-gaps, self.columns["p_value"][flagged]))]


class View(NamedTuple):
    """One pair of axes."""

    label: str  # of the vertical axis, with {} for the name of y
    draw: Callable[[Axes, DrawnGroup], DrawnPoints]
    may_be_log: str = ""  # "x", "y" or both

    def log_axes(self, groups: Sequence[DrawnGroup]) -> list[tuple[bool, bool]]:
        """For each panel, whether its horizontal and its vertical axis are logarithmic."""
        is_amount, nothing = groups[0].meaning in (Meaning.NUMBER, Meaning.FITTED), np.empty(0)
        x = [each.x[~each.flagged] if is_amount and "x" in self.may_be_log else nothing for each in groups]
        y = [each.columns["y"][~each.flagged] if "y" in self.may_be_log else nothing for each in groups]
        return list(zip(log_panels(x, any(log_panels(y))), log_panels(y, any(log_panels(x))), strict=True))


class Kind(NamedTuple):
    views: Sequence[View]
    abscissa: Callable[[Scene], Abscissa]
    groups: int  # how many of the worst it shows
    columns: Sequence[str] = ()  # the result columns that only it needs


def _fit(axes: Axes, group: DrawnGroup) -> DrawnPoints:
    marks, along = _around_line(axes, group, np.zeros(len(group.x)))
    rival = group.columns.get("least_squares")
    if rival is not None and group.meaning is not Meaning.FITTED:
        axes.plot(*_curve(axes, group, along, rival[along]), label="least squares", **style.RIVAL)
    return marks


def _residuals(axes: Axes, group: DrawnGroup) -> DrawnPoints:
    return _around_line(axes, group, group.columns["fitted"])[0]


def _around_line(axes: Axes, group: DrawnGroup, origin: Floats) -> tuple[DrawnPoints, Ints]:
    """Points, line and band, measured from `origin`; and the rows through which the line is drawn."""
    columns, is_series = group.columns, group.meaning is Meaning.TIME
    y, line = columns["y"] - origin, columns["fitted"] - origin
    left, right = axes.set_xlim(limits(axes.xaxis, group.x, group.flagged & (not is_series)))
    rows = np.flatnonzero(np.isfinite(line) & (group.x >= left) & (group.x <= right))
    rows = rows[group.x[rows].argsort()]
    along = _one_for_each_time(group, rows) if is_series else _spaced(group.x, rows)
    edges = [line[along] + offset for offset in _band(group, rows, along)]
    current = np.where(columns["outlier"] == FLAGGED_EARLIER, np.nan, y)
    axes.set_ylim(limits(axes.yaxis, current, group.flagged, np.r_[line[along], *edges], _LABEL_ROOM))

    if len(along):
        name, look = (
            ("expected", style.SERIES) if is_series else (_METHOD_NAMES[group.options.method], style.LINE)
        )
        axes.plot(*_curve(axes, group, along, line[along]), label=name, **look)
    if edges:
        (x, lower), (_, upper) = (_curve(axes, group, along, edge) for edge in edges)
        share = f"{100 * (1 - group.options.alpha):.6g}% of sound rows"
        axes.fill_between(
            x, lower, upper, label="envelopes" if "envelope" in columns else share, **style.BAND
        )
        if "envelope" in columns:
            axes.plot(x, np.c_[lower, upper], **style.ENVELOPE)
    if is_series:
        over_time.mark_findings(axes, group.scene, group.panel)
    return scatter(axes, group.x, y, columns["outlier"], group.suspects), along


def _one_for_each_time(group: DrawnGroup, rows: Ints) -> Ints:
    """Of the rows at each time, the one whose range has the middle width."""
    slots = over_time.slots(group.scene)[group.panel.rows][rows]
    order = np.lexsort(((group.columns["upper"] - group.columns["lower"])[rows], slots))
    _, starts, counts = np.unique(slots[order], return_index=True, return_counts=True)
    return np.asarray(rows[order[starts + counts // 2]])


def _spaced(x: Floats, rows: Ints) -> Ints:
    """Some of the sorted rows: at even steps of x where it is sparse, and of rank where it is dense."""
    if len(rows) <= _CURVE_POINTS:
        return rows
    by_value = x[rows].searchsorted(np.linspace(x[rows[0]], x[rows[-1]], _CURVE_POINTS))
    return rows[np.union1d(by_value, np.linspace(0, len(rows) - 1, _CURVE_POINTS).astype(np.int64))]


def _curve(axes: Axes, group: DrawnGroup, along: Ints, y: Floats) -> tuple[Floats, Floats]:
    """The points of a line through the rows `along`. Where x is constant, it runs across the panel."""
    x = group.x[along]
    if len(x) and x[0] == x[-1]:
        return np.array(axes.get_xlim()), y[[0, -1]]
    return over_time.broken_at_gaps(x, y) if group.meaning is Meaning.TIME else (x, y)


def _band(group: DrawnGroup, rows: Ints, along: Ints) -> list[Floats]:
    """How far the band, if there is one, reaches below and above the line at the rows `along`."""
    columns = group.columns
    if "envelope" in columns:
        offsets = [-columns["envelope"], columns["envelope"]]
    else:
        offsets = [columns[name] - columns["fitted"] for name in ("lower", "upper")]
    if group.meaning is Meaning.TIME:
        return [offset[along] for offset in offsets] if len(along) else []
    # With weights each row has a range of its own, and no one band would be true.
    if group.options.weights is not None:
        return []
    rows = rows[np.isfinite(offsets[0][rows] + offsets[1][rows])]
    if not len(rows):
        return []
    if group.meaning is not Meaning.FITTED:
        return [np.interp(group.x[along], group.x[rows], offset[rows]) for offset in offsets]
    return [_typical(group.x, offset, rows, along) for offset in offsets]


def _typical(x: Floats, offset: Floats, rows: Ints, along: Ints) -> Floats:
    """A running median, since rows of one fitted value differ in their predictors and so in their ranges."""
    ends = 1 + (len(rows) >= _BIN_ROWS) * 2
    bins = [
        rows[:ends],
        *np.array_split(rows, int(np.clip(len(rows) // _BIN_ROWS, 1, _BAND_BINS))),
        rows[-ends:],
    ]
    centres, medians = ([np.median(values[members]) for members in bins] for values in (x, offset))
    centres[0], centres[-1] = x[rows[0]], x[rows[-1]]
    return np.asarray(np.interp(x[along], centres, medians))


def _distances(name: str) -> Callable[[Axes, DrawnGroup], DrawnPoints]:
    def draw(axes: Axes, group: DrawnGroup) -> DrawnPoints:
        distance, outlier = group.columns[name], group.columns["outlier"]
        top = np.max(distance, where=np.isfinite(distance), initial=0.0) or 1.0
        axes.set(
            xlim=limits(axes.xaxis, group.x, np.zeros(len(distance), bool)), ylim=(-0.04 * top, 1.1 * top)
        )
        tallest = np.argsort(-distance)[:_CURVE_POINTS]
        colours = np.where(outlier[tallest] == FLAGGED, style.VERMILION, style.SLATE).tolist()
        axes.vlines(group.x[tallest], 0, distance[tallest], colors=colours, linewidth=0.9, alpha=0.55)
        notable = np.union1d(group.suspects, tallest[:_TALLEST][distance[tallest[:_TALLEST]] > 0.2 * top])
        return scatter(
            axes, group.x, distance, outlier, notable[np.argsort(-distance[notable], kind="stable")]
        )

    return draw


KINDS = {
    "fit": Kind([View("{}", _fit, "xy")], by_predictor, 9),
    "cooks": Kind(
        [
            View("fuzzy Cook's distance", _distances("fuzzy_cooks_d")),
            View("Cook's distance", _distances("cooks_d")),
        ],
        by_row,
        4,
        ("fuzzy_cooks_d", "cooks_d"),
    ),
    "residuals": Kind([View("residual of {}", _residuals, "x")], by_fitted, 9),
}
