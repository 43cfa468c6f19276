"""What a scan did with each column, as a formula for an audit and in words; and what it says of a cell."""

import keyword
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from robustframe.scanning.columns import Column
from robustframe.scanning.learning import Learned
from robustframe.text import label, number

SWAP = "swap with "
_SLIP_WORDS = {"zero": "a zero in place of the value", "sign": "the wrong sign"}


class Description(NamedTuple):
    """A numeric column: the model that judged most of its cells, or else the reason why it has none."""

    column: Hashable
    reason: str | None
    formula: str | None = None  # None too if a formula cannot spell one of its columns
    by: Sequence[Hashable] = ()
    predictors: Sequence[Hashable] = ()
    logged: bool = False
    habits: Sequence[float] = ()
    judged: int = 0  # cells

    @property
    def words(self) -> str:
        """A sentence such as "Expected from height and age within each sex, on a log scale."."""
        if self.reason is not None:
            return f"Not judged, because {self.reason}."
        source = "Compared with its other values"
        if self.predictors:
            source = f"Expected from {listed(self.predictors)}"
        groups = f" within each {listed(self.by)}" if self.by else ""
        return f"{source}{groups}{', on a log scale' if self.logged else ''}."

    @property
    def habit_words(self) -> str:
        if not self.habits:
            return ""
        values = listed([number(value) for value in self.habits])
        ending = "is too frequent to be a slip" if len(self.habits) == 1 else "are too frequent to be slips"
        return f"In {label(self.column)}, {values} would often stand out, but {ending}."


class Cell(NamedTuple):
    """A flagged cell."""

    row: int
    column: str
    value: float
    expected: float
    lower: float
    upper: float
    score: float
    slip: str | None

    def rounded(self, estimate: float) -> str:
        """With no more digits than the width of the range supports."""
        return number(estimate, 10 * (self.upper - self.lower))

    @property
    def guess(self) -> str:
        """Such as "probably swapped with height", or nothing."""
        if self.slip is None:
            return ""
        if self.slip.startswith(SWAP):
            return f"probably swapped with {label(self.slip.removeprefix(SWAP))}"
        if self.slip in _SLIP_WORDS:
            return f"probably {_SLIP_WORDS[self.slip]}"
        operation, factor = self.slip[0], int(self.slip[1:])
        return f"probably {factor:,} times too {'large' if operation == 'x' else 'small'}"

    @property
    def words(self) -> str:
        """Such as "row 11, weight: 166, expected 57; probably swapped with height"."""
        found = f"row {self.row}, {label(self.column)}: {number(self.value)}"
        return f"{found}, expected {self.rounded(self.expected)}{'; ' if self.slip else ''}{self.guess}"


def describe_model(learned: Learned, y: int, judged: int) -> Description:
    form, layout = learned.main[y], learned.layout
    response, *predictors = (layout.columns[each] for each in (y, *form.x))
    return Description(
        column=response.name,
        reason=None,
        formula=_formula(response, predictors, form.logged),
        by=layout.keys[form.key].names,
        predictors=[column.name for column in predictors],
        logged=form.logged,
        habits=sorted(learned.customs[y].habits),
        judged=judged,
    )


def listed(names: Sequence[object]) -> str:
    """Such as "a, b and c"."""
    *others, last = map(label, names)
    return f"{', '.join(others)} and {last}" if others else last


def _formula(response: Column, predictors: list[Column], logged: bool) -> str | None:
    names = [column.name for column in (response, *predictors)]
    if not all(isinstance(name, str) and name and "`" not in name for name in names):
        return None
    terms = " + ".join(_term(column, logged) for column in predictors)
    return f"{_term(response, logged)} ~ {terms or 1}"


def _term(column: Column, logged: bool) -> str:
    """Away from zero, the scan's log scale is a logarithm but for a constant."""
    name = str(column.name)
    spelt = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
    if not (logged and column.has_log_scale):
        return spelt
    return f"arcsinh({spelt} / {column.knee:.3g})" if column.zeros else f"log({spelt})"
