"""Taking time out of a table with predictors, or with many rows at a time, so that regression can judge it.

Each row's ratio to a first, timeless fit gives the series. Where a group's ratios hold steady, its values
are left as they are, and it is audited exactly as it would be without time.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from robustframe.engine import sample
from robustframe.engine.auditing import Results
from robustframe.engine.batch import Batch
from robustframe.engine.batching import map_batches
from robustframe.engine.fitting import fit_batch
from robustframe.engine.lazy import lazy
from robustframe.engine.noise.model import Noise
from robustframe.engine.rows import Groups, Rows
from robustframe.engine.runs import Runs
from robustframe.engine.series.baseline import nearest
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.changes import find_changes
from robustframe.engine.series.crowd import Crowd
from robustframe.engine.series.events import Change
from robustframe.engine.series.measures import FARTHEST, RatioScale
from robustframe.engine.series.state import Timing
from robustframe.engine.series.tracks import ROUNDING, Tracks
from robustframe.engine.status import Status
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options

# The first fit reads so many rows of a group, and so many more for each coefficient.
_PILOT_ROWS, _ROWS_PER_COEFFICIENT = 128, 8

# A line through so many of the latest rows, and as many more, is used if it cuts the roughness to this share.
# Roughness is the gap that this share of the rows stay within.
_LATEST_ROWS, _SMOOTHER, _MOST = 12, 0.5, 0.8

# Time adds to a relation, and does not multiply it, where this share of the ratios is negative.
_OFTEN_NEGATIVE = 0.1

# A group follows its own past, or the crowd, if that cuts its mean miss by this share and this amount.
_GAIN, _LEAST_GAIN = 0.05, 1e-4

# Time can bend a robust line where it has moved more than this share of the rows.
_BENDING = 0.1

# A miss counts for no more than a doubling, so that one wild time does not decide.
_WILD = float(np.log(2.0))

# Misses are rounded to this, which makes their sum the same in any order of the rows.
_GRAIN = 2.0**-20

# Ratios are kept within exp(±this), so that dividing by them cannot overflow.
_FARTHEST_LOG = 200.0


class Adjustment(NamedTuple):
    """For each row of a table, what time multiplies its value by or, if `additive`, adds to it."""

    amounts: Floats
    additive: bool
    outages: Bools  # the rows that are scored but not fitted

    def remove(self, rows: Rows) -> Rows:
        y, train = rows.y - self.amounts if self.additive else rows.y / self.amounts, rows.train
        if self.outages.any():
            train = ~self.outages if train is None else train & ~self.outages
        return dataclasses.replace(rows, y=y, train=train)

    def restore(self, results: Results) -> None:
        """Turn the results of the adjusted rows into those of the rows themselves."""
        for name, column in results.columns.items():
            if name in ("fitted", "lower", "upper") and self.additive:
                column += self.amounts
            elif name in ("fitted", "lower", "upper", "residual", "scale") and not self.additive:
                column *= self.amounts


class Relation:
    """Some cells, with each row's ratio to a timeless fit of its group."""

    def __init__(self, cells: TimeCells, options: Options, line: Floats | None = None) -> None:
        """`line` has the fit's value for each row. Without it, each group is fitted to its history."""
        self.cells, self.options, rows = cells, options, cells.timed.rows
        self.groups = cells.group_rows
        self._history = np.where(np.isfinite(cells.y) & (cells.y != 0.0) & cells.train, cells.y, np.nan)
        if line is None and rows.predictors:
            line = self._fit(cells.y, cells.train)
        elif line is None:
            line = self.groups.spread(self.groups.median(self._history))
        self.line: Floats = line

    def refitted(self, y: Floats) -> "Relation":
        """With lines through `y`, which is the rows' values less an estimate of time."""
        return Relation(self.cells, self.options, self._fit(y, self.cells.train))

    def smoothest(self) -> "Relation":
        """With the line through a group's latest rows, wherever that suits all its rows far better.

        A line through three prices of a product runs across them, and so has a slope that none of them has.
        """
        cells, known = self.cells, ~np.isnan(self._history)
        if not cells.timed.rows.predictors:
            return self
        up_to = cells.to_rows(cells.rows.count(known).cumsum())
        later = self.groups.spread(up_to[self.groups.offsets[1:] - 1]) - up_to
        latest = known & (later < _LATEST_ROWS + _ROWS_PER_COEFFICIENT * cells.timed.rows.width)
        recent = self._fit(cells.y, latest)
        is_smoother = self._roughness(recent) < _SMOOTHER * self._roughness(self.line)
        return Relation(cells, self.options, np.where(self.groups.spread(is_smoother), recent, self.line))

    def _roughness(self, line: Floats) -> Floats:
        """For each group, how far most rows' ratios to this line lie from those of the time before."""
        cells, ratios = self.cells, np.log(self._history / line)
        previous = cells.series.running_median(cells.medians(ratios), 1, 0)
        gaps = np.fmin(np.abs(ratios - cells.to_rows(previous)), _WILD)
        return self.groups.quantile(np.where(np.isnan(self._history), np.nan, gaps), _MOST)

    def _fit(self, y: Floats, train: Bools) -> Floats:
        """The values at all rows of robust lines through those of `train`; NaN where there is none."""
        rows = _take(self.cells.timed.rows, self.cells.positions, y, train)
        groups, line = Groups(np.arange(len(y)), self.groups.offsets), np.empty(len(y))
        options = dataclasses.replace(self.options, method="mm", threads=1)
        cap = _PILOT_ROWS + _ROWS_PER_COEFFICIENT * rows.width
        if self.groups.count(train).max() > cap:
            kept = np.zeros(len(y), np.bool_)
            kept[sample.thin(rows, groups, cap, options).order] = True
            rows = dataclasses.replace(rows, train=kept)

        def fit(batch: Batch) -> None:
            fitted = fit_batch(batch, options, Noise())
            has_line = fitted.data.status[batch.groups] == Status.OK.value
            is_usable = batch.values.status == Status.OK.value
            line[batch.values.positions] = np.where(has_line & is_usable, fitted.expected, np.nan)

        map_batches(fit, rows, groups, options)
        return line

    @property
    def has_signs(self) -> bool:
        ratios = self._history / self.line
        return bool(np.count_nonzero(ratios < 0.0) > _OFTEN_NEGATIVE * np.count_nonzero(~np.isnan(ratios)))

    @lazy
    def sizes(self) -> Floats:
        """For each row, the usual size of its group's values."""
        return np.asarray(self.groups.spread(self.groups.median(np.abs(self._history))))

    def ratios(self, additive: bool) -> Floats:
        """NaN where a row has none, as a zero has no logarithm."""
        y = self.cells.y
        ratios = (y - self.line) / self.sizes if additive else np.log(y / self.line)
        return np.where(np.abs(ratios) < (FARTHEST if additive else _FARTHEST_LOG), ratios, np.nan)

    def with_rounding(self, levels: Floats, centres: Floats, ratios: Floats, timing: Timing) -> Floats:
        """How far time has moved each row from its group's centre.

        Once time is taken out, a group's values no longer show the step to which they were rounded, and
        neither is its level exact. So in a group that moves, a row within that rounding has its own ratio.
        """
        moving = self.groups.spread(self.groups.count(levels != centres) > 0)
        if timing.additive or not moving.any():
            return levels - centres
        coarsest = np.maximum(np.exp(centres - levels), 1.0)
        rounding = timing.step * coarsest * (1.0 / np.abs(self.line) + 1.0 / self.sizes)
        rounded = moving & (np.abs(ratios - levels) <= np.minimum(rounding, ROUNDING))
        return np.where(rounded, ratios, levels) - centres


