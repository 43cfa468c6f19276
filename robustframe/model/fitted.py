"""The public face of a fit."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar, Unpack, cast

import pyarrow as pa

from robustframe.arguments import documents
from robustframe.formats import saved_fit
from robustframe.hosts.registry import LIBRARIES, table_of
from robustframe.hosts.table import Table
from robustframe.model import display, new_rows
from robustframe.options import Keywords, Names, Options, ScoringKeywords
from robustframe.pipeline import summaries
from robustframe.pipeline.audit import fit_groups
from robustframe.pipeline.fit_state import State
from robustframe.pipeline.results import result_schema

Frame = TypeVar("Frame")
New = TypeVar("New")


class Fit(Generic[Frame]):
    """A robust regression in every group, from `fit` or `load`. It does not keep the frame.

    Its tables come in the library of the frame that was fitted, and as pyarrow Tables for DuckDB and Spark.
    docs/models.md describes their columns.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def options(self) -> Options:
        return self._state.options

    @property
    def spread(self) -> float:
        """The power of a row's expected value with which its noise grows: 0 is constant, 1 proportional."""
        return self._state.learned.noise.spread

    @property
    def skew(self) -> str:
        """The scale on which the noise is symmetric: "none", "sqrt" or "log"."""
        return self._state.skew

    @cached_property
    def coefficients(self) -> Frame:
        """A row for each group and term: the estimate with its standard error, test and 95% interval."""
        return self._frame(summaries.coefficients(self._state.summaries, self.options, self._state.terms))

    @cached_property
    def groups(self) -> Frame:
        """A row for each group: its rows, scale, R², number of flags and status."""
        return self._frame(summaries.groups(self._state.summaries, self.options))

    def unusual_groups(self, *, alpha: float | None = None) -> Frame:
        """The groups whose whole line or noise departs from the other groups', strongest evidence first.

        `alpha` is the false-discovery rate among the groups; by default, the fit's. It takes four fitted
        groups to name one.
        """
        options = new_rows.changed(self.options, _given(alpha=alpha))
        return self._frame(summaries.unusual_groups(self._state.summaries, options, self._state.terms))

    def predict(self, new: New, *, alpha: float | None = None, prefix: str | None = None) -> New:
        """`new` with the fitted value, and the range that holds a sound row with chance 1 − alpha.

        It need not have y. All three columns are null where the fit cannot speak for a row.
        """
        options = new_rows.changed(self.options, _given(alpha=alpha, prefix=prefix))
        return self._extended(new, new_rows.predict, options, new_rows.PREDICTED)

    def audit(self, new: New, **changes: Unpack[ScoringKeywords]) -> New:
        """`new` with its result columns, scored against this fit. Options not given are the fit's."""
        options = new_rows.changed(self.options, changes)
        return self._extended(new, new_rows.audit, options, options.columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `load` reads, whole or not at all. `path` is local, or a URI."""
        saved_fit.save(self._state, path)

    def __repr__(self) -> str:
        return display.as_text(display.describe(self._state))

    def _repr_html_(self) -> str:
        return display.as_html(display.describe(self._state))

    def _frame(self, table: pa.Table) -> Frame:
        return cast(Frame, LIBRARIES[self._state.library].from_arrow(table, self.options.by))

    def _extended(
        self, new: New, work: Callable[[State, Table, Options], Table], options: Options, names: Sequence[str]
    ) -> New:
        table, added = table_of(new), result_schema(options.prefix, names)
        table.require_free(added.names)
        return cast(New, table.deferred(lambda rows: work(self._state, rows, options), added))


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


@documents(Options, without=["time"])
def fit(frame: Frame, y: Hashable, x: Names | None = None, **options: Unpack[Keywords]) -> Fit[Frame]:
    """Fit `y` on `x` in each group of `by`, and return the models in place of the rows.

    The `Fit` has the coefficients, finds unusual groups, holds new rows against the lines, and can be saved.

    >>> import robustframe as rf
    >>> model = rf.fit(rf.datasets.contaminated(), "y", "x1")
    >>> model.coefficients["term"].tolist(), model.coefficients["estimate"].round().tolist()
    (['Intercept', 'x1'], [1.0, 2.0])
    """
    table, parsed = table_of(frame), Options.parse(y, x, **options)
    plan, groups = fit_groups(table, parsed)
    return Fit(State(table.library, parsed, plan.terms, plan.learned, groups))


def load(path: str | os.PathLike[str]) -> Fit[Any]:
    """Read a fit that `Fit.save` wrote. No code in the file is run, and a damaged file is refused."""
    return Fit(saved_fit.load(path))
