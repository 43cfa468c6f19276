"""Which models each column gets: a ladder of them, from the sharpest down to the column's median.

A cell is judged by the first model whose predictors its row has. That one rule serves missing values, small
groups, and cells that were set aside as suspect.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from robustframe.kernels.views import Floats
from robustframe.scanning.columns import FEWEST_VALUES
from robustframe.scanning.lines import Form, Lines, fit_lines, shared_slopes
from robustframe.scanning.matrix import NO_KEY, Matrix, capped_mean, stretch
from robustframe.scanning.search import LEAST_GAIN, SOUND_SHARE, Search, Start, loss

# Models and keys are compared on this many rows.
_COMPARED_ROWS = 4096
# Of two models that do about equally well, the one with fewer predictors comes first.
_PREDICTOR_COST = 0.01


def choose(matrix: Matrix, is_given: bool) -> list[Lines]:
    """The ladders of all judged columns, in turn. If the one key `is_given`, every column tries it."""
    search, ranking = Search(matrix), _Ranking(matrix)
    scales = {int(y): [False] if np.isnan(matrix.knees[y]) else [False, True] for y in matrix.judged}
    ranking.add(search.walk([Start(Form(y, logged)) for y in scales for logged in scales[y]]))

    starts, regrouped = [], []
    for y in scales:
        main = ranking.best(y)
        keys = [key for key in search.pairs if key != matrix.columns[y].key]
        for_y = keys[0] if is_given else _best_key(Form(y, scales[y][-1]).response(matrix), keys, search)
        for_rest = _best_key(ranking.residuals(main), keys, search) if main.x else NO_KEY
        if main.x:
            starts.append(_spare(main))
        if for_y != NO_KEY:
            starts += [Start(Form(y, logged, for_y)) for logged in scales[y]]
        if for_rest != NO_KEY:
            regrouped.append(main._replace(key=for_rest))
            starts.append(Start(Form(y, main.logged, for_rest)))
    ranking.add([*search.walk(list(dict.fromkeys(starts))), *regrouped])

    keyed = [form for y in scales if (form := ranking.best(y, keyed=True)).key != NO_KEY and form.x]
    ranking.add([*search.walk(list(map(_spare, keyed))), *(form._replace(own_slopes=True) for form in keyed)])
    return [lines for y in scales for lines in ranking.ladder(y)]


def _spare(form: Form) -> Start:
    """A path without the form's first predictor, for the rows that lack it or in which it is suspect."""
    return Start(form._replace(x=()), form.x[:1])


def _best_key(values: Floats, keys: list[int], search: Search) -> int:
    """The key whose groups hold the most similar values, if they are more similar than any two rows."""
    best, least = NO_KEY, (1 - LEAST_GAIN) * _mean_gap(np.diff(values[:_COMPARED_ROWS]))
    for key in keys:
        first, second = (rows[:_COMPARED_ROWS] for rows in search.pairs[key])
        if (gap := _mean_gap(values[first] - values[second])) < least:
            best, least = key, gap
    return best


def _mean_gap(differences: Floats) -> float:
    sizes = np.abs(differences[np.isfinite(differences)])
    return float(capped_mean(sizes, SOUND_SHARE)) if len(sizes) >= FEWEST_VALUES else np.inf


class _Ranking:
    """The forms that were fitted so far, and what each gains over its column's plain median."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._head = matrix, matrix.take(slice(_COMPARED_ROWS))
        self._lines: dict[Form, Lines] = {}
        self._gains: dict[int, dict[Form, float]] = defaultdict(dict)
        self._plain: dict[int, Floats] = {}

    def add(self, forms: Iterable[Form]) -> None:
        """A column's first form must be its plain median."""
        new = [form for form in dict.fromkeys(forms) if form not in self._lines]
        for lines in fit_lines(new, shared_slopes(new, self._matrix), self._matrix):
            self._lines[lines.form] = lines
            self._gains[lines.form.y][lines.form] = self._gain(lines)

    def _gain(self, lines: Lines) -> float:
        form, head = lines.form, self._head
        sizes = np.abs(form.response(head) - lines.predict(head)) * lines.doubt[head.groups[form.key]]
        losses = loss(sizes, stretch(head.values[form.y], form.knee(head)), head.units[form.y])
        drops = self._plain.setdefault(form.y, losses) - losses
        drops = drops[np.isfinite(drops)]
        cost = LEAST_GAIN * ((form.key != NO_KEY) + form.own_slopes) + _PREDICTOR_COST * len(form.x)
        return float(drops.mean()) - cost if len(drops) >= FEWEST_VALUES else -np.inf

    def residuals(self, form: Form) -> Floats:
        return form.response(self._matrix) - self._lines[form].predict(self._matrix)

    def best(self, y: int, keyed: bool = False) -> Form:
        gains = self._gains[y]
        return max(gains, key=lambda form: (keyed and form.key != NO_KEY, gains[form]))

    def ladder(self, y: int) -> list[Lines]:
        """Best first, without the forms that a better one would always come before."""
        gains = self._gains[y]
        kept: list[Form] = []
        for form in sorted(gains, key=lambda form: -gains[form]):
            if not any(set(other.x) <= set(form.x) and other.key in (NO_KEY, form.key) for other in kept):
                kept.append(form)
        return [self._lines[form] for form in kept]
