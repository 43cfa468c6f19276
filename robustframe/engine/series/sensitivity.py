"""The smallest errors that would have been found in a typical value of a series."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.scores import Scores
from robustframe.engine.sensitivity import DOWN, UP, Sensitivity
from robustframe.engine.series.spread import MissShape, Spread
from robustframe.engine.series.tracks import Tracks
from robustframe.kernels.views import Floats
from robustframe.options import Options

_CELLS_READ = 2_000


class Typical(NamedTuple):
    """Medians over the cells of a sample that are expected to be positive, on the scale of the model."""

    scale: float
    below: float  # the deviation on that side of the expected value
    above: float
    tick: float
    offset: float  # what is added before the logarithm, as a share of the expected value
    length: float  # of the series

    @classmethod
    def of(cls, tracks: Tracks, spread: Spread) -> "Typical | None":
        series, expected = tracks.cells.series, tracks.expected
        known = np.flatnonzero((expected > 0.0) & ~tracks.measure.signed & ~np.isnan(spread.scale))
        if 2 * len(known) <= len(expected):
            return None
        offsets = tracks.measure.slope(expected) / expected - 1.0
        below, above = (spread.scale * width for width in spread.widths)
        columns = (spread.scale, below, above, tracks.ticks, offsets, series.spread(series.sizes))
        some = known[:: len(known) // _CELLS_READ + 1]
        return cls._make(float(np.median(column[some])) for column in columns)


class _Trial(Scores):
    """A typical cell, whose expected value is 1, with each of some values."""

    def __init__(self, y: Floats, typical: Typical, shape: MissShape, options: Options) -> None:
        self.y, self.noise, self.options = y, Noise(), options
        gaps, unsigned = np.log((y + typical.offset) / (1.0 + typical.offset)), np.zeros(len(y), np.bool_)
        excess = gaps - gaps.clip(-typical.tick, typical.tick)
        deviations = np.where(gaps < 0.0, typical.below, typical.above)
        self.fitted, self.scale = np.ones(len(y)), np.full(len(y), typical.scale * (1.0 + typical.offset))
        self.null = shape.null(len(y))
        self.score = shape.bend(gaps, unsigned) / deviations
        self.statistic = shape.bend(excess, unsigned) / (self.null[0] * deviations)


def smallest_errors(
    typical: Typical | None, shape: MissShape, options: Options, checked: int
) -> Sensitivity | None:
    """For a lone error among the `checked` rows. It is None where most values have signs or are zero."""
    if typical is None:
        return None

    def least_found(factors: Floats) -> float | None:
        with np.errstate(all="ignore"):
            found = _Trial(factors, typical, shape, options).flagged_alone(typical.length, checked)
        return float(factors[found.argmax()]) if found.any() else None

    return Sensitivity(least_found(DOWN), least_found(UP))
