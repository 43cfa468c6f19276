"""Rows that took no part in a fit, held against it."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from robustframe.columns.roles import named_columns
from robustframe.columns.source import Source
from robustframe.columns.terms import check_ratio
from robustframe.columns.values import read_weights
from robustframe.engine.auditing import Results
from robustframe.engine.rows import Rows
from robustframe.errors import RobustFrameError, suggest
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats
from robustframe.options import Options, ScoringKeywords
from robustframe.pipeline.audit import run_plan
from robustframe.pipeline.fit_state import State
from robustframe.pipeline.plan import KeyedModels, Piece, Plan
from robustframe.pipeline.results import result_schema
from robustframe.pipeline.scoring import score

PREDICTED = ("fitted", "lower", "upper")


def changed(options: Options, changes: Mapping[str, Any]) -> Options:
    """The fit's options with these changes, checked."""
    current, allowed = dataclasses.asdict(options), ScoringKeywords.__annotations__
    for name in changes:
        if name in current and name not in allowed:
            raise RobustFrameError(f"{name} is part of the fit. To change it, fit again.")
        if name not in allowed:
            raise RobustFrameError(f"There is no option {name!r}. {suggest(name, allowed)}")
    return Options.parse(**{**current, **changes})


def plan_of(state: State, options: Options, names: Sequence[Hashable]) -> Plan:
    """The plan that holds the rows of a table with these names against the fit."""
    options, terms = dataclasses.replace(options, train=None), state.terms
    fitted = KeyedModels(state.summaries.keys, state.summaries.fits.models)
    if len(terms.names) != fitted.models.columns.shape[1]:  # Kernels check no bounds.
        raise RobustFrameError("The fit is damaged: its terms do not match its coefficients. Fit again.")
    read = {*terms.y_columns, *terms.x_columns}.union(*named_columns(options).values())
    return Plan(options, terms, [name for name in names if name in read], state.learned, fitted=fitted)


def audit(state: State, table: Table, options: Options) -> Table:
    check_ratio(state.terms, options)
    return run_plan(table, plan_of(state, options, table.names)).table


def predict(state: State, table: Table, options: Options) -> Table:
    plan = plan_of(state, options, table.names)
    schema = result_schema(options.prefix, PREDICTED)
    return table.attach(plan.names, None, schema, partial(_predicted, plan))[0]


def _predicted(plan: Plan, source: Source) -> tuple[dict[str, Floats], None]:
    """Neither y nor the weights are needed; but without its weight, a row's noise and range are not known."""
    options, weights = plan.options, np.ones(source.length)
    if options.weights is not None:
        weights = np.full(source.length, np.nan)
        if options.weights in source.names:
            weights = read_weights(source.column(options.weights, "weights"), options.weights)
    rows = Rows(
        np.zeros(source.length),
        plan.terms.predictors(source),
        plan.terms.intercept,
        None if options.weights is None else np.nan_to_num(weights, nan=1.0),
    )
    results = Results(source.length, PREDICTED, options)
    score(plan, Piece(source, rows, source.grouping(options.by), None), results)
    for name in ("lower", "upper"):
        results.columns[name][np.isnan(weights)] = np.nan
    return {options.prefix + name: results.columns[name] for name in PREDICTED}, None
