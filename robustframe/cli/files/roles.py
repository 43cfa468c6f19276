"""Keeping the rows that were asked for, and giving each named column the type that its role needs."""

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from robustframe.cli.files.cells import MANY_CATEGORIES, Cells
from robustframe.cli.files.header import locate
from robustframe.cli.files.labels import refuse_outline, total_label
from robustframe.cli.files.request import Columns, Loaded, ReadOptions
from robustframe.cli.files.sql import identifier, measure
from robustframe.cli.files.where import keep_rows

_READERS = {
    "y": Cells.number,
    "weights": Cells.number,
    "train": Cells.boolean,
    "batch": Cells.batch,
    "x": Cells.predictor,
    "by": Cells.label,
    "key": Cells.label,
}
# The word "Total" stands in a row's first cells.
_STUB_COLUMNS = 3


def apply_roles(
    con: DuckDBPyConnection,
    relation: DuckDBPyRelation,
    columns: Columns,
    options: ReadOptions,
    *,
    saved: bool = False,
    point_is_usual: bool = True,
) -> Loaded:
    """`saved` marks a table as people save them, whose text may be anything. Other tables have real types."""
    names = {name: relation.columns[locate(name, relation.columns)] for name in columns.names}
    roles: dict[str, str] = {}
    for role, given in columns.roles.items():
        for name in given:
            roles.setdefault(identifier(names[name]), role)
    types = dict(zip(map(identifier, relation.columns), map(str, relation.types), strict=True))
    peers = [c for c, role in roles.items() if role in ("y", "weights", "x") and types[c] == "VARCHAR"]

    cells = Cells(relation, options, point_is_usual, peers)
    if options.where:
        relation, note = keep_rows(con, cells, options.where)
        cells = Cells(relation, options, point_is_usual, peers)
        cells.notes.append(note)
    values = {column: column for column in types}
    values |= {column: _value(cells, column, types[column], role, saved) for column, role in roles.items()}
    if saved:
        values |= cells.others([c for c, kind in types.items() if kind == "VARCHAR" and c not in roles])
        for name in columns.by:
            refuse_outline(relation, identifier(names[name]))
        _note_totals(cells, [c for c in types if types[c] == "VARCHAR"], values, roles)
    return Loaded(
        relation.project(", ".join(f"{value} AS {column}" for column, value in values.items())),
        names,
        unreadable={
            n: cells.unreadable[identifier(n)] for n in names.values() if identifier(n) in cells.unreadable
        },
        notes=cells.notes,
    )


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
