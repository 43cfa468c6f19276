"""A scan's models as the options of nightly checks, each tried on the table first.

A check has one model where a scan has a ladder, and it knows neither slips nor customs. So with the scan's
model it may leave many rows unchecked, or flag many sound ones. The next model of the ladder then takes its
place. Or it may take the scan's flags for a heavy tail, and it then gets a cutoff.
"""

import warnings
from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustframe.checks import check
from robustframe.columns.source import Source
from robustframe.errors import ModelWarning
from robustframe.hosts.table import Table
from robustframe.kernels.views import Ints
from robustframe.quoting import identifier
from robustframe.scanning.columns import FEWEST_VALUES
from robustframe.scanning.layout import floats
from robustframe.scanning.scanned import ScannedTable
from robustframe.scanning.wording import ColumnModel

# A check must judge this share of the values that it is given.
_LEAST_CHECKED = 0.9
# It may flag this many rows, and this share of all rows, beyond those that the scan flagged.
_SPARE_FLAGS, _SPARE_SHARE = 3, 0.01
# In scales of the noise. Sound rows of real tables often pass any lower one.
_CUTOFFS = (40, 20, 10)
# A column with a smaller share of values would soon fail `min_checked`, so its empty cells are left out.
_LEAST_FILLED = 0.7
# An amount and its tax correlate more than this, since they differ by rounding alone.
_COPY_CORRELATION = 1 - 1e-6


class Omissions(NamedTuple):
    """The cells of a column whose rows its check leaves out."""

    column: Hashable
    habits: list[float]
    empty: bool

    @property
    def conditions(self) -> list[str]:
        """SQL for the rows to keep."""
        name = identifier(self.column)
        conditions = [f"{name} IS DISTINCT FROM {habit!r}" for habit in self.habits]
        if self.empty:
            # This drops nulls and NaN. Inside abs, a CSV file's column is read as numbers. DuckDB's isnan
            # would trust the statistics of a Parquet file, which omit NaN.
            conditions.append(f"CAST(abs({name}) AS VARCHAR) <> 'nan'")
        return conditions

    def kept_rows(self, source: Source) -> Ints:
        values = floats(source, self.column)
        return np.flatnonzero(~np.isin(values, self.habits) & ~(self.empty & np.isnan(values)))


class Draft(NamedTuple):
    """A check, and what it did on the table that was scanned."""

    model: ColumnModel
    options: dict[str, Any]  # of `check`
    omissions: Omissions
    checked: int
    flagged: int
    missed: int  # values that the scan flagged in the column, and this check did not


def draft_check(main: ColumnModel, scanned: ScannedTable, table: Table) -> Draft:
    """With the first of the column's models that suits a check, or else the one that flags fewest rows."""
    omissions = Omissions(main.column, list(main.habits), empty=False)
    counts = table.fold([main.column], partial(_count_kept, omissions))
    rows, values = np.sum(counts, axis=0)
    omissions = omissions._replace(empty=bool(values < _LEAST_FILLED * rows))
    if omissions.conditions:
        table = table.where([main.column], omissions.kept_rows)
    attempt = partial(_try, scanned, table, omissions)

    suspect_rows = np.unique(scanned.flags_in([main.column, *main.predictors]).rows)
    most_flagged = len(suspect_rows) + _SPARE_FLAGS + _SPARE_SHARE * scanned.rows
    noisy = []
    # A logarithm hides the steps of counts, so the last resort is the main model without one.
    for model in (main, *main.stand_ins, main._replace(terms=(), logged=False)):
        if len(model.predictors) > 1 and any(table.fold(model.predictors, partial(_has_copies, model))):
            continue
        best = attempt(model)
        if best.checked < _LEAST_CHECKED * values:
            continue
        if best.flagged > most_flagged:
            noisy.append(best)
            continue
        for cutoff in _CUTOFFS if best.missed else ():
            draft = attempt(model, cutoff=cutoff)
            if draft.missed < best.missed and draft.flagged <= most_flagged:
                best = draft
        return best
    return min(noisy, key=lambda draft: draft.flagged, default=best)


def _count_kept(omissions: Omissions, source: Source) -> tuple[int, int]:
    """The rows that a check keeps, and those of them that have a value."""
    kept = floats(source, omissions.column)[omissions.kept_rows(source)]
    return len(kept), int(np.count_nonzero(~np.isnan(kept)))


def _has_copies(model: ColumnModel, source: Source) -> bool:
    """Whether a predictor is all but a multiple of another. One wrong row can then leave many unchecked."""
    values = np.array([floats(source, name) for name in model.predictors])
    complete = values[:, np.isfinite(values).all(axis=0)]
    if complete.shape[1] < FEWEST_VALUES:
        return False
    with np.errstate(all="ignore"):  # A predictor may be constant in this piece.
        return bool((np.abs(np.triu(np.corrcoef(complete), 1)) > _COPY_CORRELATION).any())


def _try(scanned: ScannedTable, table: Table, omissions: Omissions, model: ColumnModel, **rule: Any) -> Draft:
    options: dict[str, Any] = {"y": model.formula}
    if model.formula is None:
        options = {"y": model.column, "x": list(model.predictors)}
    if model.by:  # As in the scan, the rows of a small or new group are still judged.
        options |= {"by": list(model.by), "fallback": []}
    options |= rule
    with warnings.catch_warnings(action="ignore", category=ModelWarning):  # `run` gives them.
        result = check(table, progress=False, **options)
    flagged = floats(Source.of(result.evidence.flagged.arrow), model.column)
    missed = np.setdiff1d(scanned.flags_in([model.column]).values, flagged)
    return Draft(model, options, omissions, result.checked, len(flagged), len(missed))
