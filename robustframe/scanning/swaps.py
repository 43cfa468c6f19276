"""Finding two cells of a row that hold each other's values.

A swap between two parts of a sum keeps the sum, so the sharpest model of each part vouches for it. Here each
of the two cells answers to a model that does not use the other.
"""

from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats, Ints
from robustframe.scanning.columns import on_grid
from robustframe.scanning.matrix import Matrix, best_in_row
from robustframe.scanning.models import NO_COLUMN, Cells
from robustframe.scanning.odds import Evidence

# A swap is weighed where a cell's surprise exceeds the first, and would be under the second after the swap.
_FAR, _NEAR = 3.0, 5.0
# The partner is one of the cell's predictors, or at most this many judged columns away.
_REACH = 12
# The share of swaps that is with the next column on one side. That of a further one falls with its distance.
_NEXT, _FURTHER = 0.5, 0.25
# The log odds against a swap that would give a column more decimals than it ever has.
_OFF_GRID = 12.0


class Swaps(NamedTuple):
    """At most one for a row."""

    first: Cells
    second: Cells
    odds: Floats  # the log odds of the swap against all other readings of the two cells

    def take(self, which: Ints) -> "Swaps":
        return Swaps(self.first.take(which), self.second.take(which), self.odds[which])


def find_swaps(evidence: Evidence, context: Matrix, models: Ints, surprise: Floats) -> Swaps:
    """`context` has the cells that may predict. `models` and `surprise` are those of each cell so far."""
    first, partners = _pairs(evidence, models, surprise)
    values, guess = evidence.matrix.values, evidence.models.guess(context, first, partners, models[first])
    possible = (guess.surprise(values[first]) > _FAR) & (guess.surprise(values[partners, first.rows]) < _NEAR)
    first = first.take(possible)
    second = Cells(partners[possible], first.rows)
    odds = _prior(evidence, first, second) + _support(evidence, context, first, second)
    odds += _support(evidence, context, second, first)

    swaps = Swaps(first, second, odds).take(np.flatnonzero(odds > 0))
    swaps = swaps.take(best_in_row(swaps.first.rows, swaps.odds))
    swaps = swaps._replace(odds=swaps.odds - _harm(evidence, context, swaps, models))
    return swaps.take(np.flatnonzero(swaps.odds > 0))


def _pairs(evidence: Evidence, models: Ints, surprise: Floats) -> tuple[Cells, Ints]:
    """Each surprising cell with the columns near it, and each other cell with its predictors."""
    cells, judged = evidence.cells, evidence.matrix.judged
    far = cells.take(surprise[cells] > _FAR)
    places = judged.searchsorted(far.columns)[:, None] + np.delete(np.arange(-_REACH, _REACH + 1), _REACH)
    which, step = np.nonzero((places >= 0) & (places < len(judged)))
    predictors = evidence.models.x[:, models[cells]]
    place, user = np.nonzero(predictors != NO_COLUMN)
    first = Cells._make(map(np.concatenate, zip(far.take(which), cells.take(user), strict=True)))
    partners = np.concatenate([judged[places[which, step]], predictors[place, user]])
    known = evidence.known[partners, first.rows]
    return first.take(known), partners[known]


def _prior(evidence: Evidence, first: Cells, second: Cells) -> Floats:
    judged = evidence.matrix.judged
    distance = np.abs(judged.searchsorted(first.columns) - judged.searchsorted(second.columns))
    return np.asarray(np.log(evidence.rates.swap * np.where(distance == 1, _NEXT, _FURTHER / distance)))


def _support(evidence: Evidence, context: Matrix, cells: Cells, partners: Cells) -> Floats:
    """The log density of the partner's value here, less that of the cell's own, sound or slipped."""
    guess, theirs = evidence.models.guess(context, cells, partners.columns), evidence.matrix.values[partners]
    as_it_is = np.log(evidence.sound(cells, guess)) + np.logaddexp(0, evidence.odds(cells, guess))
    penalty = _OFF_GRID * ~on_grid(theirs, evidence.matrix.units[cells.columns])
    return np.asarray(np.log(evidence.sound_if(cells, guess, theirs)) - as_it_is - penalty)


def _harm(evidence: Evidence, context: Matrix, swaps: Swaps, models: Ints) -> Floats:
    """The surprise that undoing each swap would add to the other cells of its row."""
    values, uses, rows = evidence.matrix.values, evidence.models.uses, swaps.first.rows
    first, second = (Cells(cells.columns, np.arange(len(rows))) for cells in (swaps.first, swaps.second))
    before, after = (context.take(rows).without(np.isnan(context.scaled[0][:, rows])) for _ in range(2))
    before.values[first], before.values[second] = values[swaps.first], values[swaps.second]
    after.values[first], after.values[second] = values[swaps.second], values[swaps.first]

    users = (uses[models[:, rows], first.columns] | uses[models[:, rows], second.columns]) & evidence.known[
        :, rows
    ]
    users[first] = users[second] = False
    others = Cells(*np.nonzero(users))
    own = values[others.columns, rows[others.rows]]
    added = evidence.models.guess(after, others).surprise(own) - evidence.models.guess(
        before, others
    ).surprise(own)
    return np.asarray(np.maximum(np.bincount(others.rows, added, len(rows)), 0.0))
