"""The first stage: from a sample of whole groups, the grid, the windows, the noise and the crowd."""

import numpy as np

from robustframe.engine.noise.steps import column_step
from robustframe.engine.rows import Groups
from robustframe.engine.series.amounts import Amounts
from robustframe.engine.series.cells import TimeCells, Timed
from robustframe.engine.series.choice import choose_windows
from robustframe.engine.series.crowd import Times, find_events
from robustframe.engine.series.grid import Grid, learn_bounded_grid, time_at
from robustframe.engine.series.measures import Measure, RatioScale
from robustframe.engine.series.relations import Relation
from robustframe.engine.series.sensitivity import Typical
from robustframe.engine.series.spread import MissShape, learn_growth, learn_power, learn_tail
from robustframe.engine.series.state import Timing
from robustframe.engine.series.tracks import Tracks
from robustframe.kernels.views import Floats
from robustframe.options import SKEWS, SPREADS, Options

# With more rows than this to a cell, the rows' own spread matters, and regression judges them.
_MANY_ROWS = 1.2


def learn_timing(timed: Timed, groups: Groups, options: Options, grid: Grid | None = None) -> Timing:
    with np.errstate(all="ignore"):
        grid = grid or learn_bounded_grid(timed.times[groups.order])
        cells, rows = TimeCells(timed, groups, grid), timed.rows
        many = cells.rows.sizes[~cells.fresh].sum() > _MANY_ROWS * np.count_nonzero(~cells.fresh)
        timing = Timing(grid, regressed=bool(many or rows.predictors or rows.weights is not None))
        if len(strays := timed.times[~grid.holds(timed.times) & ~np.isnan(timed.times)]):
            timing = timing._replace(stray=time_at(float(strays.max())))
        if not len(cells):
            return timing
        timing, tracks = (_learn_relations if timing.regressed else _learn_values)(cells, timing, options)
        return _learn_noise(tracks, timing, options)


def _learn_values(cells: TimeCells, timing: Timing, options: Options) -> tuple[Timing, Tracks]:
    amounts = Amounts(cells)
    timing = timing._replace(step=amounts.common_step, has_small_counts=amounts.has_small_counts)
    scale = amounts.scale(timing.step, timing.has_small_counts)
    tracks = _best_tracks(cells, scale.transform(amounts.y), scale)
    return timing._replace(windows=tracks.baseline.windows), tracks


def _learn_relations(cells: TimeCells, timing: Timing, options: Options) -> tuple[Timing, Tracks]:
    relation = Relation(cells, options).smoothest()
    additive, step = relation.has_signs, column_step(cells.y[np.isfinite(cells.y)])
    tracks = _best_tracks(
        cells, cells.medians(relation.ratios(additive)), RatioScale.of(len(cells), additive)
    )
    return timing._replace(additive=additive, step=step, windows=tracks.baseline.windows), tracks


def _best_tracks(cells: TimeCells, values: Floats, measure: Measure) -> Tracks:
    """A stretch that is left out favours short windows, so they are then chosen again without it."""
    believed = np.where(measure.wrong_sign(values), np.nan, values)
    tracks = Tracks(cells, values, measure, choose_windows(cells, believed))
    if (np.isnan(tracks.baseline.values) == np.isnan(believed)).all():
        return tracks
    return Tracks(cells, values, measure, choose_windows(cells, tracks.baseline.values))


def _learn_noise(tracks: Tracks, timing: Timing, options: Options) -> Timing:
    """The crowd and the noise, each of which is measured with the other allowed for."""
    times = Times(tracks)
    shared = times.to_cells(times.effects)
    shape = MissShape(0.0 if timing.regressed else _growth(tracks, shared, options))
    spread = tracks.spread(shared, shape)
    crowd, events = find_events(times, spread.scale, options.alpha)
    timing = timing._replace(crowd=crowd, events=tuple(events))
    if timing.regressed:
        return timing
    shape = shape._replace(tail=learn_tail(spread, crowd.felt_by(tracks).unrest))
    power = learn_power(spread, shape) if options.skew == "auto" else SKEWS[options.skew]
    shape = shape._replace(power=power)
    spread = tracks.spread(shared, shape) if shape.power else spread
    return timing._replace(shape=shape, typical=Typical.of(tracks, spread))


def _growth(tracks: Tracks, shared: Floats, options: Options) -> float:
    if options.spread != "auto":
        return 1.0 - (SPREADS[options.spread] if isinstance(options.spread, str) else options.spread)
    misses = np.where(tracks.measure.signed, np.nan, tracks.own_misses(shared))
    return learn_growth(tracks.cells, misses, tracks.baseline.expected, tracks.ticks)
