"""Scoring a table with one row for each group and time. Each result column is the attribute of its name."""

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.ranges import ScoresWithRanges
from robustframe.engine.series.amounts import Amounts
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.measures import AmountScale
from robustframe.engine.series.state import Timing
from robustframe.engine.series.tracks import Tracks
from robustframe.engine.status import Status
from robustframe.kernels.views import Bools, Floats
from robustframe.options import Options

# A step of the values is no evidence, but among small counts it excuses no more than a doubling.
_MOST_FORGIVEN = float(np.log(2.0))

# In a sparse series, a row is judged only if its p-value is under this.
_UNMISTAKABLE = 1e-6

_OF_A_LINE = frozenset(
    {"weight", "leverage", "cooks_d", "cooks_level", "membership", "fuzzy_cooks_d", "fuzzy_distance"}
)

_LARGEST = np.finfo(np.float64).max


class SeriesScores(ScoresWithRanges):
    """The rows of some cells, each held against the other cells of its series."""

    noise = Noise()  # A series' own t stands for its tails, and its logarithms for the ratios.

    def __init__(self, cells: TimeCells, timing: Timing, options: Options) -> None:
        self.cells, self.shape, self.options, self.y = cells, timing.shape, options, cells.y
        self.positions, amounts = cells.positions, Amounts(cells)
        scale = amounts.scale(timing.step, timing.has_small_counts)
        self.tracks = Tracks(cells, scale.transform(amounts.y), scale, timing.windows)
        crowd = timing.crowd.felt_by(self.tracks)
        self.spread = self.tracks.spread(crowd.effects, timing.shape)
        self._shared, self._scale = self.tracks.felt(crowd.effects), self.spread.scale * crowd.unrest
        self.measure = AmountScale._make(map(cells.to_rows, scale))

    @lazy
    def _level(self) -> Floats:
        return self.cells.to_rows(self.tracks.baseline.expected + self._shared)

    @lazy
    def fitted(self) -> Floats:
        return self.measure.expectations(self._level)

    @lazy
    def scale(self) -> Floats:
        return np.asarray(self.cells.to_rows(self._scale) * self.measure.slope(self.fitted))

    @lazy
    def _opinions(self) -> tuple[Floats, Floats]:
        """The least and the greatest of the values that would be no surprise."""
        baseline = self.tracks.baseline
        low, high = baseline.expected.copy(), baseline.expected.copy()
        for opinion in baseline.opinions():
            np.fmin(low, opinion, out=low)
            np.fmax(high, opinion, out=high)
        return self.cells.to_rows(low + self._shared), self.cells.to_rows(high + self._shared)

    @lazy
    def _gap(self) -> Floats:
        """How far each row lies beyond those values, on the scale of the model."""
        whole = self.cells.single and self.cells.counted.all()
        values = self.tracks.values if whole else self.measure.transform(self.y)
        return values - np.clip(values, *self._opinions)

    @lazy
    def _deviations(self) -> list[Floats]:
        """Below and above the expected value."""
        return [self.cells.to_rows(self._scale * width) for width in self.spread.widths]

    @lazy
    def _deviation(self) -> Floats:
        return np.where(self._gap < 0.0, *self._deviations)

    @lazy
    def _forgiven(self) -> Floats:
        return self.cells.to_rows(np.minimum(self.tracks.ticks, _MOST_FORGIVEN))

    @lazy
    def score(self) -> Floats:
        return np.clip(self.shape.bend(self._gap, self.measure.signed) / self._deviation, -_LARGEST, _LARGEST)

    @lazy
    def null(self) -> Floats:
        return self.shape.null(len(self.y))

    @lazy
    def statistic(self) -> Floats:
        excess = self._gap - np.clip(self._gap, -self._forgiven, self._forgiven)
        return np.asarray(self.shape.bend(excess, self.measure.signed) / (self.null[0] * self._deviation))

    @lazy
    def normal_reach(self) -> Floats:
        return self._t_quantiles(self.shape.null(1)[1])

    def value_at_statistic(self, sign: int, size: Floats) -> Floats:
        return self._value_at(sign, size * self.null[0], self._forgiven)

    def value_at_score(self, sign: int, size: Floats) -> Floats:
        return self._value_at(sign, size, 0.0)

    def _value_at(self, sign: int, score: Floats, forgiven: Floats | float) -> Floats:
        side = int(sign > 0)
        reach = self.shape.unbend(sign * score * self._deviations[side], self.measure.signed)
        return self.measure.expectations(self._opinions[side] + reach + sign * forgiven)

    def __getattr__(self, name: str) -> Floats:
        """The columns that measure a row's pull on a line are null, as a series has no line."""
        if name not in _OF_A_LINE:
            raise AttributeError(name)
        return np.full(len(self.y), np.nan)

    @lazy
    def without_line(self) -> Bools:
        return np.asarray(self.status == Status.TOO_FEW_ROWS.value)

    @lazy
    def status(self) -> np.ndarray:
        status = np.zeros(len(self.y), np.int8)
        if self.tracks.sparse.any():
            status[self.cells.to_rows(self.tracks.sparse) & (self.p_value > _UNMISTAKABLE)] = (
                Status.TOO_SPARSE
            )
        status[np.isnan(self.scale)] = Status.TOO_FEW_ROWS
        return status
