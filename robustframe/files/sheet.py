"""The cells of one file, cleared of what is layout rather than data; and several files as one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.errors import RobustFrameError
from robustframe.files.header import fold, locate

# Such as "Source: census", "(14 rows)" or a sentence; not a number, a time or the name of a place.
_REMARK = re.compile(r"\D+:|[`#*=_©]|\(\d+ \w|(\S+\s+){3}")
_LONGEST_FOOTER = 50


@dataclass(frozen=True)
class Sheet:
    table: pa.Table
    header: Sequence[str] = ()  # as it stands in the file
    # Whether the format suggests that 1.234 is a little over one: programs write it so, in every country.
    point_is_usual: bool = False
    notes: list[str] = field(default_factory=list)
    texts: Sequence[str] = ()  # the columns that the format itself says are text


def tidy(sheet: Sheet, wanted: Sequence[str]) -> Sheet:
    """Trim the cells, and drop empty rows, repeats of the header, the footer and empty unnamed columns."""
    table = pa.table([_trimmed(column) for column in sheet.table.columns], names=sheet.table.column_names)
    keep = np.array(reduce(pc.or_, (column.is_valid() for column in table.columns)).to_numpy())
    header, notes = sheet.header, list(sheet.notes)
    named = [locate(name, table.column_names) for name in wanted]
    if repeats := _repeated_headers(table, header, named[0] if named else _last_named(header)):
        keep[repeats] = False
        notes.append(f"Repeats of the header left out: {len(repeats):,}.")
    if footer := _footer(table, np.flatnonzero(keep)[-_LONGEST_FOOTER:].tolist()):
        keep[list(footer)] = False
        notes.append(f"Remarks below the table left out: {len(footer)}, such as {footer[min(footer)]!r}.")
    table = table.select(
        [at for at, cell in enumerate(header) if cell or at in named or table[at].null_count < len(table)]
    )
    return replace(sheet, table=table if keep.all() else table.filter(keep), notes=notes)


def note_header(line: int) -> list[str]:
    return [f"The header is on line {line}."] if line > 1 else []


def note_empty(paths: Sequence[str]) -> list[str]:
    """The last by name is the likeliest to be tonight's export."""
    return [f"Files without rows: {len(paths):,}, such as {max(paths)}."] if paths else []


def _last_named(header: Sequence[str]) -> int:
    return max((at for at, cell in enumerate(header) if cell), default=0)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    text = pc.utf8_trim_whitespace(column) if any(map(_may_hold_space, column.chunks)) else column
    filled = pc.binary_length(text).cast(pa.bool_())
    return text if pc.all(filled).as_py() else pc.if_else(filled, text, None)


def _may_hold_space(text: pa.Array) -> bool:
    """A look at the bytes spares most columns a copy. Those beyond ASCII are negative here."""
    return bool(np.frombuffer(text.buffers()[2] or b"", np.int8).min(initial=127) <= ord(" "))


def _row(table: pa.Table, at: int) -> list[str]:
    return ["" if (cell := column[at].as_py()) is None else str(cell) for column in table.columns]


def _repeated_headers(table: pa.Table, header: Sequence[str], y_at: int) -> list[int]:
    """Where the header comes again, as it does on each page of a printout and in files joined end to end."""
    if table[y_at].type != pa.string():
        return []
    names = [fold(cell) for cell in header]
    spellings = [
        s
        for cell in header
        if cell
        for s in (cell, f"\ufeff{cell}", cell.upper(), cell.lower(), cell.title())
    ]
    suspects = pc.is_in(table[y_at], pa.array(spellings, pa.string())).to_numpy()
    repeats = []
    for at in np.flatnonzero(suspects).tolist():
        cells = [fold(cell) for cell in _row(table, at)]
        if cells == names:
            repeats.append(at)
        elif cells[y_at] != names[y_at] and 2 * len(set(cells) & set(names) - {""}) > len(names):
            raise RobustFrameError(
                f"A second header, with other columns, stands {at + 1:,} rows below the first. "
                "Save each table in a file of its own."
            )
    return repeats


def _footer(table: pa.Table, last_rows: list[int]) -> dict[int, str]:
    """The closing rows that hold a remark in their first cell and nothing else."""
    remarks: dict[int, str] = {}
    for at in reversed(last_rows):
        first, *others = _row(table, at)
        if any(others) or not _REMARK.match(first) or pc.index(table[0], first).as_py() < at:
            break
        remarks[at] = first
    return remarks


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """One below the other, with columns matched by name and spelt as they first appear."""
    spelling: dict[str, str] = {}
    tables = [
        table.rename_columns([spelling.setdefault(fold(name), name) for name in table.column_names])
        for table in tables
    ]
    fields = {(field.name, field.type) for table in tables for field in table.schema}
    kinds = Counter(name for name, _ in fields)
    mixed = {name for name, kind in fields if kinds[name] > 1 and kind in (pa.string(), pa.bool_())}
    return pa.concat_tables([_as_text(table, mixed) for table in tables], promote_options="permissive")


def _as_text(table: pa.Table, names: set[str]) -> pa.Table:
    return table.cast(pa.schema([f.with_type(pa.string()) if f.name in names else f for f in table.schema]))
