"""Forward selection of predictors on a few hundred rows.

A path starts from a column's median. At each step it tries the column that correlates best with what is left
to explain, and it ends when that gains too little. The steps of many paths are fitted in one call.
"""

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
# A column that has a value in less than this share of those rows is searched on rows of its own.
_PRESENT_SHARE = 0.6
# A column is tried only if it correlates this much with the residuals.
_LEAST_CORRELATION = 0.2
# Residuals past this quantile are capped, so that slips do not count even where they are in half of the pairs
# of rows, as they are if 30% of the rows are wrong.
SOUND_SHARE = 0.5
# No residual costs more than one of this many widths, or frequent slips would make a vague model the best.
_FARTHEST = 4.0
# Paths are walked so many at a time, since each holds a number for every column and searched row.
_PATHS = 64


class Start(NamedTuple):
    form: Form
    barred: tuple[int, ...] = ()  # the columns that this path may not use


def loss(sizes: Floats, stretches: Floats, unit: float) -> Floats:
    """Each row's negative log likelihood in the units of y, which compares plain with log models.

    `sizes` are absolute residuals. The noise is a t with 4 degrees of freedom, cut off far out.
    """
    known = sizes[np.isfinite(sizes)]
    if len(known) < _ROWS_PER_COEFFICIENT:
        return np.full(len(sizes), np.nan)
    widths = capped_mean(known, SOUND_SHARE) * stretches + unit / 4
    distances = np.minimum(sizes * stretches / widths, _FARTHEST)
    return np.asarray(np.log(widths) + 2.5 * np.log(1 + distances**2 / 5))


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


def _tamed(rows: Floats) -> Floats:
    """Clipped at their 2% and 98% quantiles, with each gap filled by the median."""
    ordered, counts = np.sort(rows), np.isfinite(rows).sum(axis=1, keepdims=True)
    places = (counts * np.array([0.02, 0.5, 0.98])).astype(np.int64)
    low, middle, high = np.hsplit(np.take_along_axis(ordered, places, axis=1), 3)
    return _unit_rows(np.nan_to_num(np.clip(rows, low, high) - middle))


class _View:
    """The rows on which paths of one scale and key are searched. Under a key they are differences of rows."""

    def __init__(self, scaled: Floats, first: Ints, second: Ints | None) -> None:
        self.first, self._second = first, second
        self.data = self.of(scaled)
        self.tamed = _tamed(self.data)
        self.softened = _softened(self.tamed)

    def of(self, values: Floats) -> Floats:
        return values[..., self.first] - (0.0 if self._second is None else values[..., self._second])


class _Path:
    """A form that gains one predictor at a time."""

    def __init__(self, start: Start, view: _View, matrix: Matrix) -> None:
        self.form, self.slopes = start.form, np.empty(0)
        self._barred, self._view = start.barred, view
        self._y = view.of(self.form.response(matrix))
        self._unit = matrix.units[self.form.y]
        self._stretches = stretch(matrix.values[self.form.y, view.first], self.form.knee(matrix))
        known = self._y[np.isfinite(self._y)]
        self._residuals = self._y - (np.median(known) if len(known) else 0.0)
        self._loss = loss(np.abs(self._residuals), self._stretches, self._unit)
        self._unexplained = view.tamed  # the columns, less what the chosen predictors explain of them

    def candidate(self) -> int | None:
        """The column to try next, if any is worth a fit."""
        known = np.isfinite(self._residuals)
        residuals, chosen = self._residuals[known], len(self.form.x)
        if len(residuals) < _ROWS_PER_COEFFICIENT * (chosen + 2) or chosen == _MOST_PREDICTORS:
            return None
        bound = np.sort(np.abs(residuals))[int(SOUND_SHARE * len(residuals))]
        target = np.zeros(len(known))
        target[known] = _unit_rows(np.clip(residuals, -bound, bound))
        columns = _softened(self._unexplained) if chosen else self._view.softened
        correlations = np.nan_to_num(np.abs(np.einsum("cr,r->c", columns, target)))
        correlations[[self.form.y, *self.form.x, *self._barred]] = 0.0
        return int(correlations.argmax()) if correlations.max() >= _LEAST_CORRELATION else None

    def problem(self, column: int) -> Floats:
        """y and the predictors, with this column as the last."""
        return np.vstack([self._y, self._view.data[[*self.form.x, column]]])

    def advance(self, column: int, line: Floats) -> bool:
        """Take the column as a predictor, if the line that was fitted with it gains enough."""
        intercept, slopes = line[0], line[1:]
        residuals = self._y - intercept - np.einsum("c,cr->r", slopes, self.problem(column)[1:])
        sizes = np.abs(residuals) * doubt(len(line), int(np.isfinite(residuals).sum()))
        losses = loss(sizes, self._stretches, self._unit)

        rows = max(int(np.isfinite(self._loss).sum()), 1)
        gain = np.nansum(self._loss - losses) / rows  # A row that the line cannot predict gains nothing.
        least_gain = LEAST_GAIN if len(self.form.x) < _FREE_PREDICTORS else _LATE_GAIN
        if gain <= least_gain + 2 / rows:
            return False

        self.form, self.slopes = self.form._replace(x=(*self.form.x, column)), slopes
        self._residuals, self._loss = residuals, losses
        direction = _unit_rows(self._unexplained[column])
        overlaps = np.einsum("cr,r->c", self._unexplained, direction)
        self._unexplained = self._unexplained - np.outer(overlaps, direction)
        return True


def _step(paths: list[_Path]) -> list[_Path]:
    """Try a further predictor on each path. Returns the paths that took it."""
    tried = {path: column for path in paths if (column := path.candidate()) is not None}
    lines = regress([path.problem(column) for path, column in tried.items()])
    return [path for path, line in zip(tried, lines, strict=True) if path.advance(tried[path], line)]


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
            batch = starts[first : first + _PATHS]
            paths = [_Path(start, self._view(start.form), self._matrix) for start in batch]
            while paths := _step(paths):
                forms |= {path.form: path.slopes for path in paths}
        return forms

    def _view(self, form: Form) -> _View:
        """A column with many gaps is searched on rows of its own. The others share theirs."""
        first, second = self.pairs.get(form.key, (np.arange(len(self._matrix)), None))
        present = np.isfinite(form.response(self._matrix))
        known = present[first] if second is None else present[first] & present[second]
        is_shared = known[:_SEARCH_ROWS].mean() >= _PRESENT_SHARE or not known.any()
        if is_shared and (form.logged, form.key) in self._views:
            return self._views[form.logged, form.key]
        rows = np.flatnonzero(known | is_shared)[:_SEARCH_ROWS]
        scaled = self._matrix.scaled[int(form.logged)]
        view = _View(scaled, first[rows], None if second is None else second[rows])
        if is_shared:
            self._views[form.logged, form.key] = view
        return view
