"""Scoring the cells of some rows, so that one wrong cell does not also flag the cells that it predicts.

In each row the cell that best explains the row's surprises takes the blame. It is then
set aside, and the cells that it predicted are scored again by models that do without it.
"""

from collections.abc import Iterator

import numpy as np

from robustframe.kernels.cells import NO_COLUMN
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.scanning.matrix import Matrix, best_in_row
from robustframe.scanning.models import CellIndex, Guess
from robustframe.scanning.odds import CellEvidence
from robustframe.scanning.swaps import find_swaps

# A cell with a score above this may take the blame.
SUSPECT = -3.0
# A cell is gross if its column's median alone gives it a higher score than this.
_GROSS = -2.0
# A cell with less surprise than this cannot be gross, and need not be scored to know it.
_GROSS_SURPRISE = 2.5
_MOST_BLAMED = 3
# The log odds against a slip having reached a cell's predictors too, as it does a derived column.
_SHARED_SLIP = 4.0


class CellVerdicts:
    """Arrays [column, row]. A cell that is not judged has NaN for a score."""

    def __init__(self, evidence: CellEvidence) -> None:
        self.evidence, matrix = evidence, evidence.matrix
        shape = matrix.values.shape
        self.scores = np.full(shape, np.nan)
        self.models = np.repeat(evidence.models.first[:, None], len(matrix), axis=1)  # the one that judged it
        self.partners = np.full(shape, NO_COLUMN)  # the column with which it seems to be swapped
        self.swap_odds = np.zeros(len(matrix))  # for each row
        self._surprise = np.zeros(shape)
        self._open = evidence.known.copy()  # not blamed so far
        # The cells that may still predict. Setting one aside must not change the evidence's own matrix.
        self._context = Matrix(matrix.columns, matrix.values, matrix.groups.copy())

        for cells in self._open_cells():
            self._score(cells)
        agreeing = self._set_gross_aside()
        self._blame_swaps()
        rows = np.arange(len(matrix))
        for _ in range(_MOST_BLAMED):
            rows = self._blame_one(rows)
        for cells in self._open_cells():
            self._judge_without_leading(cells)
        self._judge_without_each_other(agreeing)
        self._spare_expected_values()
        for column in matrix.judged:
            self.scores[column, np.isinf(matrix.values[column])] = np.inf

    def guess(self, cells: CellIndex) -> Guess:
        """What was expected of these cells when they got their scores."""
        return self.evidence.models.guess(self.evidence.matrix, cells, start=self.models[cells])

    def ranges(self, cells: CellIndex) -> tuple[Floats, Floats, Floats]:
        """The expected value of each cell and the ends of its range, as a person is shown them."""
        guess, columns = self.guess(cells), self.evidence.matrix.columns
        least = np.array([-np.inf if column.negatives else 0.0 for column in columns])[cells.columns]
        expected, lower, upper = np.maximum([guess.expected, *guess.bounds()], least)
        return expected, lower, upper

    def _is_in_range(self, cells: CellIndex) -> Bools:
        values, (_, lower, upper) = self.evidence.matrix.values[cells], self.ranges(cells)
        return (lower <= values) & (values <= upper)

    def _open_cells(self) -> Iterator[CellIndex]:
        """One column at a time, so that their arrays stay in the processor's cache."""
        for column in self.evidence.matrix.judged:
            rows = np.flatnonzero(self._open[column])
            yield CellIndex(np.full(len(rows), column), rows)

    def _judge_without_leading(self, cells: CellIndex) -> None:
        """A cell's leading predictor may be a copy of it, which vouches for a wrong value too."""
        models = self.evidence.models
        cells = cells.take(models.leading[self.models[cells]] != NO_COLUMN)
        first = self.models[cells]
        self._overrule(cells, models.guess(self._context, cells, hidden=models.leading[first], start=first))

    def _judge_without_each_other(self, gross: CellIndex) -> None:
        """Gross cells that agree may be one slip and the cells that were computed from it."""
        self._context.set_aside(*gross)
        cells = gross.take(self._open[gross])
        self._overrule(cells, self.evidence.models.guess(self._context, cells))

    def _overrule(self, cells: CellIndex, guess: Guess) -> None:
        """Flag the cells that this second opinion finds wrong, despite the odds against a shared slip."""
        far = np.flatnonzero(self.evidence.surprise(cells, guess) > _SHARED_SLIP)
        cells, guess = cells.take(far), guess.take(far)
        scores = self.evidence.odds(cells, guess).score - _SHARED_SLIP
        is_worse = scores > np.maximum(self.scores[cells], 0.0)
        overruled = cells.take(is_worse)
        self.scores[overruled], self.models[overruled] = scores[is_worse], guess.model[is_worse]

    def _spare_expected_values(self) -> None:
        """A value within its range is not flagged, however wide the range. A person could not see why."""
        cells = CellIndex(*np.nonzero((self.scores > 0) & (self.partners == NO_COLUMN)))
        within = cells.take(self._is_in_range(cells))
        self.scores[within] = -np.logaddexp(0, -self.scores[within])

    def _score(self, cells: CellIndex, hidden: Ints | None = None) -> None:
        """Judge the cells afresh, each without the column that is `hidden` from it."""
        guess = self.evidence.models.guess(self._context, cells, hidden)
        self.scores[cells], self._surprise[cells], _ = self.evidence.odds(cells, guess)
        self.models[cells] = guess.model

    def _users(self, cells: CellIndex) -> tuple[CellIndex, Ints]:
        """The unblamed cells that these predict, and for each the number of its predictor among them."""
        uses = self.evidence.models.uses[self.models[:, cells.rows], cells.columns]
        columns, which = np.nonzero(uses & self._open[:, cells.rows])
        return CellIndex(columns, cells.rows[which]), which

    def _set_aside(self, cells: CellIndex) -> None:
        self._context.set_aside(*cells)
        self._score(self._users(cells)[0])

    def _set_gross_aside(self) -> CellIndex:
        """A gross cell predicts nothing, unless its row agrees with it. Returns the cells that agree."""
        evidence = self.evidence
        cells = CellIndex(*np.nonzero((evidence.alone > _GROSS_SURPRISE) & evidence.known))
        gross = cells.take(evidence.odds(cells, evidence.guess_alone(cells)).score > _GROSS)
        users, which = self._users(gross)
        doubted = self.scores[gross] > SUSPECT
        doubted[which[self.scores[users] > SUSPECT]] = True
        self._set_aside(gross.take(doubted))
        return gross.take(~doubted)

    def _blame_swaps(self) -> None:
        first, second, odds = find_swaps(self.evidence, self._context, self.models, self._surprise)
        self.swap_odds[first.rows] = odds
        for cells, partners in ((first, second), (second, first)):
            self._score(cells, partners.columns)
            alone = self.scores[cells]
            # The cell is wrong if it holds a slip of its own, or else if the two were swapped.
            self.scores[cells] = np.logaddexp(alone, odds + np.logaddexp(0, alone))
            self.partners[cells], self._open[cells] = partners.columns, False
        self._set_aside(first)
        self._set_aside(second)

    def _blame_one(self, rows: Ints) -> Ints:
        """Blame a cell in each of these rows that has a suspect. Returns those rows."""
        columns, which = np.nonzero((self.scores[:, rows] > SUSPECT) & self._open[:, rows])
        suspects = CellIndex(columns, rows[which])
        # A value within its range is never flagged, so it could not answer for the flags that it clears.
        suspects = suspects.take(~self._is_in_range(suspects))
        users, which = self._users(suspects)
        without = self.evidence.models.guess(self._context, users, suspects.columns[which])
        eased = self._surprise[users] - self.evidence.surprise(users, without)
        relief = np.bincount(which, eased, len(suspects.rows))
        blamed = suspects.take(best_in_row(suspects.rows, self.scores[suspects] + relief))
        self._open[blamed] = False

        # Blame moves a flag, and never drops it: the blamed cell answers for the flags that it clears.
        users, which = self._users(blamed)
        before = self.scores[users]
        self._set_aside(blamed)
        is_cleared = (before > 0) & ((self.scores[users] <= 0) | self._is_in_range(users))
        is_lost = is_cleared & (self.scores[blamed][which] <= 0)
        np.maximum.at(self.scores, blamed.take(which[is_lost]), before[is_lost])
        return blamed.rows
