"""Stretches of a series that are too far off, or too short, to be believed as a level of their own.

Running medians follow any level that holds for a few values, and would so expect ten days in the wrong unit.
These stretches are left out of the baseline, and their rows are held against the level around them.
"""

from typing import NamedTuple

import numpy as np

from robustframe.engine.runs import Runs
from robustframe.engine.series.baseline import RECENT, SIDE, STEP, Baseline
from robustframe.engine.series.measures import Measure, is_slight
from robustframe.kernels.views import Bools, Floats, Ints

# A gross step is one of this factor, as a logarithm. A lost digit passes it in spite of noise.
_GROSS = float(np.log(5.0))

# It must also be so many times the move that this share of the moves stay within. For normal noise that is
# seven standard deviations.
_TIMES_THE_MOVE, _MOST_MOVES = 4.0, 0.8

# A short stretch lies this many large moves from its neighbours, which is twice as far as a step must.
_SHORT_STEP = 2 * STEP

# Any stretch begins or ends with a jump of this many large moves, or with a gross one.
_LEAST_JUMP = 1.5 * STEP

# Real series do step to a new level for good, but hardly by this factor.
ANOTHER_UNIT = 50.0

# A gross step at the end of a series is not believed before it has held for so many values. That is enough
# for a series that dies out. Any other new level must also make up this share of its series.
PROBATION, _ESTABLISHED = 2 * SIDE, 0.3


class Stretches(NamedTuple):
    """An entry for each stretch. It is the cells from its start up to its stop."""

    starts: Ints = np.empty(0, np.int64)
    stops: Ints = np.empty(0, np.int64)
    gross: Bools = np.empty(0, np.bool_)  # Any other is merely short.

    def take(self, chosen: Bools) -> "Stretches":
        return Stretches._make(each[chosen] for each in self)

    def marks(self, count: int) -> Bools:
        """For each of so many cells, whether it lies in a stretch."""
        if not len(self.starts):
            return np.zeros(count, np.bool_)
        edges = np.bincount(self.starts, minlength=count + 1) - np.bincount(self.stops, minlength=count + 1)
        return edges.cumsum()[:-1] > 0


class _Segments:
    """Series cut at their jumps, with the level of each segment and those beside it."""

    def __init__(self, series: Runs, values: Floats, smooth: Floats, jumps: Bools) -> None:
        begins = jumps.copy()
        begins[series.starts] = True
        self.runs = Runs(np.append(np.flatnonzero(begins), len(values)))
        self.first, self.last = self.runs.starts, self.runs.offsets[1:] - 1
        self.opens, self.closes = ~jumps[self.first], ~np.append(jumps, False)[self.last + 1]
        before = np.where(self.opens, np.nan, smooth[self.first - 1])
        after = np.where(self.closes, np.nan, smooth.take(self.last + 1, mode="clip"))
        self.lower, self.higher = np.fmin(before, after), np.fmax(before, after)
        self.level = self.runs.median(values)
        self.home = series.spread(series.median(values))[self.first]

    def depart(self, least: Floats) -> Bools:
        """Those that lie so far beyond their neighbours, on the side away from the series' median."""
        gap = np.maximum(self.level - self.higher, self.lower - self.level)
        neighbours_away = np.fmin(np.abs(self.lower - self.home), np.abs(self.higher - self.home))
        is_away = np.abs(self.level - self.home) > neighbours_away
        return np.asarray((gap > least[self.first]) & is_away & (self.runs.sizes >= RECENT))