def _take(rows: Rows, positions: Ints, y: Floats, train: Bools) -> Rows:
    def some(column: Any) -> Any:
        return None if column is None else column[positions]

    predictors = (
        each._replace(values=some(each.values), remainder=some(each.remainder)) for each in rows.predictors
    )
    return Rows(y, tuple(predictors), rows.intercept, some(rows.weights), train)


def follow(
    cells: TimeCells, timing: Timing, options: Options, with_changes: bool
) -> tuple[Floats, list[Change]]:
    """The amounts of an `Adjustment` for the rows of these cells, and their groups' changes."""
    relation = Relation(cells, options)
    amounts, tracks = _amounts(relation, timing)
    changes = find_changes(tracks) if with_changes else []
    moved = (
        relation.groups.count(amounts != (0.0 if timing.additive else 1.0)) > _BENDING * relation.groups.sizes
    )
    if not cells.timed.rows.predictors or not moved.any():
        return amounts, changes

    # Time has bent the lines of the groups that moved, so they are fitted again with it taken out.
    rows = relation.groups.spread(moved)
    movers = Relation(cells.take(rows), options, relation.line[rows]).smoothest()
    first, y = _amounts(movers, timing)[0], movers.cells.y
    amounts[rows], tracks = _amounts(movers.refitted(y - first if timing.additive else y / first), timing)
    if not with_changes:
        return amounts, []
    replaced = {(group,) for group in np.unique(movers.cells.group).tolist()}
    return amounts, [change for change in changes if change.group not in replaced] + find_changes(tracks)


