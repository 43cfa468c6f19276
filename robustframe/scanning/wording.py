"""What a scan did with each column: as a formula for an audit, and in words."""

import keyword
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from robustframe.scanning.columns import Column
from robustframe.scanning.learning import Learned
from robustframe.text import label, number


class Description(NamedTuple):
    column: Hashable
    reason: str | None  # why it was not judged
    formula: str | None = None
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
        source = (
            f"Expected from {listed(self.predictors)}"
            if self.predictors
            else "Compared with its other values"
        )
        groups = f" within each {listed(self.by)}" if self.by else ""
        return f"{source}{groups}{', on a log scale' if self.logged else ''}."

    @property
    def habit_words(self) -> str:
        if not self.habits:
            return ""
        values = listed([number(value) for value in self.habits])
        ending = "is too frequent to be a slip" if len(self.habits) == 1 else "are too frequent to be slips"
        return f"In {label(self.column)}, {values} would often stand out, but {ending}."


def describe_model(learned: Learned, y: int, judged: int) -> Description:
    form, columns, customs = learned.main[y], learned.layout.columns, learned.customs[y]
    response, *terms = (_term(columns[each], form.logged) for each in (y, *form.x))
    return Description(
        columns[y].name,
        None,
        f"{response} ~ {' + '.join(terms) or 1}",
        learned.layout.keys[form.key].names,
        [columns[each].name for each in form.x],
        form.logged,
        sorted(customs.habits),
        judged,
    )


def listed(names: Sequence[object]) -> str:
    *others, last = map(label, names)
    return f"{', '.join(others)} and {last}" if others else last


def _term(column: Column, logged: bool) -> str:
    """Away from zero, the scan's log scale is a logarithm but for a constant."""
    name = str(column.name)
    spelt = name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"
    if not logged or column.knee != column.knee:
        return spelt
    return f"arcsinh({spelt} / {column.knee:.3g})" if column.zeros else f"log({spelt})"
