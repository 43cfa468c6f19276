"""What only a picture over time has: values that can be compared across rows, events and changes."""

import dataclasses
import datetime
import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from robustframe.columns.times import read_times
from robustframe.engine.series.findings import describe_factor
from robustframe.engine.series.grid import EPOCH
from robustframe.kernels.views import Floats, Ints
from robustframe.report.plots import style
from robustframe.report.plots.scenes import Panel, Scene

_DAY = datetime.timedelta(days=1)
# With more rows than this at each time, a line through their expected values would only trace their x.
_ROWS_PER_TIME = 1.5
# The rows of a time share a rate, such as a price, if few of their expected values are this far off it.
_ONE_RATE, _OFF_RATE = 0.01, 0.25
# The factor of a change takes this share of a panel's width.
_FACTOR_WIDTH = 0.06
# A line stops at a gap of this many usual ones, if that is also this share of its length.
_LONG_GAP, _VISIBLE_GAP = 10, 0.02


def days(scene: Scene) -> Floats:
    """The time of each row, in days since 1970."""
    time = scene.audit.options.time
    return read_times(scene.source.column(time), time) / _DAY.total_seconds()


def slots(scene: Scene) -> Ints:
    """The step of the model's grid in which each row lies."""
    timing = scene.audit.plan.learned.time
    assert timing is not None
    return timing.grid.slots(np.nan_to_num(days(scene)) * _DAY.total_seconds())


def comparable(scene: Scene) -> tuple[Scene, str]:
    """A scene in which the rows of one time have one expected value, and the label of its vertical axis."""
    terms, fitted = scene.audit.plan.terms, scene.columns["fitted"]
    codes = scene.source.grouping(scene.audit.options.by).codes
    _, first, cell = np.unique(
        slots(scene) * len(scene.panels) + codes, return_index=True, return_inverse=True
    )
    if not terms.x_columns or len(cell) <= _ROWS_PER_TIME * len(first):
        return scene, terms.label
    predictors = terms.predictors(scene.source)
    origin, unit, name = fitted, np.ones_like(fitted), f"{terms.label} − expected"
    if not (fitted <= 0).any():
        origin, unit, name = np.zeros_like(fitted), fitted, f"{terms.label} ÷ expected"
        if len(predictors) == 1 and predictors[0].dummies is None and not (predictors[0].values <= 0).any():
            rates = fitted / predictors[0].values
            if np.mean(np.abs(rates / rates[first][cell] - 1) > _ONE_RATE) < _OFF_RATE:
                unit, name = predictors[0].values, f"{terms.label} per {terms.names[-1]}"
    scaled = {each: (scene.columns[each] - origin) / unit for each in ("y", "fitted", "lower", "upper")}
    return dataclasses.replace(scene, columns=scene.columns | scaled), name


def broken_at_gaps(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A line with a NaN in each long gap, across which it would show values that nobody expected."""
    if len(x) < 2:
        return x, y
    gaps = np.diff(x)
    ends = 1 + np.flatnonzero(gaps > max(_LONG_GAP * np.median(gaps), _VISIBLE_GAP * gaps.sum()))
    return np.insert(x, ends, x[ends]), np.insert(y, ends, np.nan)


def mark_findings(axes: Axes, scene: Scene, panel: Panel) -> None:
    """A stripe for each event, and a line at the start of each change that still holds for this group."""
    left, right = axes.get_xlim()
    place = axes.get_xaxis_transform()
    if events := [day for event in scene.audit.events if left <= (day := _day(event.time)) <= right]:
        width = np.interp(len(events), [5, 50], [3.5, 1.0])  # Many stripes would hide the series.
        axes.vlines(events, 0, 1, transform=place, label="event", linewidth=width, **style.EVENT)
    changes = [(day, factor) for day, factor in _changes(scene, panel) if left <= day <= right]
    if changes:
        axes.vlines(
            [day for day, _ in changes], 0, 1, transform=place, label="lasting change", **style.CHANGE
        )
    previous = -math.inf
    for day, factor in changes:
        if factor < math.inf and day - previous > _FACTOR_WIDTH * (right - left):
            axes.text(day, 0.99, describe_factor(factor) + " ", transform=place, **style.CHANGE_TEXT)
        previous = day


def _changes(scene: Scene, panel: Panel) -> Iterator[tuple[float, float]]:
    for change in scene.audit.changes:
        if change.until is None and change.group in (None, panel.key):
            yield _day(change.since), change.factor


def _day(time: datetime.datetime) -> float:
    return (time - EPOCH) / _DAY
