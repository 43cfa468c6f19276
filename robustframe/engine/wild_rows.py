"""Rows with a wild predictor and an ordinary y, in a model of several predictors.

Where two predictors are nearly collinear, a line can drop the wild one for its twin at no cost. It then runs
through the row, which would look sound. So such rows take no part in the fit, and are scored as new.
"""

import numpy as np

from robustframe.engine.design import SPARE_ROWS, Standardised
from robustframe.engine.models import Models
from robustframe.kernels.views import Bools, Floats, Ints

# A predictor is wild this many spreads from its centre: twenty standard deviations, as a lost decimal point
# leaves it. It must also be this many times as far out as y, or the row is merely a large one.
_WILD, _OUT_OF_PROPORTION = 30.0, 10.0


def _wildness(table: Floats, groups: Ints, centres: Floats, spreads: Floats) -> Floats:
    """For each row of a table laid out as that of `Values`, the spreads by which it is wild; or 0."""
    distances = np.abs(table - centres[groups].T) / spreads[groups].T
    farthest = distances[:-1].max(axis=0)
    return np.where(farthest > np.maximum(_WILD, _OUT_OF_PROPORTION * distances[-1]), farthest, 0.0)


def contradictory_rows(table: Floats, groups: Ints, fit_errors: Floats, models: Models) -> Ints:
    """The wild rows whose predictors break the relation that they have with each other in all other rows.

    Such a row lies much farther from those in all predictors together than in any one. The line's error there
    is so large that it would excuse any y.
    """
    joint = fit_errors / models.factors[:, 0].take(groups)  # That factor is the error at the centre.
    rows = np.flatnonzero(joint > _OUT_OF_PROPORTION * _WILD)
    alone = _wildness(table[:, rows], groups[rows], models.centres, models.spreads)
    return rows[(alone > 0.0) & (joint[rows] > _OUT_OF_PROPORTION * alone)]


def without_wild_rows(data: Standardised) -> Standardised:
    batch = data.batch
    if data.width - batch.intercept < 2 or not data.sizes.any():
        return data
    suspects = _reach_far(data) & (data.sizes > 0)
    if not suspects.any():
        return data
    fitted = np.ones(len(batch.groups), np.bool_) if batch.held_out is None else ~batch.held_out
    rows = np.flatnonzero(suspects[batch.groups] & fitted)
    rows = rows[_wildness(batch.values.table[:, rows], batch.groups[rows], data.centres, data.spreads) > 0.0]
    sizes = batch.sizes - np.bincount(batch.groups[rows], minlength=data.count)
    can_spare = sizes >= data.width + SPARE_ROWS
    rows = rows[can_spare[batch.groups[rows]]]
    if not len(rows):
        return data
    fitted[rows] = False
    order = np.argsort(2 * batch.groups + ~fitted, kind="stable")
    narrowed = Standardised(batch.reordered(order, np.where(can_spare, sizes, batch.sizes)))
    narrowed.origins = data.origins  # The values are measured from these already.
    return narrowed


def _reach_far(data: Standardised) -> Bools:
    """The groups that may have a wild row, by a test that costs one pass."""
    batch, predictors = data.batch, slice(int(data.batch.intercept), -1)
    low, high = (batch.reduce(extreme, batch.values.table[predictors]).T for extreme in (np.fmin, np.fmax))
    centres, spreads = data.centres[:, predictors], data.spreads[:, predictors]
    return np.asarray((np.maximum(high - centres, centres - low) > _WILD * spreads).any(axis=1))
