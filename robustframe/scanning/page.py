"""The report of a scan: the flagged rows with their suspect cells marked, and each column's model."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import NamedTuple

from robustframe.report.html.page import write_page
from robustframe.report.listing import gauge
from robustframe.scanning.scanned import ScannedTable
from robustframe.scanning.wording import FlaggedCell
from robustframe.text import label, number

# So many of a row's cells fit on about two lines.
_MOST_FIELDS = 14


class _Field(NamedTuple):
    name: str
    value: str
    is_flagged: bool


class _Row(NamedTuple):
    position: int
    cells: list[FlaggedCell]
    fields: list[_Field]
    omitted: int  # the fields for which there is no room


def write_report(
    scanned: ScannedTable, destination: str | os.PathLike[str], name: str, notes: Sequence[str]
) -> None:
    strongest, by_row = scanned.strongest(), defaultdict(list)
    for cell in strongest:
        by_row[cell.row].append(cell)
    write_page(
        "scan.html",
        destination,
        "robustframe.scanning",
        name=name,
        notes=notes,
        scanned=scanned,
        rows=[_row(scanned, position, cells) for position, cells in by_row.items()],
        omitted=len(scanned.cells) - len(strongest),
        flagged=Counter(scanned.cells["column"].to_pylist()),
        gauge_of=gauge,
    )


def _row(scanned: ScannedTable, position: int, cells: list[FlaggedCell]) -> _Row:
    """Of a wide row, the cells that name it and those that its flags rest on are shown first of all."""
    values, marked = scanned.whole_row(position), {cell.column for cell in cells}
    flagged = [each for each in scanned.judged if str(each.column) in marked]
    inputs = [name for each in flagged for name in (*each.by, *each.predictors)]
    amounts = [each.column for each in scanned.judged]
    by_need = dict.fromkeys([*(each.column for each in flagged), *scanned.naming, *inputs, *amounts, *values])
    chosen = list(by_need)[:_MOST_FIELDS]
    fields = [
        _Field(label(name), _as_text(value, name in amounts), str(name) in marked)
        for name, value in values.items()
        if name in chosen
    ]
    return _Row(position, cells, fields, len(values) - len(fields))


def _as_text(value: Hashable, is_amount: bool) -> str:
    """Ids and years have no separators of thousands."""
    if is_amount and isinstance(value, int | float | Decimal) and value == value:
        return number(float(value))
    return label(value)
