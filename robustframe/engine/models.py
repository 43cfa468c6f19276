"""What fitting leaves behind: for each group, all that scoring a row needs."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from robustframe.engine.design import Standardised
from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.prediction import fit_errors
from robustframe.kernels.views import Bools, Floats, Ints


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
