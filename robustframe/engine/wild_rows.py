"""Rows whose predictors contradict each other: one is wild, while its nearly collinear twin is ordinary.

A line can drop the wild predictor for its twin at no cost. It then runs through the row, which would look
sound. So such rows take no part in the fit, and are flagged whatever their y.
"""

import numpy as np

from robustframe.engine.design import SPARE_ROWS, Standardised
from robustframe.engine.estimation import whitened_design
from robustframe.engine.models import Models, errors_of_fit
from robustframe.kernels.views import Bools, Floats, Ints

# A predictor is wild this many spreads from its centre: twenty standard deviations, as a lost decimal point
# leaves it. It must also be this many times as far out as y, or the row is merely a large one.
_WILD, _OUT_OF_PROPORTION = 30.0, 10.0


def _wildness(table: Floats, groups: Ints, units: Models | Standardised) -> Floats:
    """For each row of a table laid out as that of `Values`, the spreads by which it is wild; or 0."""
    distances = np.abs(table - units.centres[groups].T) / units.spreads[groups].T
    farthest = distances[:-1].max(axis=0)
    return np.where(farthest > np.maximum(_WILD, _OUT_OF_PROPORTION * distances[-1]), farthest, 0.0)


def contradictory_rows(
    table: Floats, groups: Ints, fit_errors: Floats, units: Models | Standardised, factors: Floats
) -> Ints:
    """The wild rows that lie much farther from the fitted rows in all predictors together than in any one."""
    joint = fit_errors / factors[:, 0].take(groups)  # That factor is the error at the centre.
    rows = np.flatnonzero(joint > _OUT_OF_PROPORTION * _WILD)
    alone = _wildness(table[:, rows], groups[rows], units)
    return rows[(alone > 0.0) & (joint[rows] > _OUT_OF_PROPORTION * alone)]


def without_contradictory_rows(data: Standardised) -> Standardised:
    batch, groups, table = data.batch, data.batch.groups, data.batch.values.table
    if data.width < 3 or not batch.intercept or not (suspects := _reach_far(data) & (data.sizes > 0)).any():
        return data
    rows = np.flatnonzero(suspects[groups] & batch.fitted)
    weights = np.ones(len(groups))
    weights[rows] = _wildness(table[:, rows], groups[rows], data) == 0.0
    factors, _ = whitened_design(data, data.design, weights)
    rows = contradictory_rows(table, groups, errors_of_fit(table, 0, groups, data, factors), data, factors)
    rows = rows[weights[rows] == 0.0]
    sizes = batch.sizes - np.bincount(groups[rows], minlength=data.count)
    can_spare = sizes >= data.width + SPARE_ROWS
    rows = rows[can_spare[groups[rows]]]
    if not len(rows):
        return data
    left_out = ~batch.fitted
    left_out[rows] = True
    order = np.argsort(2 * groups + left_out, kind="stable")
    narrowed = Standardised(batch.reordered(order, np.where(can_spare, sizes, batch.sizes)))
    narrowed.origins = data.origins  # The values are measured from these already.
    return narrowed


def _reach_far(data: Standardised) -> Bools:
    """The groups that may have a wild row, by a test that costs one pass."""
    batch, predictors = data.batch, slice(int(data.batch.intercept), -1)
    low, high = (batch.reduce(extreme, batch.values.table[predictors]).T for extreme in (np.fmin, np.fmax))
    centres, spreads = data.centres[:, predictors], data.spreads[:, predictors]
    return np.asarray((np.maximum(high - centres, centres - low) > _WILD * spreads).any(axis=1))
