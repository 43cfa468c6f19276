"""How far each series usually misses what was expected of it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import student
from robustframe.engine.lazy import lazy
from robustframe.engine.series.cells import TimeCells
from robustframe.kernels.views import Bools, Floats

FEWEST_MISSES = 4

# The scale comes from this quantile of the misses' sizes, which a fifth of odd values cannot inflate.
_BULK = 0.8
_NORMAL_BULK = float(special.ndtri(0.5 + _BULK / 2))

# A scale from n misses is widened by sqrt(1 + _DOUBT/n), for its own error.
_DOUBT = 10

# A side is as wide as this share of the misses shows, and never by the word of fewer than three.
_SIDE_SHARE, _SIDE_RANK, _FEWEST_FOR_SIDES = 0.05, 3, 10
_NORMAL_SIDE = 1.612  # what that share shows of normal noise

# The least scale, for a series that never misses: well above the rounding of single precision.
_EXACT = 1e-6

# The doubt and the sides' widths can only widen a scale, and on average do so by about this much.
_TIGHTER = 0.883

# The tail is one of these. It is learned from enough scores, by a far quantile of those that are plausible.
_TAILS = (7.0, 8.0, 10.0, 12.0, 15.0, 20.0, 30.0)
_FEWEST_FOR_TAIL, _FAR, _PLAUSIBLE = 500, 0.98, 5.0
_LIGHT_TAIL = 20.0

# A power so small that bending by it changes nothing.
_LOGARITHM = 1e-120

# Noise is not extrapolated to levels beyond this many logarithms from the usual one.
_FARTHEST = 7.0


class MissShape(NamedTuple):
    """The shape of the noise, learned once for a table."""

    growth: float = 0.0  # β: the noise of logarithms falls as the expected value to the power −β
    power: float = 0.0  # λ: the noise is symmetric in this power of the values; 0 is the logarithm
    tail: float = _TAILS[0]  # the degrees of freedom of its t distribution

    def _powers(self, gaps: Floats, signed: Bools) -> Floats:
        """Logarithms would shrink a gross rise, so a rise is never taken in less than the square root."""
        fall, rise = max(self.power, _LOGARITHM), max(self.power, 0.5)
        powers = fall + (rise - fall) * (gaps > 0.0)  # np.where is slow on signs that come at random.
        return np.where(signed, _LOGARITHM, powers) if signed.any() else powers

    def bend(self, gaps: Floats, signed: Bools) -> Floats:
        """(exp(λ·gap) − 1)/λ, from a gap in logarithms."""
        powers = self._powers(gaps, signed)
        return np.expm1(powers * gaps) / powers

    def unbend(self, gaps: Floats, signed: Bools) -> Floats:
        powers = self._powers(gaps, signed)
        return np.log1p(np.maximum(powers * gaps, -1.0)) / powers

    def null(self, count: int) -> Floats:
        """The t of so many scores, as `Scores` takes it. Its stretch gives it the same bulk as the misses."""
        dof = np.array([self.tail])
        stretch = _TIGHTER * _NORMAL_BULK / special.stdtrit(dof, 0.5 + _BULK / 2)
        return np.broadcast_to(np.stack([stretch, dof, student.normaliser(dof)]), (3, count))


class Spread:
    """For each cell, the standard deviation of its miss, and how much wider each side is."""

    def __init__(
        self, cells: TimeCells, misses: Floats, levels: Floats, ticks: Floats, signed: Bools, shape: MissShape
    ) -> None:
        """`misses` is NaN outside the history. `ticks` is the values' step, on the scale of the model."""
        self.series, self.misses, self.signed, self.shape = cells.series, misses, signed, shape
        relative: Floats | float = 1.0
        if shape.growth:
            above = np.nan_to_num(levels - self.series.spread(self.series.mean(cells.history(levels))))
            relative = np.exp(-shape.growth * np.where(signed, 0.0, np.clip(above, -_FARTHEST, _FARTHEST)))
        self.counts = self.series.count(~np.isnan(misses))
        bulk = self.series.quantile(np.abs(misses) / relative, _BULK)
        scales = bulk / _NORMAL_BULK * np.sqrt(1.0 + _DOUBT / self.counts)
        scales[self.counts < FEWEST_MISSES] = np.nan
        self.floor = np.maximum(0.5 * ticks, _EXACT)
        self.scale: Floats = np.maximum(self.series.spread(scales) * relative, self.floor)

    @lazy
    def scores(self) -> Floats:
        return self.shape.bend(self.misses, self.signed) / self.scale

    @lazy
    def widths(self) -> tuple[Floats, Floats]:
        """The factors on the scale below and above the expected value."""
        counts = np.maximum(self.counts, _FEWEST_FOR_SIDES)
        rank = np.maximum(np.ceil(_SIDE_SHARE * counts), _SIDE_RANK)
        share = (rank - 1) / (counts - 1)

        def width(quantile: Floats) -> Floats:
            factors = np.maximum(quantile / _NORMAL_SIDE, 1.0)
            return self.series.spread(np.where(self.counts < _FEWEST_FOR_SIDES, 1.0, factors))

        low, high = self.series.quantile(self.scores, share), self.series.quantile(self.scores, 1 - share)
        return width(-low), width(high)


def learn_growth(cells: TimeCells, misses: Floats, levels: Floats, ticks: Floats) -> float:
    """Minus the slope, within series, of the logarithm of a miss on the level: ½ for counts."""
    series, sizes = cells.series, np.abs(misses)
    logs = np.log(sizes + series.spread(series.mean(sizes)) / 4 + ticks / 2 + _EXACT)
    levels = np.where(np.isnan(logs), np.nan, levels)
    levels -= series.spread(series.mean(levels))
    variance, covariance = np.nansum(levels * levels), np.nansum(levels * logs)
    # Rounded, so that the order of these sums cannot change it.
    return round(float(np.clip(-covariance / variance, 0.0, 1.0)), 2) if variance > _EXACT else 0.0


def learn_tail(spread: Spread, unrest: Floats) -> float:
    """The degrees of freedom of the t distribution whose far quantile stands to its bulk as the misses'."""
    sizes = np.abs(spread.scores) / (np.where(spread.scores < 0.0, *spread.widths) * unrest)
    sizes = sizes[(sizes < _PLAUSIBLE) & (spread.scale > spread.floor)]
    if len(sizes) < _FEWEST_FOR_TAIL:
        return _TAILS[0]
    bulk, far = np.quantile(sizes, [_BULK, _FAR])
    ratios = special.stdtrit(_TAILS, 0.5 + _FAR / 2) / special.stdtrit(_TAILS, 0.5 + _BULK / 2)
    return _TAILS[np.argmin(np.abs(ratios * bulk - far))]


def learn_power(spread: Spread, shape: MissShape) -> float:
    """1 where the noise has light tails and drops reach further than rises in logarithms; else 0."""
    if shape.tail < _LIGHT_TAIL:
        return 0.0

    def lopsidedness(power: float) -> float:
        scores = shape._replace(power=power).bend(spread.misses, spread.signed) / spread.scale
        low, high = np.quantile(scores[np.abs(scores) < _PLAUSIBLE], [1 - _FAR, _FAR])
        return float(abs(low + high))

    return min((0.0, 1.0), key=lopsidedness)
