"""All the models of a table side by side in flat arrays, and what they expect of any list of cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine.rows import offsets_of
from robustframe.kernels.cells import NO_COLUMN, Guesses, Ladders, expect, weigh
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.scanning.columns import Profile
from robustframe.scanning.lines import Lines
from robustframe.scanning.matrix import NO_KEY, Matrix, from_scale
from robustframe.scanning.noise import Scatter

# A sound value lies in its range with this chance.
COVERAGE = 0.99
# A slope within this factor of −1 hides much of a swap between a cell and that predictor.
_NEAR_ONE = 2.5


class CellIndex(NamedTuple):
    """Some cells of a matrix. As an index, it picks them from any array [column, row]."""

    columns: Ints
    rows: Ints

    def take(self, which: Ints | Bools) -> "CellIndex":
        return CellIndex(self.columns[which], self.rows[which])


class Weighed(NamedTuple):
    surprise: Floats  # how far each value's log density lies below that of the expected value
    density: Floats


class Guess(Guesses):
    def take(self, which: Ints) -> "Guess":
        return Guess._make(field[which] for field in self)

    def weigh(self, values: Floats) -> Weighed:
        weighed = Weighed(*np.empty((2, len(values))))
        weigh(self, values, *weighed)
        return weighed

    def bounds(self) -> tuple[Floats, Floats]:
        below = special.stdtrit(self.low_dof, (1 + COVERAGE) / 2) * self.low_width
        above = special.stdtrit(self.high_dof, (1 + COVERAGE) / 2) * self.high_width
        return from_scale(self.fitted - below, self.knee), from_scale(self.fitted + above, self.knee)


class CellModels:
    """The ladders of all judged columns, one after another. Each ends in its column's median."""

    def __init__(
        self, columns: Sequence[Profile], lines: Sequence[Lines], scatters: Sequence[Scatter]
    ) -> None:
        self._ladders = _ladders(columns, lines, scatters)
        ys, numbers = np.array([each.form.y for each in lines]), np.arange(len(columns))
        # The ends of each column's ladder. A column that is not judged has none, and gets some valid number.
        self.first = np.minimum(ys.searchsorted(numbers), len(ys) - 1)
        self.last = ys.searchsorted(numbers, "right") - 1
        # For each model: its first predictor, or NO_COLUMN.
        self.leading = np.array([each.form.x[0] if each.form.x else NO_COLUMN for each in lines])
        # [model, column]: whether it uses the column, as its key or as a predictor.
        self.uses = self._ladders.key_column[:, None] == numbers
        # [model, column]: whether the column has a slope near −1, as another part of the same sum has.
        self.subtracts = np.zeros_like(self.uses)
        for model, each in enumerate(lines):
            predictors = list(each.form.x)
            self.uses[model, predictors] = True
            self.subtracts[model, predictors] = (each.slopes > -_NEAR_ONE) & (each.slopes < -1 / _NEAR_ONE)

    def guess(
        self, matrix: Matrix, cells: CellIndex, hidden: Ints | None = None, start: Ints | None = None
    ) -> Guess:
        """By the first model whose predictors a cell's row has, and which does not use its `hidden` column.

        With `start`, the models before that one are passed over.
        """
        count, model = len(cells.rows), self.first[cells.columns] if start is None else start.copy()
        guess = Guess(model, *np.empty((len(Guess._fields) - 1, count)))
        hidden = np.full(count, NO_COLUMN) if hidden is None else hidden
        scaled = np.ascontiguousarray(matrix.scaled.reshape(2 * len(matrix.columns), len(matrix)))
        groups, rows, hidden = map(np.ascontiguousarray, (matrix.groups, cells.rows, hidden))
        expect(self._ladders, scaled, groups, rows, hidden, guess)
        return guess


def _ladders(columns: Sequence[Profile], lines: Sequence[Lines], scatters: Sequence[Scatter]) -> Ladders:
    forms = [each.form for each in lines]
    groups = np.array([len(each.doubt) for each in lines])
    starts, depth = offsets_of(groups)[:-1], max(len(form.x) for form in forms)
    x, coefficients = np.full((len(forms), depth), NO_COLUMN), np.zeros((groups.sum(), 1 + depth))
    for model, each in enumerate(lines):
        count, own_rows = len(each.form.x), slice(starts[model], starts[model] + groups[model])
        x[model, :count] = each.form.x
        coefficients[own_rows, : 1 + count] = each.coefficients.T
    key_columns = {column.key: number for number, column in enumerate(columns) if column.key != NO_KEY}
    stacked = Scatter._make(map(np.array, zip(*scatters, strict=True)))
    return Ladders(
        is_last=np.array([form.key == NO_KEY and not form.x for form in forms], np.int64),
        key=np.array([form.key for form in forms]),
        key_column=np.array([key_columns.get(form.key, NO_COLUMN) for form in forms]),
        x=x,
        origin=np.array([form.logged * len(columns) for form in forms]),
        knee=np.array([columns[form.y].knee if form.logged else np.nan for form in forms]),
        unit=np.array([columns[form.y].unit for form in forms]),
        start=starts,
        coefficients=coefficients,
        doubt=np.concatenate([each.doubt for each in lines]),
        floors=np.concatenate([each.floors for each in lines]),
        **stacked._asdict(),
        areas=np.sqrt(stacked.dofs) * special.beta(0.5, stacked.dofs / 2) / 2,
    )
