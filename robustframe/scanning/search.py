"""Forward selection of predictors on a few hundred rows, with the candidates of all paths fitted together."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats, Ints
from robustframe.scanning.lines import Form, doubt, regress
from robustframe.scanning.matrix import NO_KEY, Matrix, capped_mean, stretch

# A predictor or a key must narrow the noise by this share, and by more where rows are few.
LEAST_GAIN = 0.04
# Past the third, a predictor must gain more. That leaves little but the parts of a sum.
_FREE_PREDICTORS, _LATE_GAIN, _MOST_PREDICTORS = 3, 0.07, 10
_ROWS_PER_COEFFICIENT = 5

_SEARCH_ROWS = 400
# At each step so many predictors are fitted, of those that correlate at least so much with the residuals.
_TRIED, _LEAST_CORRELATION = 2, 0.2
# The second is fitted only if it correlates this much of what the first does.
_RIVAL = 0.8
# Residuals past this quantile are capped, so that slips in any of a model's columns do not count.
SOUND_SHARE = 0.85
# Paths are walked so many at a time, since each holds a number for every column and searched row.
_PATHS = 64


class Start(NamedTuple):
    form: Form
    barred: tuple[int, ...] = ()  # the columns that this path may not use


def loss(sizes: Floats, stretches: Floats, unit: float) -> Floats:
    """Each row's negative log likelihood in the units of y, which compares plain with log models.

    `sizes` are absolute residuals. The noise is a t with 4 degrees of freedom, cut off at 8 widths.
    """
    known = sizes[np.isfinite(sizes)]
    if len(known) < _ROWS_PER_COEFFICIENT:
        return np.full(len(sizes), np.nan)
    widths = capped_mean(known, SOUND_SHARE) * stretches + unit / 4
    return np.asarray(np.log(widths) + 2.5 * np.log(1 + np.minimum(sizes * stretches / widths, 8.0) ** 2 / 5))


def _neighbours(groups: Ints) -> tuple[Ints, Ints]:
    """Pairs of rows of one group, early rows first. Their differences are free of the group's level."""
    order = groups.argsort(kind="stable")
    paired = np.flatnonzero(groups[order[1:]] == groups[order[:-1]])
    paired = paired[order[paired].argsort()]
    return order[paired], order[paired + 1]


