"""A scan's flagged cells as findings."""

from collections.abc import Iterator, Mapping

import numpy as np

from robustframe.findings import Finding, Findings
from robustframe.findings.merging import merge
from robustframe.findings.naming import Naming
from robustframe.findings.suspects import CheckedRows, Comparison, Suspects
from robustframe.findings.swapped import SwappedColumns, swap
from robustframe.hosts.table import Labels, Table
from robustframe.kernels.cells import NO_COLUMN
from robustframe.scanning.layout import Layout
from robustframe.scanning.scoring import Flags, ScannedPiece
from robustframe.scanning.wording import ColumnModel, slip_names


def scan_findings(
    table: Table, layout: Layout, models: Mapping[int, ColumnModel], scored: ScannedPiece, key: Labels
) -> Findings:
    """`models` has the reported columns, by their numbers in the layout."""
    flags, columns = scored.flags, {}
    slips = slip_names(flags, layout)
    for (number, model), total in zip(models.items(), scored.totals.tolist(), strict=True):
        if not len(chosen := np.flatnonzero(flags.columns == number)):
            continue
        own, naming = flags.take(chosen), list(key or layout.naming)
        levels = next(each.levels for each in layout.keys if each.names == model.by)
        columns[number] = Suspects(
            Comparison(str(model.column), model.predictors, model.by, len(levels[0]) if levels else None),
            total=total,
            flags=chosen,
            values=own.values,
            expected=own.expected,
            lower=own.lower,
            upper=own.upper,
            strengths=own.scores,
            rows=scored.labels.take(chosen, [*naming, *model.by]),
            naming=Naming(naming, is_unique=bool(key)),
            slip=slips[chosen].__getitem__,
            positions=own.rows,
            checked=CheckedRows(table, model.column),
        )
    return Findings(merge(list(columns.values()), _swaps(flags, columns)))


def _swaps(flags: Flags, columns: Mapping[int, Suspects]) -> Iterator[Finding]:
    """Those of which both cells are flagged."""
    pairs = np.c_[flags.columns, flags.partners][flags.partners != NO_COLUMN]
    for one, other in np.unique(pairs, axis=0).tolist():
        if one < other and other in columns:
            first, second = columns[one], columns[other]
            ones = np.flatnonzero(flags.partners[first.flags] == other)
            others = np.flatnonzero(flags.partners[second.flags] == one)
            rows = flags.rows[first.flags[ones]], flags.rows[second.flags[others]]
            _, in_first, in_second = np.intersect1d(*rows, return_indices=True)
            yield from swap(SwappedColumns(first, second, ones[in_first], others[in_second]))