def _amounts(relation: Relation, timing: Timing) -> tuple[Floats, Tracks]:
    """What time does to each row, to judge by its ratio to the relation's line; and the ratios' series."""
    cells, ratios = relation.cells, relation.ratios(timing.additive)
    tracks = Tracks(cells, cells.medians(ratios), RatioScale.of(len(cells), timing.additive), timing.windows)
    levels, centres = _levels(tracks, ratios, timing.crowd.felt_by(tracks), relation.groups)
    effects = relation.with_rounding(levels, centres, ratios, timing)
    return np.nan_to_num(effects * relation.sizes) if timing.additive else np.exp(effects), tracks


def _levels(tracks: Tracks, ratios: Floats, crowd: Crowd, groups: Runs) -> tuple[Floats, Floats]:
    """For each row, its group's level at its time, and the group's median level.

    A group keeps its median unless its baseline, and then the crowd's effect, fit its history better.
    Where an event or a step offers another level, each row takes the one that is nearest to it.
    """
    cells, series, baseline = tracks.cells, tracks.cells.series, tracks.baseline
    calm = cells.counted & cells.to_rows(baseline.telling & ~crowd.eventful & ~np.isnan(baseline.usual))
    history = np.where(calm, ratios, np.nan)

    def miss(levels: Floats) -> Floats:
        sizes = np.minimum(np.abs(history - cells.to_rows(levels)), _WILD)
        return groups.mean(np.rint(sizes / _GRAIN)) * _GRAIN

    def better(simple: Floats, other: Floats) -> Floats:
        gains = miss(other) + _LEAST_GAIN < (1.0 - _GAIN) * miss(simple)
        return np.where(series.spread(gains) & ~np.isnan(other), other, simple)

    centre = series.spread(np.nan_to_num(series.median(cells.history(baseline.values))))
    own = better(centre, baseline.usual)
    level = np.where(crowd.eventful, own + crowd.effects, better(own, own + crowd.effects))
    others = [
        *baseline.exceptions,
        # A row may have taken no part in an event, or may have come to it from a new level.
        *(np.where(crowd.eventful, each, np.nan) for each in (own, baseline.expected + crowd.effects)),
        # A group that is steady on the whole may not have been so lately.
        np.where(np.abs(baseline.usual - own) > baseline.large_move, baseline.usual, np.nan),
    ]
    guides = np.where(np.isnan(ratios), cells.to_rows(tracks.values), ratios)  # A zero goes with its cell.
    levels = nearest(guides, cells.to_rows(level), [cells.to_rows(each) for each in others])
    return levels, cells.to_rows(centre)
