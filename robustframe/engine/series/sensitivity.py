"""The smallest errors that would have been found in a typical value of a series."""

from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine.sensitivity import Sensitivity
from robustframe.engine.series.spread import MissShape, Spread
from robustframe.engine.series.tracks import Tracks
from robustframe.options import Options

_CELLS_READ = 2_000


class Typical(NamedTuple):
    """Medians over the cells of a sample that are expected to be positive, on the scale of the model."""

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
        columns = (below, above, tracks.ticks, offsets, series.spread(series.sizes))
        some = known[:: len(known) // _CELLS_READ + 1]
        return cls._make(float(np.median(column[some])) for column in columns)


def smallest_errors(
    typical: Typical | None, shape: MissShape, options: Options, checked: int
) -> Sensitivity | None:
    """For a lone error among the `checked` rows. It is None where most values have signs or are zero."""
    if typical is None:
        return None
    # With one discovery among n rows, Benjamini and Hochberg ask for a p-value of alpha/n.
    chance = options.alpha / (max(checked, 1) if options.scope == "table" else typical.length)
    score = -shape.stretch * special.stdtrit(shape.tail, chance / (2 if options.side == "both" else 1))
    bent = (options.cutoff or score) * np.array([-typical.below, typical.above])
    with np.errstate(divide="ignore"):
        gaps = shape.unbend(bent, np.zeros(2, np.bool_)) + np.sign(bent) * typical.tick
    down, up = ((1.0 + typical.offset) * np.exp(gaps) - typical.offset).tolist()
    return Sensitivity(
        min(down, 1.0 / options.min_ratio) if down >= 0.0 and options.side != "high" else None,
        max(up, options.min_ratio) if options.side != "low" else None,
    )
