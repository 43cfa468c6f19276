"""Keeping the rows that were asked for, and giving each named column the type that its role needs."""

from collections.abc import Container, Sequence
from dataclasses import replace

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from robustframe.files.cells import MANY_CATEGORIES, Cells
from robustframe.files.header import column_names, fold, locate
from robustframe.files.labels import refuse_outline, total_label
from robustframe.files.numbers import Context
from robustframe.files.plain import plain_decimals, plain_integers
from robustframe.files.request import Columns, Loaded, ReadOptions
from robustframe.files.sheet import Sheet
from robustframe.files.sql import identifier, measure
from robustframe.files.where import keep_rows

_READERS = {
    "y": Cells.number,
    "weights": Cells.number,
    "train": Cells.boolean,
    "batch": Cells.batch,
    "time": Cells.batch,
    "x": Cells.predictor,
    "by": Cells.label,
    "key": Cells.label,
}
_MEASURED = ("y", "weights", "x")
# The word "Total" stands in a row's first cells.
_STUB_COLUMNS = 3


def read_typed(
    con: DuckDBPyConnection, relation: DuckDBPyRelation, columns: Columns, options: ReadOptions
) -> Loaded:
    """Parquet or a query, whose columns have real types."""
    return _apply_roles(con, relation, columns, options, Context(), saved=False)


def read_saved(con: DuckDBPyConnection, sheet: Sheet, columns: Columns, options: ReadOptions) -> Loaded:
    """A table as people save them, whose text may be anything."""
    table, texts = sheet.table, set(map(fold, sheet.texts))
    roles, point_is_shown = _roles(columns, table.column_names), False
    kept = {identifier(name) for name in table.column_names if fold(name) in texts} - roles.keys()
    for at, (name, text) in enumerate(zip(table.column_names, table.columns, strict=True)):
        role = roles.get(identifier(name))
        # A condition compares cells as they were typed, and only the rows that it keeps have a say.
        if identifier(name) in kept:
            continue
        if options.where or text.type != pa.string() or role not in (None, *_MEASURED):
            continue
        values = plain_integers(text)
        if values is None and role is not None and options.decimal != ",":
            values = plain_decimals(text)
            point_is_shown |= values is not None
        if values is not None:
            table = table.set_column(at, name, values)
    context = Context(point_is_usual=sheet.point_is_usual, point_is_shown=point_is_shown)
    loaded = _apply_roles(con, con.from_arrow(table), columns, options, context, saved=True, kept=kept)
    labels = {loaded.names[name] for name in (*columns.by, *columns.key)}
    measured = [name for name in table.column_names if roles.get(identifier(name)) in _MEASURED]
    return replace(loaded, inferred=[name for name in measured if name not in labels])


def _roles(columns: Columns, present: Sequence[str]) -> dict[str, str]:
    """The role in which each named column is read, by its name in SQL."""
    roles: dict[str, str] = {}
    for role, given in columns.roles.items():
        for name in given:
            roles.setdefault(identifier(present[locate(name, present)]), role)
    return roles


def _apply_roles(
    con: DuckDBPyConnection,
    relation: DuckDBPyRelation,
    columns: Columns,
    options: ReadOptions,
    context: Context,
    *,
    saved: bool,
    kept: Container[str] = (),
) -> Loaded:
    names = {name: relation.columns[locate(name, relation.columns)] for name in columns.names}
    roles = _roles(columns, relation.columns)
    types = dict(zip(map(identifier, relation.columns), map(str, relation.types), strict=True))
    texts = [column for column, kind in types.items() if kind == "VARCHAR"]
    context = context._replace(peers=[column for column in texts if roles.get(column) in _MEASURED])

    cells = Cells(relation, options, context)
    if options.where:
        relation, note = keep_rows(con, cells, options.where)
        cells = Cells(relation, options, context)
        cells.notes.append(note)
    values = {column: column for column in types}
    values |= {column: _value(cells, column, types[column], role, saved) for column, role in roles.items()}
    if saved:
        values |= cells.others([column for column in texts if column not in roles and column not in kept])
        for name in columns.by:
            refuse_outline(relation, identifier(names[name]))
        _note_totals(cells, texts, values, roles)
    read = [f"{value} AS {column}" for column, value in values.items()]
    unread = {
        name: cells.unread[identifier(name)] for name in relation.columns if identifier(name) in cells.unread
    }
    wide = (
        relation.project(", ".join(read + _as_typed(relation.columns, list(unread), values)))
        if unread
        else None
    )
    return Loaded(relation.project(", ".join(read)), names, cells.notes, wide, unread)


def _as_typed(present: list[str], unread: list[str], values: dict[str, str]) -> list[str]:
    """For each of these columns, one that holds the text of the cells that could not be read."""
    added = column_names([*present, *(f"{name} (as typed)" for name in unread)], ())[len(present) :]
    return [
        f"CASE WHEN {values[text]} IS NULL THEN {text} END AS {identifier(name)}"
        for text, name in zip(map(identifier, unread), added, strict=True)
    ]


def _value(cells: Cells, column: str, kind: str, role: str, saved: bool) -> str:
    if kind != "VARCHAR":
        return (
            cells.boolean(f"CAST({column} AS VARCHAR)") if role == "train" and kind != "BOOLEAN" else column
        )
    if not saved and (role in ("by", "key") or (role == "x" and _has_few_values(cells.relation, column))):
        return column  # text by its writer's choice, as it is on every other engine
    return _READERS[role](cells, column)


def _has_few_values(relation: DuckDBPyRelation, column: str) -> bool:
    return bool(measure(relation, f"count(DISTINCT {column})")[0] <= MANY_CATEGORIES)


def _note_totals(cells: Cells, texts: list[str], values: dict[str, str], roles: dict[str, str]) -> None:
    labels = [c for c in texts if values[c] in (c, cells.label(c))]
    labels = [c for at, c in enumerate(labels) if at < _STUB_COLUMNS or c in roles]
    if label := total_label(cells.relation, labels):
        cells.notes.append(f"Rows such as {label!r} look like totals. --where can leave them out.")
