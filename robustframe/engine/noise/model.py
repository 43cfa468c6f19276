"""What all groups of a table share."""

import dataclasses
from typing import Literal, NamedTuple

from robustframe.engine.noise.horizons import Horizons
from robustframe.engine.noise.pooling import Prior
from robustframe.engine.noise.ratios import Ratios
from robustframe.engine.noise.tails import Tails
from robustframe.engine.noise.zeros import Zeros


class Misfit(NamedTuple):
    """How the model plainly fails to suit the table."""

    kind: Literal["curved", "two_populations", "loose"]
    # Curved: the typical miss under the better shape, over the present one. Two populations: the smaller
    # one's share of the rows. Loose: the least factor by which a typical row must be too large to be flagged.
    amount: float
    # The shape that suits: the logarithm of y, and of these predictors by their place in Rows.predictors.
    # A curve that needs neither needs a spline.
    log_y: bool = False
    log_x: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True)
class Noise:
    """The shape of the noise, learned once for a table. The defaults are those of a textbook."""

    spread: float = 0.0  # θ: a row's standard deviation grows as its expected size to this power
    skew: float = 1.0  # λ: the power of y in which the noise is symmetric; 0 is the logarithm
    prior: Prior | None = None  # of the groups' scales
    step: float = 0.0  # by which the table shows y to be rounded; a group may show a larger one
    zeros: Zeros | None = None  # where they are usual, and so set apart
    tails: Tails = dataclasses.field(default_factory=Tails)
    ratios: Ratios = dataclasses.field(default_factory=Ratios)
    sign: int = 0  # 1 where y is hardly ever negative, −1 where it is hardly ever positive
    stops_at_zero: bool = False  # whether no sound value at all has the other sign
    crosses_zero: bool = (
        False  # whether noise runs through zero, so that a value next to it is like any other
    )
    horizons: Horizons = dataclasses.field(default_factory=Horizons)
    # These two are not saved with a fit.
    proportional: bool = False  # whether the groups' lines run through zero
    misfit: Misfit | None = None  # no score depends on it

    @property
    def positive(self) -> bool:
        """Whether a negative expected value would be nonsense to a person."""
        return self.sign > 0
