"""Which models each column gets: a ladder of them, from the sharpest down to the column's median.

A cell is judged by the first model whose predictors its row has. That one rule serves missing values, small
groups, and cells that were set aside as suspect.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from robustframe.kernels.views import Bools, Floats
from robustframe.scanning.columns import FEWEST_VALUES
from robustframe.scanning.lines import Form, Lines, fit_lines, thinned, with_floors
from robustframe.scanning.matrix import NO_KEY, Matrix, capped_mean, stretch
from robustframe.scanning.search import LEAST_GAIN, SOUND_SHARE, Search, Start, loss

# Models and keys are compared on this many rows.
_COMPARED_ROWS = 2048
# A group's level is the median of at most this many rows, unless the groups are few.
_LEVEL_ROWS = 64
# So many of a column's models get stand-ins. Further ones serve only rows with several gaps.
_COVERED = 3
# Of two models that do about equally well, the one with fewer predictors comes first.
_PREDICTOR_COST = 0.01


def choose(matrix: Matrix, is_given: bool) -> list[Lines]:
    """The ladders of all judged columns, in turn. If the one key `is_given`, every column tries it."""
    search, ranking, judged = Search(matrix), _Ranking(matrix), matrix.judged.tolist()

    # First come the paths that ignore all keys, on the plain scale and on the log scale.
    plain = [Start(Form(y)) for y in judged]
    logged = [Start(Form(y, logged=True)) for y in judged if matrix.columns[y].has_log_scale]
    ranking.add(search.walk(plain + logged))
    for main in [ranking.best(y) for y in judged]:
        ranking.add(_rearranged(ranking.lines[main], matrix))

    # Then come the paths within groups: those that suit y, and those that suit what is left of it.
    starts, regrouped = [], {}
    for y in judged:
        main, column = ranking.best(y), matrix.columns[y]
        keys = [key for key in search.pairs if key != column.key]
        values = Form(y, column.has_log_scale).response(matrix)
        for key in keys if is_given else _best_keys(values, keys, search, matrix):
            starts += [Start(Form(y, scale, key)) for scale in sorted({main.logged, column.has_log_scale})]
        for key in _best_keys(ranking.residuals(main), keys, search, matrix) if main.x else ():
            regrouped[main._replace(key=key)] = ranking.lines[main].slopes
            starts.append(Start(Form(y, main.logged, key)))
    ranking.add(regrouped | search.walk(list(dict.fromkeys(starts))))

    # Last, groups may have slopes of their own, and the leading models get a spare.
    keyed = [form for y in judged if (form := ranking.best(y, keyed=True)).key != NO_KEY and form.x]
    freed = {form._replace(own_slopes=True): ranking.lines[form].slopes for form in keyed}
    leading = dict.fromkeys([*map(ranking.best, judged), *keyed])
    ranking.add(freed | search.walk([_spare(form) for form in leading if form.x]))
    return [lines for y in judged for lines in ranking.ladder(y)]


def _rearranged(lines: Lines, matrix: Matrix) -> dict[Form, Floats]:
    """The same relation, solved for each predictor. A path often finds a sum from its total alone."""
    form, forms = lines.form, {}
    for place, column in enumerate(form.x if len(form.x) > 1 else ()):
        if column in matrix.judged and (matrix.columns[column].has_log_scale or not form.logged):
            x = (form.y, *form.x[:place], *form.x[place + 1 :])
            slopes = np.append(1.0, -np.delete(lines.slopes, place)) / lines.slopes[place]
            forms[Form(column, form.logged, x=x)] = slopes
    return forms


def _spare(form: Form) -> Start:
    """A path without the form's first predictor, for the rows that lack it or in which it is suspect."""
    return Start(form._replace(x=()), form.x[:1])


def _best_keys(values: Floats, keys: list[int], search: Search, matrix: Matrix) -> list[int]:
    """The key whose groups hold the most similar values, and the best label too, which the gap test needs.

    The values of a group must be more similar than those of any two rows.
    """
    gaps = {}
    for key in keys:
        first, second = (rows[:_COMPARED_ROWS] for rows in search.pairs[key])
        gaps[key] = _mean_gap(values[first] - values[second])
    most = (1 - LEAST_GAIN) * _mean_gap(np.diff(values[:_COMPARED_ROWS]))
    ranked = sorted((key for key in keys if gaps[key] < most), key=gaps.__getitem__)
    labels = [key for key in ranked if key in matrix.label_keys]
    return list(dict.fromkeys(ranked[:1] + labels[:1]))


