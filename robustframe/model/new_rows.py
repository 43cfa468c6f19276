"""Rows that took no part in a fit, held against it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.terms import Terms, check_ratio
from robustframe.columns.values import read_weights
from robustframe.engine.auditing import Results
from robustframe.errors import RobustFrameError, suggest
from robustframe.kernels.views import Floats
from robustframe.model.state import State
from robustframe.options import Options, ScoringKeywords
from robustframe.pipeline import stages
from robustframe.pipeline.results import Column, check_prefix, result_columns

_BOUNDS = ("lower", "upper")


def changed(options: Options, changes: Mapping[str, Any]) -> Options:
    """The fit's options with these changes, checked."""
    current, allowed = dataclasses.asdict(options), ScoringKeywords.__annotations__
    for name in changes:
        if name in current and name not in allowed:
            raise RobustFrameError(f"{name} is part of the fit. To change it, fit again.")
        if name not in allowed:
            raise RobustFrameError(f"There is no option {name!r}. {suggest(name, allowed)}")
    return Options.parse(**{**current, **changes})


def audit(state: State, source: Source, options: Options) -> dict[str, Column]:
    check_prefix(source.names, options)
    check_ratio(state.terms, options)
    table = stages.Prepared(source, dataclasses.replace(options, train=None), state.terms)
    results = _score(state, table)
    stages.flag(table, results)
    return result_columns(results, options)


def predict(state: State, source: Source, options: Options) -> dict[str, Column]:
    """Neither y nor the weights are needed; but without its weight, a row's noise and range are not known."""
    weights = options.weights
    options = dataclasses.replace(options, columns=("fitted", *_BOUNDS), train=None, weights=None)
    check_prefix(source.names, options)
    table = stages.Prepared(source, options, _WithoutResponse(state.terms))
    if weights is None:
        return result_columns(_score(state, table), options)

    given = np.full(source.length, np.nan)
    if weights in source.names:
        given = read_weights(source.column(weights, "weights"), weights)
    table.rows = dataclasses.replace(table.rows, weights=np.nan_to_num(given, nan=1.0))
    results = _score(state, table)
    for name in _BOUNDS:
        results.columns[name][np.isnan(given)] = np.nan
    return result_columns(results, options)


def _score(state: State, table: stages.Prepared) -> Results:
    results = Results(table.source.length, table.options.columns, table.options)
    fitted = stages.KeyedModels(state.summaries.keys, state.summaries.fits.models)
    if table.rows.width != fitted.models.columns.shape[1]:  # Kernels check no bounds.
        raise RobustFrameError("The fit is damaged: its terms do not match its coefficients. Fit again.")
    stages.score_against(table, fitted, state.learned, results)
    return results


class _WithoutResponse:
    """Stands in for terms: the same, with zeros for y."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms

    def __getattr__(self, name: str) -> Any:
        return getattr(self._terms, name)

    def response(self, source: Source) -> Floats:
        return np.zeros(source.length)
