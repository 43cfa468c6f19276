"""The part that each column of a table plays in a scan, and reading rows accordingly."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.columns.keys import match
from robustframe.columns.source import Source, require_column
from robustframe.columns.values import (
    decoded,
    is_number,
    is_text,
    joined,
    read_numbers,
    read_predictor,
    reads_as_number,
)
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Labels, Table
from robustframe.kernels.views import Floats, Ints
from robustframe.scanning.columns import FEWEST_VALUES, Column, describe
from robustframe.scanning.matrix import NO_KEY, Matrix
from robustframe.scanning.sampling import Sample

# The search takes time as the square of the number of columns: about a minute at this limit.
MAX_COLUMNS = 1_000

# Dates may predict. They are no numbers, so nobody needs to be told that they were not judged.
HOLDS_DATES = "it holds dates"

# A column can serve as a key if this share of the rows is in groups of at least this size.
_GROUPED_SHARE, _GROUP_ROWS = 0.6, 5
# Measurements with more distinct values than this do not serve as keys.
_MOST_LEVELS = 60
_MOST_KEYS = 32


class Request(NamedTuple):
    """The columns that the options of a scan name."""

    y: Labels
    by: Labels
    key: Labels
    exclude: Labels


class Key(NamedTuple):
    """Columns that group the rows, and their values in each group of the sample."""

    names: Labels
    levels: list[pa.Array]


@dataclass(frozen=True)
class Layout:
    columns: list[Column]
    keys: list[Key]  # that of NO_KEY first

    def values(self, source: Source) -> Floats:
        return np.array([_floats(source, column.name) for column in self.columns]).reshape(
            len(self.columns), source.length
        )

    def read(self, source: Source, used: Ints | None = None) -> Matrix:
        """The rows, with their groups under the keys that are `used`, or else under all."""
        groups = np.zeros((len(self.keys), source.length), np.int64)
        for number in range(len(self.keys)) if used is None else used:
            names, levels = self.keys[number]
            groups[number] = match(levels, [source.column(name) for name in names], names, source.length)
        return Matrix(self.columns, self.values(source), groups)


def columns_to_read(table: Table, request: Request) -> tuple[list[Hashable], dict[Hashable, str]]:
    """The columns that a scan can use; and those that may hold numbers but are not read, with the reason."""
    for role, names in request._asdict().items():
        for name in names:
            require_column(name, table.names, role)
            if role in ("y", "by") and name in request.exclude:
                raise RobustFrameError(f"Column {name!r} is in both {role} and exclude. Take it out of one.")
    if (count := len(table.names) - len(request.exclude)) > MAX_COLUMNS:
        raise RobustFrameError(
            f"A scan takes at most {MAX_COLUMNS:,} columns, and this table has {count:,}. "
            "Select fewer, or name the others in exclude."
        )
    for name in request.y:
        if name in (*request.by, *request.key):
            raise RobustFrameError(f"Column {name!r} is in y, so it cannot also be in by or key.")
    usable: list[Hashable] = []
    unread: dict[Hashable, str] = {}
    for name in table.names:
        if name not in request.exclude:
            require_column(name, table.names, "scan")
        try:
            kind = _kind(table.layout.column(name))
        except RobustFrameError:
            if name in (*request.y, *request.by, *request.key):
                raise
            unread[name] = "it is excluded" if name in request.exclude else "it mixes kinds of value"
            continue
        if name in request.exclude:
            unread |= {name: "it is excluded"} if is_number(kind) else {}
        elif name in (*request.y, *request.by) or is_number(kind) or _is_date(kind) or _is_label(kind):
            usable.append(name)
    return usable, unread


def lay_out(sample: Sample, request: Request) -> Layout:
    rows, columns = sample.rows, []
    for name in request.y:
        read_numbers(rows.column(name), name, "y")
    for name in rows.names:
        kind = _kind(rows.column(name))
        if is_number(kind):
            column = describe(name, _floats(rows, name), sample.table_rows, name in request.y)
            role = "by" if name in request.by else "key" if name in request.key else None
            columns.append(column._replace(reason=f"it is given as {role}") if role else column)
        elif _is_date(kind):
            columns.append(Column(name, HOLDS_DATES))
    keys = [request.by] if request.by else [[name] for name in _key_columns(rows, columns)]
    numbers = {names[0]: number for number, names in enumerate(keys, NO_KEY + 1)}
    columns = [column._replace(key=numbers.get(column.name, NO_KEY)) for column in columns]
    return Layout(columns, [Key((), []), *(Key(names, rows.grouping(names).keys) for names in keys)])


def numbers_as_text(rows: Source) -> dict[Hashable, str]:
    """The text columns that a reader would take for numbers, and so might believe to have been judged."""
    texts = {
        name: decoded(rows.column(name)).drop_null()
        for name in rows.names
        if is_text(_kind(rows.column(name)))
    }
    return {
        name: "it holds text, though most of it reads as numbers"
        for name, text in texts.items()
        if len(text) >= FEWEST_VALUES and reads_as_number(text).true_count > len(text) / 2
    }


def _key_columns(rows: Source, columns: list[Column]) -> list[Hashable]:
    """Labels come before measurements with few values, in case there are too many."""
    measured = {column.name for column in columns if column.reason is None}
    keys = []
    for name in sorted(rows.names, key=measured.__contains__):
        sizes = np.bincount(rows.grouping([name]).codes)
        is_grouped = len(sizes) > 1 and sizes[sizes >= _GROUP_ROWS].sum() >= _GROUPED_SHARE * rows.length
        if is_grouped and (name not in measured or len(sizes) <= _MOST_LEVELS):
            keys.append(name)
    return keys[:_MOST_KEYS]


def _floats(source: Source, name: Hashable) -> Floats:
    return joined(read_predictor(source.column(name), name))


def _kind(column: pa.Array) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def _is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _is_label(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or pa.types.is_boolean(kind))
