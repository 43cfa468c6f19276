"""What fitting leaves behind: what all groups share, and for each group all that scoring a row needs."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from robustframe.engine.design import Standardised
from robustframe.engine.noise.horizons import Horizons
from robustframe.engine.noise.pooling import Prior
from robustframe.engine.noise.ratios import Ratios
from robustframe.engine.noise.tails import Tails
from robustframe.engine.noise.zeros import Zeros
from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.prediction import fit_errors
from robustframe.kernels.views import Bools, Floats, Ints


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
    horizons: Horizons = dataclasses.field(default_factory=Horizons)
    misfit: Misfit | None = None  # no score depends on it

    @property
    def positive(self) -> bool:
        """Whether a negative expected value would be nonsense to a person."""
        return self.sign > 0

    @property
    def often_crosses_zero(self) -> bool:
        """Whether wide noise runs through zero, so that a value next to zero is like any other."""
        return self.ratios.spares_zeros and not self.stops_at_zero


@dataclasses.dataclass(frozen=True)
class Models:
    """Arrays with one row for each group, in the units of the data. p counts the intercept.

    A line is the slope of each predictor about origins + centres, 0 if it is aliased, and then a
    constant to add. A scale is that of a row of weight 1.
    """

    status: np.ndarray
    rows: Ints  # the rows that were fitted, or were too few
    ranks: Ints  # the predictors that are not aliased ...
    columns: Ints  # [p] ... which come first in this order
    origins: Floats  # [p] taken from large integers and times before anything else
    centres: Floats  # [p + 1] of the predictors and y
    spreads: Floats  # [p + 1]
    line: Floats  # [p + 1] the line that is reported
    judge: Floats  # [p + 1] the line against which rows are scored; the same but for "fuzzy"
    scale: Floats  # the estimator's own; 0 for an exact fit
    envelope: Floats  # half the width of a minimax line's band
    converged: Bools
    noise: Floats  # the scale for scoring, after ties and pooling
    unit: Floats  # the step in which y is recorded, or its rounding error
    rounding: Floats  # the relative rounding error of y
    least_size: Floats  # the floor under a row's expected size
    usual_zeros: Bools  # whether the table's chance of a zero holds for the group
    factors: Floats  # [p·p] XᵀWX as kernels.design.whiten leaves it; no columns if no row is to be judged
    null: Floats  # [2, 3] for fitted and for new rows: the stretch, dof and normaliser of their t

    def __len__(self) -> int:
        return len(self.status)

    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def take(self, groups: Ints) -> "Models":
        return Models(**{name: array[groups] for name, array in self.arrays().items()})

    @classmethod
    def concatenate(cls, parts: Sequence["Models"]) -> "Models":
        return cls(
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].arrays()}
        )


def errors_of_fit(
    table: Floats, start: int, groups: Ints, units: Models | Standardised, factors: Floats
) -> Floats:
    """The standard error, in scales, of the fitted value of each row from `start` on; NaN if it has none.

    `table` is laid out as that of `Values`, with spare floats after each of its rows.
    """
    errors, scratch = np.empty(len(groups) + WIDTH), np.empty(units.columns.shape[1] * WIDTH)
    fit_errors(table, start, groups, units.columns, units.centres, units.spreads, factors, scratch, errors)
    return errors[: len(groups)]
