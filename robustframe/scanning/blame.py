"""Scoring the cells of some rows, so that one wrong cell does not also flag the cells that it predicts.

In each row the cell that best explains the row's surprises takes the blame. It keeps its score and is then
set aside, and the cells that it predicted are scored again by models that do without it.
"""

import numpy as np

from robustframe.kernels.cells import NO_COLUMN
from robustframe.kernels.views import Ints
from robustframe.scanning.matrix import Matrix, best_in_row
from robustframe.scanning.models import Cells, Guess
from robustframe.scanning.odds import Evidence
from robustframe.scanning.swaps import find_swaps

# A cell with a score above this may take the blame.
SUSPECT = -3.0
# A cell is gross if its column's median alone gives it this score. That takes at least that surprise.
_GROSS, _GROSS_SURPRISE = -2.0, 2.5
_MOST_BLAMED = 3


class Verdicts:
    """Arrays [column, row]. A cell that is not judged has NaN for a score."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, matrix = evidence, evidence.matrix
        shape = matrix.values.shape
        self.scores = np.full(shape, np.nan)
        self.models = np.repeat(evidence.models.first[:, None], len(matrix), axis=1)  # the one that judged it
        self.partners = np.full(shape, NO_COLUMN)  # the column with which it seems to be swapped
        self.swap_odds = np.zeros(len(matrix))
        self._surprise, self._open = np.zeros(shape), evidence.known.copy()
        self._context = Matrix(matrix.columns, matrix.values, matrix.groups.copy())  # for `set_aside`

        for column in matrix.judged:  # One at a time, their arrays stay in the processor's cache.
            rows = np.flatnonzero(evidence.known[column])
            self._score(Cells(np.full(len(rows), column), rows))
        self._set_gross_aside()
        self._blame_swaps()
        rows = np.arange(len(matrix))
        for _ in range(_MOST_BLAMED):
            rows = self._blame_one(rows)
        self._spare_expected_values()
        self.scores[matrix.judged] = np.where(np.isinf(matrix.values), np.inf, self.scores)[matrix.judged]

    def guess(self, cells: Cells) -> Guess:
        """What was expected of these cells when they got their scores."""
        return self.evidence.models.guess(self.evidence.matrix, cells, start=self.models[cells])

    def _spare_expected_values(self) -> None:
        """A value within its range is not flagged, however wide the range. A person could not see why."""
        cells = Cells(*np.nonzero((self.scores > 0) & (self.partners == NO_COLUMN)))
        values, (lower, upper) = self.evidence.matrix.values[cells], self.guess(cells).bounds()
        within = cells.take((lower <= values) & (values <= upper))
        self.scores[within] = -np.logaddexp(0, -self.scores[within])

    def _score(self, cells: Cells, hidden: Ints | None = None) -> None:
        guess = self.evidence.models.guess(self._context, cells, hidden)
        self.scores[cells], self._surprise[cells], _ = self.evidence.odds(cells, guess)
        self.models[cells] = guess.model

    def _users(self, cells: Cells) -> tuple[Cells, Ints]:
        """The unblamed cells that these predict, and for each the number of its predictor among them."""
        uses = self.evidence.models.uses[self.models[:, cells.rows], cells.columns]
        columns, which = np.nonzero(uses & self._open[:, cells.rows])
        return Cells(columns, cells.rows[which]), which

    def _set_aside(self, cells: Cells) -> None:
        self._context.set_aside(*cells)
        self._score(self._users(cells)[0])

    def _set_gross_aside(self) -> None:
        """Gross cells predict nothing, unless all agree: no minutes and no charge are no sign of a slip."""
        evidence = self.evidence
        cells = Cells(*np.nonzero((evidence.alone > _GROSS_SURPRISE) & evidence.known))
        gross = cells.take(evidence.odds(cells, evidence.guess_alone(cells)).score > _GROSS)
        users, which = self._users(gross)
        doubted = self.scores[gross] > SUSPECT
        doubted[which[self.scores[users] > SUSPECT]] = True
        self._set_aside(gross.take(doubted))

    def _blame_swaps(self) -> None:
        first, second, odds = find_swaps(self.evidence, self._context, self.models, self._surprise)
        self.swap_odds[first.rows] = odds
        for cells, partners in ((first, second), (second, first)):
            self._score(cells, partners.columns)
            alone = self.scores[cells]
            self.scores[cells] = np.logaddexp(alone, odds + np.logaddexp(0, alone))
            self.partners[cells], self._open[cells] = partners.columns, False
        self._set_aside(first)
        self._set_aside(second)

    def _blame_one(self, rows: Ints) -> Ints:
        """Blame a cell in each of these rows that has a suspect. Returns those rows."""
        columns, which = np.nonzero((self.scores[:, rows] > SUSPECT) & self._open[:, rows])
        suspects = Cells(columns, rows[which])
        users, which = self._users(suspects)
        without = self.evidence.models.guess(self._context, users, suspects.columns[which])
        relief = np.bincount(
            which, self._surprise[users] - self.evidence.surprise(users, without), len(columns)
        )
        blamed = suspects.take(best_in_row(suspects.rows, self.scores[suspects] + relief))
        self._open[blamed] = False
        self._set_aside(blamed)
        return blamed.rows