class _Search:
    """The cells of the series that have a jump, less those that their season all but closes."""

    def __init__(self, baseline: Baseline, measure: Measure, jumps: Bools) -> None:
        cells = baseline.cells
        closed = (baseline.effects < -_GROSS) & ~measure.signed
        jumpy = cells.series.spread(cells.series.count(jumps) > 0)
        self.baseline, self.places = baseline, np.flatnonzero(jumpy & ~closed & ~np.isnan(baseline.values))
        self.series, self.measure = Runs.of(cells.group[self.places]), measure.take(self.places)
        self.raw, self.adjusted = baseline.values[self.places], baseline.adjusted[self.places]

    def _smooth(self, values: Floats) -> Floats:
        """Without lone errors, which must neither begin a stretch nor cut one in two."""
        return self.series.running_median(values, 1, 1, own=True)

    def _most_moves(self, moves: Floats) -> Floats:
        return np.asarray(self.series.spread(self.series.quantile(moves, _MOST_MOVES)))

    def _logarithms(self) -> list[Floats]:
        """The raw and the adjusted values. Those with signs become linear within their noise of zero."""
        signed = self.measure.signed
        if not signed.any():
            return [self.raw, self.adjusted]
        noise = np.maximum(self._most_moves(self.series.moves(self.adjusted)), 0.01)
        return [np.where(signed, np.arcsinh(each / noise), each) for each in (self.raw, self.adjusted)]

    def gross(self) -> Stretches:
        series, (raw, adjusted) = self.series, self._logarithms()
        # A stretch echoes in a season that rests on few cycles, so a move must show in the raw values too.
        moves = np.minimum(series.moves(raw), series.moves(adjusted))
        least = np.maximum(_TIMES_THE_MOVE * self._most_moves(moves), _GROSS)
        if not (moves > least / 2).any():
            return Stretches()
        smooth = self._smooth(adjusted)
        jumps = (series.moves(smooth) > least) & (series.moves(self._smooth(raw)) > least / 2)
        segments = _Segments(series, adjusted, smooth, jumps)
        has_ended = ~segments.opens & ~segments.closes
        is_young = segments.closes & (segments.runs.sizes <= PROBATION)
        unbelievable = has_ended | is_young | self._in_another_unit(segments)
        return self._stretches(segments, segments.depart(least) & unbelievable, gross=True)

    def _in_another_unit(self, segments: _Segments) -> Bools:
        measure, sizes = self.measure.take(segments.first), np.abs(self.measure.amounts(self.raw))
        usual = self.series.spread(self.series.median(sizes))[segments.first]
        factors = segments.runs.median(sizes) / usual
        # A series that dies out is down to a few steps, or has come down to its last level by degrees.
        is_alive = factors * usual > 2 * measure.step
        from_home = np.abs(segments.lower - segments.home) < _GROSS
        lengths = self.series.spread(self.series.sizes)[segments.first]
        is_recent = segments.closes & (segments.runs.sizes <= _ESTABLISHED * lengths)
        is_huge = np.maximum(factors, 1.0 / factors) > ANOTHER_UNIT
        return np.asarray(is_alive & from_home & (is_recent | is_huge))

    def short(self) -> Stretches:
        baseline, smooth = self.baseline, self._smooth(self.adjusted)
        large = np.maximum(baseline.large_move[self.places], self.measure.ticks(self.raw))
        jumps = self.series.moves(smooth) > STEP * large
        if not jumps.any():
            return Stretches()
        segments = _Segments(self.series, self.adjusted, smooth, jumps)
        rows = np.add.reduceat(baseline.cells.rows.sizes[self.places], segments.first)
        may_echo = np.isin(self.places[segments.first], baseline.thin)
        return self._stretches(
            segments, segments.depart(_SHORT_STEP * large) & (rows < SIDE) & ~may_echo, gross=False
        )

    def _stretches(self, segments: _Segments, chosen: Bools, gross: bool) -> Stretches:
        """Among values near zero, such as those of rainfall, a burst is what the series does."""
        measure = self.measure.take(segments.first)
        chosen = chosen & ~is_slight(measure, segments.home) & ~is_slight(measure, segments.higher)
        starts, stops = self.places[segments.first[chosen]], self.places[segments.last[chosen]] + 1
        return Stretches(starts, stops, np.full(len(starts), gross))


def _lasting_jumps(baseline: Baseline) -> Bools:
    """The cells at which a stretch may begin or end. Noise and lone errors must not set off the search."""
    least = np.minimum(_LEAST_JUMP * baseline.large_move, _GROSS)
    jumps: Bools = baseline.moves > least
    at, values = np.flatnonzero(jumps), baseline.adjusted
    across = np.abs(values.take(at + 1, mode="clip") - values.take(at - 2, mode="clip"))
    jumps[at[across < least[at] / 2]] = False
    return jumps


def find_stretches(baseline: Baseline, measure: Measure) -> Stretches:
    """A check that expects each value from earlier ones has none: there a step is flagged as it comes."""
    if baseline.cells.forward:
        return Stretches()
    jumps = _lasting_jumps(baseline)
    if not jumps.any():
        return Stretches()
    search = _Search(baseline, measure, jumps)
    gross, short = search.gross(), search.short()
    short = short.take(~gross.marks(len(jumps))[short.starts])
    return Stretches._make(map(np.concatenate, zip(gross, short, strict=True)))
