"""All the models of a table side by side in flat arrays, and what they expect of any list of cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.scanning.columns import Column
from robustframe.scanning.lines import Lines
from robustframe.scanning.matrix import Matrix, from_scale, stretch, to_scale
from robustframe.scanning.noise import Shape

NO_COLUMN = -1

# A sound value lies in its range with this chance.
COVERAGE = 0.99


class Cells(NamedTuple):
    """Some cells of a matrix. As an index, it picks them from any array [column, row]."""

    columns: Ints
    rows: Ints

    def take(self, which: Ints | Bools) -> "Cells":
        return Cells(self.columns[which], self.rows[which])


class Guess(NamedTuple):
    """The distribution of a sound value in each of some cells."""

    model: Ints
    knee: Floats  # of the model's scale
    fitted: Floats  # on that scale, as the widths are
    low_width: Floats
    high_width: Floats
    low_dof: Floats
    high_dof: Floats
    peak: Floats  # the density at the fitted value

    def take(self, which: Ints | Bools) -> "Guess":
        return Guess._make(field[which] for field in self)

    @property
    def expected(self) -> Floats:
        return from_scale(self.fitted, self.knee)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        below = special.stdtrit(self.low_dof, (1 + COVERAGE) / 2) * self.low_width
        above = special.stdtrit(self.high_dof, (1 + COVERAGE) / 2) * self.high_width
        return from_scale(self.fitted - below, self.knee), from_scale(self.fitted + above, self.knee)

    def surprise(self, values: Floats) -> Floats:
        """(ν + 1)/2 · log(1 + z²/ν): how far the log density of these values lies below its peak."""
        gap = to_scale(values, self.knee) - self.fitted
        is_low = gap < 0
        z = gap / np.where(is_low, self.low_width, self.high_width)
        dof = np.where(is_low, self.low_dof, self.high_dof)
        return np.asarray((dof + 1) / 2 * np.log1p(z * z / dof))

    def density(self, values: Floats) -> Floats:
        return np.asarray(self.peak * np.exp(-self.surprise(values)) / stretch(values, self.knee))


class Models:
    """The ladders of all judged columns, one after another. Each ends in its column's median."""

    def __init__(self, columns: Sequence[Column], lines: Sequence[Lines], shapes: Sequence[Shape]) -> None:
        forms, width = [each.form for each in lines], len(columns)
        depth, ys = max(len(form.x) for form in forms), np.array([form.y for form in forms])
        # The ends of each column's ladder. A column that is not judged has none, and gets some valid number.
        self.first = np.minimum(ys.searchsorted(np.arange(width)), len(ys) - 1)
        self.last = ys.searchsorted(np.arange(width), "right") - 1
        self._logged = np.array([form.logged for form in forms], np.int64)
        self._keys = np.array([form.key for form in forms])
        # [place, model]
        self.x = np.full((depth, len(forms)), NO_COLUMN)
        # [model, column]: as a predictor, or as its key
        self.uses = self._keys[:, None] == [column.key or -1 for column in columns]
        groups = np.array([len(each.doubt) for each in lines])
        self._starts = groups.cumsum() - groups
        self._coefficients = np.zeros((1 + depth, groups.sum()))
        for number, (form, _, coefficients, _) in enumerate(lines):
            self.x[: len(form.x), number], self.uses[number, list(form.x)] = form.x, True
            self._coefficients[: len(coefficients), self._starts[number] :][:, : groups[number]] = (
                coefficients
            )
        self._doubt = np.concatenate([each.doubt for each in lines])
        self._shape = Shape._make(
            np.ascontiguousarray(np.transpose(field)) for field in zip(*shapes, strict=True)
        )
        self._spans = np.diff(self._shape.knots, axis=0)
        self._rises = np.diff(self._shape.widths, axis=0) / np.where(self._spans > 0, self._spans, np.inf)
        # The area under one side of a t whose peak is 1.
        self._areas = np.sqrt(self._shape.dofs) * special.beta(0.5, self._shape.dofs / 2) / 2

    def guess(
        self, matrix: Matrix, cells: Cells, hidden: Ints | None = None, start: Ints | None = None
    ) -> Guess:
        """By the first model whose predictors a cell's row has, and which does not use its `hidden` column.

        With `start`, the models before that one are passed over.
        """
        model = self.first[cells.columns] if start is None else start.copy()
        fitted, line = np.empty(len(model)), np.empty(len(model), np.int64)
        pending = np.arange(len(model))
        while len(pending):
            tried = pending if hidden is None else pending[~self.uses[model[pending], hidden[pending]]]
            fitted[pending] = np.nan
            fitted[tried], line[tried] = self._predict(matrix, cells.rows[tried], model[tried])
            pending = pending[~np.isfinite(fitted[pending])]
            pending = pending[model[pending] < self.last[cells.columns[pending]]]
            model[pending] += 1
        return self._with_noise(matrix, cells.columns, model, fitted, self._doubt[line])

    def _predict(self, matrix: Matrix, rows: Ints, model: Ints) -> tuple[Floats, Ints]:
        groups = matrix.groups[self._keys[model], rows]
        line = self._starts[model] + np.maximum(groups, 0)
        fitted = np.where(groups >= 0, self._coefficients[0][line], np.nan)
        scaled, origins = matrix.scaled.reshape(-1), self._logged[model] * matrix.values.size + rows
        longer = np.arange(len(model))
        for x, slopes in zip(self.x, self._coefficients[1:], strict=True):
            longer = longer[x[model[longer]] != NO_COLUMN]
            fitted[longer] += slopes[line[longer]] * scaled[origins[longer] + x[model[longer]] * len(matrix)]
        return fitted, line

    def _with_noise(self, matrix: Matrix, columns: Ints, model: Ints, fitted: Floats, doubt: Floats) -> Guess:
        shape, knee = self._shape, np.where(self._logged[model], matrix.knees[columns], np.nan)
        width = shape.widths[0][model]
        for knots, spans, rises in zip(shape.knots[:-1], self._spans, self._rises, strict=True):
            width += rises[model] * np.clip(fitted - knots[model], 0.0, spans[model])
        rounding = matrix.units[columns] / 2 / stretch(from_scale(fitted, knee), knee)
        low, high = (np.sqrt((scales[model] * width * doubt) ** 2 + rounding**2) for scales in shape.scales)
        peak = 1 / (low * self._areas[0][model] + high * self._areas[1][model])
        return Guess(model, knee, fitted, low, high, shape.dofs[0][model], shape.dofs[1][model], peak)
