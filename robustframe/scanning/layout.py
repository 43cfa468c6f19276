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
from robustframe.scanning.columns import HOLDS_DATES, IDS, Profile, describe
from robustframe.scanning.matrix import NO_KEY, Matrix
from robustframe.scanning.sampling import TableSample

# The time of the search grows with the square of the number of columns.
MAX_COLUMNS = 1_000

_EXCLUDED = "it is excluded"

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

    def reason(self, name: Hashable) -> str | None:
        """Why the column is not judged, if that is because it groups or names the rows."""
        if name in self.by:
            return "it is given as by"
        return "it is given as key" if name in self.key else None


class Key(NamedTuple):
    """Columns that group the rows, and their values in each group of the sample."""

    names: Labels
    levels: list[pa.Array]


@dataclass(frozen=True)
class Layout:
    columns: list[Profile]
    keys: list[Key]  # that of NO_KEY first
    naming: Labels  # a column that tells most rows of the sample apart, if one does

    def values(self, source: Source) -> Floats:
        columns = [floats(source, column.name) for column in self.columns]
        return np.reshape(columns, (len(self.columns), source.length))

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
    _require_scannable([name for name in table.names if name not in request.exclude])
    usable: list[Hashable] = []
    unread: dict[Hashable, str] = {}
    for name in table.names:
        try:
            kind = _kind(table.layout.column(name))
        except RobustFrameError:
            if name in (*request.y, *request.by, *request.key):
                raise
            unread[name] = _EXCLUDED if name in request.exclude else "it mixes kinds of value"
            continue
        if name in request.exclude:
            if is_number(kind):
                unread[name] = _EXCLUDED
        elif name in (*request.y, *request.by) or is_number(kind) or _is_date(kind) or _is_label(kind):
            usable.append(name)
    return usable, unread


def _require_scannable(names: Labels) -> None:
    if len(names) > MAX_COLUMNS:
        raise RobustFrameError(
            f"A scan takes at most {MAX_COLUMNS:,} columns, and this table has {len(names):,}. "
            "Select fewer, or name the others in exclude."
        )
    # The flagged cells name their columns as text, in which pandas' labels 1 and "1" are the same.
    texts = list(map(str, names))
    for text in texts:
        require_column(text, texts, "scan")


def lay_out(sample: TableSample, request: Request) -> Layout:
    """Decide from the sample which columns are judged, and which may group the rows."""
    rows, columns = sample.rows, []
    for name in request.y:
        read_numbers(rows.column(name), name, "y")  # It refuses a column of anything else.
    for name in rows.names:
        kind = _kind(rows.column(name))
        if is_number(kind):
            column = describe(name, floats(rows, name), sample.table_rows, name in request.y)
            columns.append(column._replace(reason=request.reason(name) or column.reason))
        elif _is_date(kind):
            columns.append(Profile(name, HOLDS_DATES, marks_loads=True))
    # Whoever names a date in `by` says that each has a level of its own.
    columns = [each._replace(marks_loads=False) if each.name in request.by else each for each in columns]
    keys = [request.by] if request.by else [[name] for name in _key_columns(rows, columns)]
    numbers = {names[0]: number for number, names in enumerate(keys, NO_KEY + 1)}
    columns = [column._replace(key=numbers.get(column.name, NO_KEY)) for column in columns]
    levels = [Key(names, rows.grouping(names).keys) for names in keys]
    return Layout(columns, [Key((), []), *levels], _naming(rows, columns))


def numbers_as_text(rows: Source, request: Request) -> dict[Hashable, str]:
    """The text columns that a reader would take for numbers, and so might believe to have been judged."""
    found = {}
    for name in rows.names:
        if is_text(_kind(rows.column(name))):
            text = decoded(rows.column(name)).drop_null()
            if reads_as_number(text).true_count > len(text) / 2:
                found[name] = request.reason(name) or "it holds text, though most of it reads as numbers"
    return found


def _naming(rows: Source, columns: list[Profile]) -> Labels:
    """The column of ids or of text that has the most values, if it tells most rows apart."""
    ids = {column.name for column in columns if column.reason == IDS}
    labels = [name for name in rows.names if name in ids or is_text(_kind(rows.column(name)))]
    counts = [rows.grouping([name]).count for name in labels]
    return [labels[np.argmax(counts)]] if max(counts, default=0) > rows.length / 2 else []


def _key_columns(rows: Source, columns: list[Profile]) -> list[Hashable]:
    """Labels come before measurements with few values, in case there are too many."""
    measured = {column.name for column in columns if column.reason is None}
    keys = []
    for name in sorted(rows.names, key=measured.__contains__):
        sizes = np.bincount(rows.grouping([name]).codes)
        is_grouped = len(sizes) > 1 and sizes[sizes >= _GROUP_ROWS].sum() >= _GROUPED_SHARE * rows.length
        if is_grouped and (name not in measured or len(sizes) <= _MOST_LEVELS):
            keys.append(name)
    return keys[:_MOST_KEYS]


def floats(source: Source, name: Hashable) -> Floats:
    return joined(read_predictor(source.column(name), name))


def _kind(column: pa.Array) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def _is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _is_label(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or pa.types.is_boolean(kind))