def _mean_gap(differences: Floats) -> float:
    sizes = np.abs(differences[np.isfinite(differences)])
    return float(capped_mean(sizes, SOUND_SHARE)) if len(sizes) >= FEWEST_VALUES else np.inf


class _Ranking:
    """The forms that were fitted so far, and what each gains over its column's plain median."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._head = matrix, matrix.take(slice(_COMPARED_ROWS))
        self.lines: dict[Form, Lines] = {}
        self._gains: dict[int, dict[Form, float]] = defaultdict(dict)
        self._thinned: dict[int, Matrix] = {}  # for each key, the rows to which its groups are fitted
        self._predicted: dict[Form, Bools] = {}  # the compared rows that each form can predict
        self._plain: dict[int, Floats] = {}  # for each column, the losses of its plain median

    def add(self, slopes: Mapping[Form, Floats]) -> None:
        """A column's first form must be its plain median."""
        new = {form: shared for form, shared in slopes.items() if form not in self.lines}
        for key in {form.key for form in new} - set(self._thinned):
            groups = int(self._matrix.groups[key].max()) + 1
            self._thinned[key] = thinned(self._matrix, key, max(_LEVEL_ROWS, _COMPARED_ROWS // groups))
        for lines in fit_lines(new, self._thinned):
            self.lines[lines.form] = lines
            self._gains[lines.form.y][lines.form] = self._gain(lines)

    def _gain(self, lines: Lines) -> float:
        form, head = lines.form, self._head
        fitted = lines.predict(head)
        self._predicted[form] = np.isfinite(fitted)
        sizes = np.abs(form.response(head) - fitted) * lines.doubt[head.groups[form.key]]
        losses = loss(sizes, stretch(head.values[form.y], form.knee(head)), head.units[form.y])
        drops = self._plain.setdefault(form.y, losses) - losses
        drops = drops[np.isfinite(drops)]
        cost = LEAST_GAIN * ((form.key != NO_KEY) + form.own_slopes) + _PREDICTOR_COST * len(form.x)
        return float(drops.mean()) - cost if len(drops) >= FEWEST_VALUES else -np.inf

    def residuals(self, form: Form) -> Floats:
        return form.response(self._matrix) - self.lines[form].predict(self._matrix)

    def best(self, y: int, keyed: bool = False) -> Form:
        """The form that gains most. With `keyed`, any form with a key comes before all without."""
        gains = self._gains[y]
        return max(gains, key=lambda form: (keyed and form.key != NO_KEY, gains[form]))

    def median(self, y: int) -> Form:
        gains = self._gains[y]
        return max((form for form in gains if not form.x and form.key == NO_KEY), key=gains.__getitem__)

    def ladder(self, y: int) -> list[Lines]:
        """Best first: the forms that some rows need, and those that stand in where a cell is suspect."""
        gains, median = self._gains[y], self.median(y)
        better = [form for form in gains if gains[form] > gains[median]]
        ranked = sorted(better, key=gains.__getitem__, reverse=True)
        needed, waiting = [], np.isfinite(self._head.values[y])
        for form in ranked:
            served = waiting & self._predicted[form]
            if served.any():
                needed.append(form)
                waiting &= ~served
        kept = set(needed)
        for form in needed[:_COVERED]:
            kept.update(_stand_ins(form, ranked))
        rungs = [*(form for form in ranked if form in kept), median]
        return [with_floors(self.lines[form], self._thinned[form.key]) for form in rungs]


def _stand_ins(form: Form, ranked: list[Form]) -> Iterator[Form]:
    """The best form without each of this one's inputs, and the best without any of its predictors."""
    for gap in [*({each} for each in _inputs(form)), set(form.x)]:
        yield from islice((other for other in ranked if gap.isdisjoint(_inputs(other))), 1)


def _inputs(form: Form) -> set[int]:
    """Its predictors, and its key as a negative number."""
    return {*form.x, *([] if form.key == NO_KEY else [-form.key])}
