"""A scan's models as the options of nightly checks, each tried on the table first.

A check has one model where a scan has a ladder, and it knows no customs. So a model that served the scan
may fail a check on many sound rows, as in a column of a few values. A simpler one then takes its place.
"""

import math
import warnings
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustframe.checks import check
from robustframe.columns.source import Source
from robustframe.columns.values import joined, read_predictor
from robustframe.errors import ModelWarning
from robustframe.hosts.table import Table
from robustframe.kernels.views import Ints
from robustframe.quoting import identifier
from robustframe.scanning.findings import Findings
from robustframe.scanning.wording import Description

# A model suits a check if it flags no more rows than the scan did, but for so many and this share of all.
_SPARE_FLAGS, _SPARE_SHARE = 3, 0.005
# Where less than this share of the rows can be checked today, a check asks for only half as many.
_FULL_SHARE = 0.9

# A column, and a value of it whose rows a check leaves out.
_Omission = tuple[Hashable, float]


class Draft(NamedTuple):
    model: Description
    options: dict[str, Any]  # of `check`
    conditions: list[str]  # SQL for the rows to keep
    flagged: int  # in the table that was scanned


def draft_checks(findings: Findings, table: Table) -> list[Draft]:
    """A check for each judged column."""
    return [_best_draft(model, findings, table) for model in findings.judged]


def _best_draft(model: Description, findings: Findings, table: Table) -> Draft:
    inputs = {model.column, *model.predictors}
    numbers = [number for number, column in enumerate(findings.layout.columns) if column.name in inputs]
    suspect_rows = np.unique(findings.flags.rows[np.isin(findings.flags.columns, numbers)])
    tried = []
    for simpler in _ever_simpler(model):
        tried.append(_try(simpler, _omissions(simpler, findings), table))
        if tried[-1].flagged <= len(suspect_rows) + _SPARE_FLAGS + _SPARE_SHARE * findings.rows:
            break
    return min(tried, key=lambda draft: draft.flagged)


def _ever_simpler(model: Description) -> Iterator[Description]:
    yield model
    if model.by:
        yield model._replace(by=())
    if model.predictors:
        yield model._replace(by=(), predictors=(), terms=model.terms[:1])


def _omissions(model: Description, findings: Findings) -> list[_Omission]:
    """The column's habits, and the markers of its predictors, such as −999."""
    predictors = [column for column in findings.layout.columns if column.name in model.predictors]
    markers = [(column.name, float(column.apart)) for column in predictors if abs(column.apart) > 0]
    return [(model.column, habit) for habit in model.habits] + markers


def _try(model: Description, omissions: list[_Omission], table: Table) -> Draft:
    options: dict[str, Any] = {"y": model.formula}
    if model.formula is None:
        options = {"y": model.column, "x": list(model.predictors)}
    if model.by:  # As in the scan, the rows of a small or new group are still judged.
        options |= {"by": list(model.by), "fallback": []}
    if omissions:
        table = table.where(list(dict(omissions)), partial(_rows_without, omissions))
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # `run` gives them.
        result = check(table, progress=False, **options)
    if result.checked < _FULL_SHARE * result.rows:
        options["min_checked"] = math.floor(100 * result.checked / result.rows / 2) / 100
    conditions = [f"{identifier(name)} IS DISTINCT FROM {value!r}" for name, value in omissions]
    return Draft(model, options, conditions, len(result.findings.flagged))


def _rows_without(omissions: list[_Omission], source: Source) -> Ints:
    kept = [joined(read_predictor(source.column(name), name)) != value for name, value in omissions]
    return np.flatnonzero(np.all(kept, axis=0))