def _unit_rows(rows: Floats) -> Floats:
    """Centred, and of length 1 or 0, so that a product of two is their correlation."""
    rows = rows - rows.mean(axis=-1, keepdims=True)
    lengths = np.sqrt(np.einsum("...r,...r->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, np.inf))


def _softened(rows: Floats) -> Floats:
    """Clipped at twice their mean size, so that a few slips do not decide a correlation."""
    bound = 2 * np.abs(rows).mean(axis=-1, keepdims=True)
    return _unit_rows(np.clip(rows, -bound, bound))


class _View:
    """The rows on which paths of one scale and key are searched. Under a key they are differences of rows."""

    def __init__(self, scaled: Floats, first: Ints, second: Ints | None) -> None:
        self.first, self._second = first, second
        self.data = self.of(scaled)
        ordered, known = np.sort(self.data), np.isfinite(self.data).sum(axis=1, keepdims=True)
        low, middle, high = (
            np.take_along_axis(ordered, (share * known).astype(np.int64), axis=1)
            for share in (0.02, 0.5, 0.98)
        )
        self.tamed = _unit_rows(np.nan_to_num(np.clip(self.data, low, high) - middle))
        self.softened = _softened(self.tamed)

    def of(self, values: Floats) -> Floats:
        return values[..., self.first] - (0.0 if self._second is None else values[..., self._second])


class _Path:
    def __init__(self, start: Start, view: _View, matrix: Matrix) -> None:
        (self.form, self._barred), self._view = start, view
        self._y, self._unit = view.of(self.form.response(matrix)), matrix.units[self.form.y]
        self._stretches = stretch(matrix.values[self.form.y, view.first], self.form.knee(matrix))
        known = self._y[np.isfinite(self._y)]
        self._residuals = self._y - (np.median(known) if len(known) else 0.0)
        self._loss = loss(np.abs(self._residuals), self._stretches, self._unit)
        self.slopes = np.empty(0)
        self._free = view.tamed  # the columns, less what the chosen predictors explain of them

    def candidates(self) -> list[int]:
        known = np.isfinite(self._residuals)
        residuals, chosen = self._residuals[known], len(self.form.x)
        if len(residuals) < _ROWS_PER_COEFFICIENT * (chosen + 2) or chosen == _MOST_PREDICTORS:
            return []
        bound, target = np.sort(np.abs(residuals))[int(SOUND_SHARE * len(residuals))], np.zeros(len(known))
        target[known] = _unit_rows(np.clip(residuals, -bound, bound))
        strength = np.abs(
            np.einsum("cr,r->c", _softened(self._free) if chosen else self._view.softened, target)
        )
        strength[[self.form.y, *self.form.x, *self._barred]] = 0.0
        best = np.argsort(-strength, kind="stable")[:_TRIED]
        return [
            int(column)
            for column in best
            if strength[column] >= max(_LEAST_CORRELATION, _RIVAL * strength[best[0]])
        ]

    def problem(self, column: int) -> Floats:
        return np.vstack([self._y, self._view.data[[*self.form.x, column]]])

    def advance(self, tried: Iterable[tuple[int, Floats]]) -> bool:
        """Take the best of these columns, each given with its fitted line, if it gains enough."""
        rows = max(int(np.isfinite(self._loss).sum()), 1)
        best, most = None, (LEAST_GAIN if len(self.form.x) < _FREE_PREDICTORS else _LATE_GAIN) + 2 / rows
        for column, line in tried:
            residuals = self._y - line[0] - np.einsum("c,cr->r", line[1:], self.problem(column)[1:])
            sizes = np.abs(residuals) * doubt(len(line), int(np.isfinite(residuals).sum()))
            losses = loss(sizes, self._stretches, self._unit)
            # A row that the new model cannot predict gains nothing.
            if (gain := float(np.nansum(self._loss - losses)) / rows) > most:
                best, most = (column, line[1:], residuals, losses), gain
        if best is None:
            return False
        column, self.slopes, self._residuals, self._loss = best
        self.form = self.form._replace(x=(*self.form.x, column))
        direction = _unit_rows(self._free[column])
        self._free = self._free - np.einsum("cr,r->c", self._free, direction)[:, None] * direction
        return True


class Search:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._views: dict[tuple[bool, int], _View] = {}
        self.pairs = {key: _neighbours(matrix.groups[key]) for key in range(NO_KEY + 1, len(matrix.groups))}

    def walk(self, starts: list[Start]) -> dict[Form, Floats]:
        """Every form on the path from each start, with its slopes."""
        forms = {start.form: np.empty(0) for start in starts}
        starts = [start for start in starts if start.form.key == NO_KEY or len(self.pairs[start.form.key][0])]
        for first in range(0, len(starts), _PATHS):
            paths = [
                _Path(start, self._view(start.form), self._matrix) for start in starts[first : first + _PATHS]
            ]
            while paths:
                steps = [(path, path.candidates()) for path in paths]
                lines = iter(regress([path.problem(column) for path, columns in steps for column in columns]))
                paths = [path for path, columns in steps if path.advance([(c, next(lines)) for c in columns])]
                forms |= {path.form: path.slopes for path in paths}
        return forms

    def _view(self, form: Form) -> _View:
        """A column with many gaps is searched on rows of its own. The others share theirs."""
        first, second = self.pairs.get(form.key, (np.arange(len(self._matrix)), None))
        present = np.isfinite(form.response(self._matrix))
        known = present[first] if second is None else present[first] & present[second]
        is_shared = known[:_SEARCH_ROWS].mean() >= 0.6 or not known.any()
        if is_shared and (form.logged, form.key) in self._views:
            return self._views[form.logged, form.key]
        rows = np.flatnonzero(known | is_shared)[:_SEARCH_ROWS]
        view = _View(
            self._matrix.scaled[int(form.logged)], first[rows], None if second is None else second[rows]
        )
        if is_shared:
            self._views[form.logged, form.key] = view
        return view
