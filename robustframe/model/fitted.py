"""The public face of a fit."""

import os
from collections.abc import Hashable
from functools import cached_property
from typing import Any, Generic, TypeVar, Unpack, cast

import pandas as pd
import pyarrow as pa

from robustframe.hosts.registry import EAGER_HOSTS, eager_host_of
from robustframe.model import display, new_rows, saving
from robustframe.model.state import State, fit_table
from robustframe.options import Keywords, Names, Options, ScoringKeywords
from robustframe.pipeline import summaries
from robustframe.pipeline.results import check_prefix, result_columns

Frame = TypeVar("Frame")
New = TypeVar("New")


class Fit(Generic[Frame]):
    """A robust regression in every group, from `fit` or `load`. It does not keep the frame.

    Its tables come in the library of the frame that was fitted. docs/models.md describes their columns.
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
        host, options = eager_host_of(new), new_rows.changed(self.options, _given(alpha=alpha, prefix=prefix))
        return cast(New, host.attach(new, new_rows.predict(self._state, host.source(new), options)))

    def audit(self, new: New, **changes: Unpack[ScoringKeywords]) -> New:
        """`new` with its result columns, scored against this fit. Options not given are the fit's."""
        host, options = eager_host_of(new), new_rows.changed(self.options, changes)
        return cast(New, host.attach(new, new_rows.audit(self._state, host.source(new), options)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file that `load` reads, whole or not at all. `path` is local, or a URI."""
        saving.save(self._state, path)

    def __repr__(self) -> str:
        return display.as_text(display.describe(self._state))

    def _repr_html_(self) -> str:
        return display.as_html(display.describe(self._state))

    def _frame(self, table: pa.Table) -> Frame:
        host = next(host for host in EAGER_HOSTS.values() if host.name == self._state.library)
        frame = host.from_arrow(table)
        if isinstance(frame, pd.DataFrame):  # Only there can a label be other than text.
            keys = zip(table.column_names, self.options.by, strict=False)
            frame = frame.rename(columns={label: name for label, name in keys if label == str(name)})
        return cast(Frame, frame)


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def fit(frame: Frame, y: Hashable, x: Names | None = None, **options: Unpack[Keywords]) -> Fit[Frame]:
    """Fit `y` on `x` in each group of `by`, and return the models. The options are those of `audit`.

    >>> import robustframe as rf
    >>> model = rf.fit(rf.datasets.contaminated(), "y", "x1")
    >>> model.coefficients["term"].tolist(), model.coefficients["estimate"].round().tolist()
    (['Intercept', 'x1'], [1.0, 2.0])
    """
    host = eager_host_of(frame)
    state, _ = fit_table(host.name, host.source(frame), Options.parse(y, x, **options), ())
    return Fit(state)


def audit_and_fit(frame: Frame, options: Options) -> tuple[Frame, Fit[Frame]]:
    """What `audit` and `fit` return, from one pass."""
    host = eager_host_of(frame)
    source = host.source(frame)
    check_prefix(source.names, options)
    state, results = fit_table(host.name, source, options, options.columns)
    return host.attach(frame, result_columns(results, options)), Fit(state)


def load(path: str | os.PathLike[str]) -> Fit[Any]:
    """Read a fit that `Fit.save` wrote. No code in the file is run, and a damaged file is refused."""
    return Fit(saving.load(path))
