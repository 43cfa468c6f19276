"""What a scan did with each column, as a formula for an audit and in words; and what it says of a cell."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.columns.formula.names import spelt
from robustframe.engine.slips import NAMES
from robustframe.kernels.cells import NO_COLUMN
from robustframe.scanning.columns import Profile
from robustframe.scanning.layout import Layout
from robustframe.scanning.learning import LearnedScan
from robustframe.scanning.lines import Form
from robustframe.scanning.scoring import Flags
from robustframe.text import SWAP, describe_slip, estimate, listed, number


class ColumnModel(NamedTuple):
    """A numeric column: the model that judged most of its cells, or else the reason why it has none."""

    column: Hashable
    reason: str | None
    terms: Sequence[str | None] = ()  # of the column and each predictor; None if a formula cannot spell it
    by: Sequence[Hashable] = ()
    predictors: Sequence[Hashable] = ()
    logged: bool = False
    habits: Sequence[float] = ()
    judged: int = 0  # cells
    stand_ins: Sequence["ColumnModel"] = ()  # the models that take over from it, down to the median

    @property
    def formula(self) -> str | None:
        if not self.terms or None in self.terms:
            return None
        response, *terms = map(str, self.terms)
        return f"{response} ~ {' + '.join(terms) or 1}"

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


class FlaggedCell(NamedTuple):
    """A flagged cell."""

    row: int
    column: str
    value: float
    expected: float
    lower: float
    upper: float
    score: float
    slip: str | None
    unit: float  # in which its column is recorded

    def rounded(self, value: float) -> str:
        """To the column's unit, or to two digits of the range's width if that is coarser."""
        return estimate(value, max(self.unit, (self.upper - self.lower) / 10))

    @property
    def guess(self) -> str:
        return describe_slip(self.slip)


def slip_names(flags: Flags, layout: Layout) -> NDArray[np.object_]:
    """Such as "x10", "swap with height" or None, for each flag."""
    swaps = np.array([f"{SWAP}{column.name}" for column in layout.columns], object)
    return np.where(flags.partners == NO_COLUMN, np.array(NAMES, object)[flags.slips], swaps[flags.partners])


def describe_model(learned: LearnedScan, y: int, judged: int) -> ColumnModel:
    ladder = [each.form for each in learned.lines if each.form.y == y]
    # A formula does not say whether groups share their slopes.
    forms = dict.fromkeys(form._replace(own_slopes=False) for form in ladder[ladder.index(learned.main[y]) :])
    main, *stand_ins = (_describe_form(learned, form) for form in forms)
    return main._replace(judged=judged, stand_ins=stand_ins)


def _describe_form(learned: LearnedScan, form: Form) -> ColumnModel:
    layout = learned.layout
    response, *predictors = (layout.columns[each] for each in (form.y, *form.x))
    return ColumnModel(
        column=response.name,
        reason=None,
        terms=[_term(column, form.logged) for column in (response, *predictors)],
        by=layout.keys[form.key].names,
        predictors=[column.name for column in predictors],
        logged=form.logged,
        habits=sorted(learned.customs[form.y].habits),
    )


def habit_words(names: Sequence[Hashable], habits: Sequence[float]) -> str:
    return f"In {listed(names)}, {listed(list(map(number, habits)))} is taken as usual, and is not flagged."


def unjudged_words(names: Sequence[Hashable], reason: str) -> str:
    """Such as "Not judged, because each is constant: fee and rate."."""
    if len(names) > 1:
        subject, _, rest = reason.partition(" ")
        reason = f"{'each' if subject == 'it' else 'their'} {rest}"
    return f"Not judged, because {reason}: {listed(names)}."


def _term(column: Profile, logged: bool) -> str | None:
    """Away from zero, the scan's log scale is a logarithm but for a constant."""
    name = column.name
    if not isinstance(name, str) or not name or "`" in name:
        return None
    if not (logged and column.has_log_scale):
        return spelt(name)
    return f"arcsinh({spelt(name)} / {column.knee:.3g})" if column.zeros else f"log({spelt(name)})"
