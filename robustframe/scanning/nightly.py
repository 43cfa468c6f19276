"""A scan's models as the options of nightly checks, each tried on the table first.

A check has one model where a scan has a ladder, and it knows neither slips nor customs. So with the scan's
model it may flag many sound rows, as in a column of a few values, and a simpler model then takes its place.
Or it may take the scan's flags for a heavy tail, and it then gets a cutoff.
"""

import math
import warnings
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustframe.checks import check
from robustframe.columns.source import Source
from robustframe.errors import ModelWarning
from robustframe.hosts.table import Table
from robustframe.kernels.views import Ints
from robustframe.quoting import identifier
from robustframe.scanning.findings import ScanFindings
from robustframe.scanning.layout import floats
from robustframe.scanning.wording import ColumnModel

# A model suits a check if it flags no more rows than the scan did, but for so many and this share of all.
_SPARE_FLAGS, _SPARE_SHARE = 3, 0.01
# In scales of the noise. Sound rows of real tables often pass any lower one.
_CUTOFFS = (40, 20, 10)
# Where less than this share of the rows can be checked today, a check asks for only half as many.
_FULL_SHARE = 0.9

# A column, and a value of it whose rows a check leaves out.
_Omission = tuple[Hashable, float]


class Draft(NamedTuple):
    model: ColumnModel
    options: dict[str, Any]  # of `check`
    conditions: list[str]  # SQL for the rows to keep
    flagged: int  # rows of the table that was scanned
    missed: int  # values that the scan flagged in the column, and this check did not


def draft_checks(findings: ScanFindings, table: Table) -> list[Draft]:
    """A check for each judged column."""
    return [_best_draft(model, findings, table) for model in findings.judged]


def _best_draft(model: ColumnModel, findings: ScanFindings, table: Table) -> Draft:
    suspect_rows = np.unique(findings.flags_in([model.column, *model.predictors]).rows)
    most_flagged = len(suspect_rows) + _SPARE_FLAGS + _SPARE_SHARE * findings.rows
    noisy = []
    for simpler in _ever_simpler(model):
        best = _try(simpler, findings, table)
        if best.flagged > most_flagged:
            noisy.append(best)
            continue
        for cutoff in _CUTOFFS if best.missed else ():
            draft = _try(simpler, findings, table, cutoff=cutoff)
            if draft.missed < best.missed and draft.flagged <= most_flagged:
                best = draft
        return best
    return min(noisy, key=lambda draft: draft.flagged)


def _ever_simpler(model: ColumnModel) -> Iterator[ColumnModel]:
    yield model
    if model.by:
        yield model._replace(by=())
    if model.predictors:
        yield model._replace(by=(), predictors=(), terms=model.terms[:1])


def _omissions(model: ColumnModel, findings: ScanFindings) -> list[_Omission]:
    """The column's habits, and the markers of its predictors, such as −999."""
    predictors = [column for column in findings.layout.columns if column.name in model.predictors]
    markers = [(column.name, float(column.apart)) for column in predictors if abs(column.apart) > 0]
    return [(model.column, habit) for habit in model.habits] + markers


def _try(model: ColumnModel, findings: ScanFindings, table: Table, **rule: Any) -> Draft:
    options: dict[str, Any] = {"y": model.formula}
    if model.formula is None:
        options = {"y": model.column, "x": list(model.predictors)}
    if model.by:  # As in the scan, the rows of a small or new group are still judged.
        options |= {"by": list(model.by), "fallback": []}
    options |= rule
    if omissions := _omissions(model, findings):
        table = table.where(list(dict(omissions)), partial(_rows_without, omissions))
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # `run` gives them.
        result = check(table, progress=False, **options)

    if result.checked < _FULL_SHARE * result.rows:
        options["min_checked"] = math.floor(100 * result.checked / result.rows / 2) / 100
    conditions = [f"{identifier(name)} IS DISTINCT FROM {value!r}" for name, value in omissions]
    flagged = floats(Source.of(result.findings.flagged), model.column)
    missed = np.setdiff1d(findings.flags_in([model.column]).values, flagged)
    return Draft(model, options, conditions, len(flagged), len(missed))


def _rows_without(omissions: list[_Omission], source: Source) -> Ints:
    return np.flatnonzero(np.all([floats(source, name) != value for name, value in omissions], axis=0))
