"""Finding two cells of a row that hold each other's values.

A swap between two parts of a sum keeps the sum, so the sharpest model of each part vouches for it. Here each
of the two cells answers to a model that does not use the other.
"""

from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats, Ints
from robustframe.scanning.columns import on_grid
from robustframe.scanning.matrix import Matrix, best_in_row
from robustframe.scanning.models import CellIndex
from robustframe.scanning.odds import CellEvidence

# A swap is weighed where a cell's surprise exceeds _FAR, and would be under _NEAR with the swap undone.
_FAR, _NEAR = 3.7, 5.0
# It must take this much surprise from the two cells together, since the odds against any swap are long.
_LEAST_RELIEF = 4.0
# The partner is another part of the cell's sum, or at most this many judged columns away.
_REACH = 12
# _NEXT is the share of swaps with the next column on one side. A further one has _FURTHER over its distance.
_NEXT, _FURTHER = 0.5, 0.25
# The log odds against a swap that would give a column more decimals than it ever has.
_OFF_GRID = 12.0


class Swaps(NamedTuple):
    """At most one for a row."""

    first: CellIndex
    second: CellIndex
    odds: Floats  # the log odds of the swap against all other readings of the two cells

    def take(self, which: Ints) -> "Swaps":
        return Swaps(self.first.take(which), self.second.take(which), self.odds[which])


class _Pairs(NamedTuple):
    columns: Ints
    rows: Ints
    partners: Ints


def find_swaps(evidence: CellEvidence, context: Matrix, models: Ints, surprise: Floats) -> Swaps:
    """`context` has the cells that may predict. `models` and `surprise` are those of each cell so far."""
    first, second = _pairs(evidence, models, surprise)
    # Most pairs end at the first cell, and nearly all at the second.
    before, after = _surprises(evidence, context, first, second, models)
    kept = np.flatnonzero((before > _FAR) & (after < _NEAR))
    first, second, relief = first.take(kept), second.take(kept), (before - after)[kept]
    before, after = _surprises(evidence, context, second, first, models)
    kept = np.flatnonzero(relief + before - after > _LEAST_RELIEF)
    first, second = first.take(kept), second.take(kept)
    odds = _prior(evidence, first, second) + _support(evidence, context, first, second)
    odds += _support(evidence, context, second, first)

    swaps = Swaps(first, second, odds).take(np.flatnonzero(odds > 0))
    swaps = swaps.take(best_in_row(swaps.first.rows, swaps.odds))
    swaps = swaps._replace(odds=swaps.odds - _harm(evidence, context, swaps, models))
    return swaps.take(np.flatnonzero(swaps.odds > 0))


def _pairs(evidence: CellEvidence, models: Ints, surprise: Floats) -> tuple[CellIndex, CellIndex]:
    """The two cells of each swap that is worth a look."""
    found = [_with_neighbours(evidence, surprise)]
    found += [_with_other_parts(evidence, models, column) for column in evidence.matrix.judged]
    columns, rows, partners = map(np.concatenate, zip(*found, strict=True))
    known = evidence.known[partners, rows]
    return CellIndex(columns, rows).take(known), CellIndex(partners, rows).take(known)


def _with_neighbours(evidence: CellEvidence, surprise: Floats) -> _Pairs:
    """Each surprising cell, with each judged column within reach."""
    judged = evidence.matrix.judged
    columns, rows = np.nonzero(surprise > _FAR)
    steps = np.r_[-_REACH:0, 1 : _REACH + 1]
    places = judged.searchsorted(columns)[:, None] + steps
    cell, step = np.nonzero((places >= 0) & (places < len(judged)))
    return _Pairs(columns[cell], rows[cell], judged[places[cell, step]])


def _with_other_parts(evidence: CellEvidence, models: Ints, column: int) -> _Pairs:
    """Each cell of the column, with each column that its model subtracts."""
    subtracts = evidence.models.subtracts
    ladder = slice(evidence.models.first[column], evidence.models.last[column])
    parts = np.flatnonzero(subtracts[ladder].any(axis=0))
    rows, part = np.nonzero(subtracts[:, parts][models[column]] & evidence.known[column, :, None])
    return _Pairs(np.full(len(rows), column), rows, parts[part])


def _surprises(
    evidence: CellEvidence, context: Matrix, cells: CellIndex, partners: CellIndex, models: Ints
) -> tuple[Floats, Floats]:
    """Of each cell's own value, and of its partner's in its place."""
    guess = evidence.models.guess(context, cells, hidden=partners.columns, start=models[cells])
    values = evidence.matrix.values
    return guess.weigh(values[cells]).surprise, guess.weigh(values[partners]).surprise


def _prior(evidence: CellEvidence, first: CellIndex, second: CellIndex) -> Floats:
    """The log odds of each swap before its values are seen. Neighbours are swapped most often."""
    judged = evidence.matrix.judged
    distance = np.abs(judged.searchsorted(first.columns) - judged.searchsorted(second.columns))
    return np.asarray(np.log(evidence.rates.swap * np.where(distance == 1, _NEXT, _FURTHER / distance)))


def _support(evidence: CellEvidence, context: Matrix, cells: CellIndex, partners: CellIndex) -> Floats:
    """The log density of the partner's value here, less that of the cell's own, sound or slipped."""
    guess, theirs = evidence.models.guess(context, cells, partners.columns), evidence.matrix.values[partners]
    odds = evidence.odds(cells, guess)
    as_it_is = np.log(odds.sound) + np.logaddexp(0, odds.score)
    penalty = _OFF_GRID * ~on_grid(theirs, evidence.matrix.units[cells.columns])
    return np.asarray(np.log(evidence.sound_if(cells, guess, theirs)) - as_it_is - penalty)


def _harm(evidence: CellEvidence, context: Matrix, swaps: Swaps, models: Ints) -> Floats:
    """The surprise that undoing each swap would add to the other cells of its row."""
    values, uses, rows = evidence.matrix.values, evidence.models.uses, swaps.first.rows
    # These two matrices have a row for each swap: as it stands, and with the swap undone.
    before, after = (context.take(rows).without(np.isnan(context.scaled[0][:, rows])) for _ in range(2))
    first, second = (CellIndex(cells.columns, np.arange(len(rows))) for cells in (swaps.first, swaps.second))
    before.values[first], before.values[second] = values[swaps.first], values[swaps.second]
    after.values[first], after.values[second] = values[swaps.second], values[swaps.first]

    is_user = uses[models[:, rows], first.columns] | uses[models[:, rows], second.columns]
    is_user[first] = is_user[second] = False
    users = CellIndex(*np.nonzero(is_user & evidence.known[:, rows]))
    own = values[users.columns, rows[users.rows]]
    now, then = (evidence.models.guess(each, users).weigh(own).surprise for each in (before, after))
    return np.asarray(np.maximum(np.bincount(users.rows, then - now, len(rows)), 0.0))
