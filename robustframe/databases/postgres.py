"""Postgres. Its driver gives NUMERIC as text and many types as raw bytes, and copies rows in unchecked."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
from duckdb import DuckDBPyRelation

from robustframe.databases.database import Database, qualified, subquery
from robustframe.errors import RobustFrameError, require
from robustframe.quoting import identifier

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection

# The types that arrive as they are. Any other, such as an enum, a UUID or an interval, is read as its text.
_PLAIN = {"bool", "int2", "int4", "int8", "float4", "float8", "numeric", "text", "varchar", "bytea", "time"}
_TIMES = {"date", "timestamp", "timestamptz"}
# The most digits that a double, and that DuckDB's DECIMAL, always holds.
_DOUBLE_DIGITS, _DECIMAL_DIGITS = 15, 38
# Postgres cuts a longer name short, and only gives notice.
_LONGEST_NAME = 63
_STAGE = "robustframe_rows"


class Postgres(Database):
    @classmethod
    def connect(cls, location: str, writes: bool) -> "Connection":
        driver = require("adbc_driver_postgresql.dbapi", "postgres")
        connection: Connection = driver.connect("postgresql://" + location.partition("://")[2])
        return connection

    def locate(self, table: str) -> list[str]:
        """Postgres stores a name that was not quoted in lower case, so Orders may stand for orders."""
        exact = super().locate(table)
        folded = [part.lower() for part in exact]
        return folded if not self._types(exact) and self._types(folded) else exact

    def read(self, query: str) -> Iterator[pa.RecordBatch]:
        columns = (f"{_readable(field)} AS {identifier(field.name)}" for field in self.describe(query))
        return super().read(f"SELECT {', '.join(columns)} FROM {subquery(query)}")

    def typed(self, rows: DuckDBPyRelation, schema: pa.Schema) -> DuckDBPyRelation:
        columns = (f"{_exact(rows, field)} AS {identifier(field.name)}" for field in schema)
        return rows.project(", ".join(columns))

    def columns(self, table: Sequence[str], like: pa.Table) -> list[str]:
        # Two runs take turns, or both would make the table, and both attempts of one run keep their rows.
        self.fetch("SELECT pg_advisory_xact_lock(hashtext($1))::text", table[-1].lower())
        # Even IF NOT EXISTS takes the right to make tables, which the role may lack.
        return list(self._types(table)) or super().columns(table, like)

    def parameter(self, position: int) -> str:
        return f"${position}"

    def append(self, table: Sequence[str], rows: pa.Table) -> None:
        """By way of a temporary table and text, so that a value fits its column exactly or is refused."""
        for name in rows.column_names:
            if len(name.encode()) > _LONGEST_NAME:
                raise RobustFrameError(f"The name {name!r} is longer than {_LONGEST_NAME} bytes.")
        self.cursor.adbc_ingest(_STAGE, rows, temporary=True)
        target, held, staged = qualified(table), self._types(table), self._types(["pg_temp", _STAGE])
        for name, kind in staged.items():
            if name not in held:
                self.cursor.execute(f"ALTER TABLE {target} ADD COLUMN {identifier(name)} {kind}")
            elif held[name] != kind:
                self._refuse_loss(name, kind, held[name])
        names = ", ".join(map(identifier, staged))
        values = ", ".join(f"{identifier(name)}::text::{(staged | held)[name]}" for name in staged)
        self.cursor.execute(f"INSERT INTO {target} ({names}) SELECT {values} FROM pg_temp.{_STAGE}")

    def _refuse_loss(self, name: str, staged: str, held: str) -> None:
        """Postgres rounds a number for a narrower column, and cuts a time to its date, without a word."""
        column = identifier(name)
        changed = f"{column}::text::{held}::text::{staged} IS DISTINCT FROM {column}"
        for (value,) in self.fetch(f"SELECT {column}::text FROM pg_temp.{_STAGE} WHERE {changed} LIMIT 1"):
            raise RobustFrameError(f"Its column {name!r} is of type {held}, which cannot hold {value}.")

    def _types(self, table: Sequence[str]) -> dict[str, str]:
        """The type of each column. It is empty where there is no such table."""
        columns = """SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return dict(self.fetch(columns, qualified(table)))


def _type(field: pa.Field) -> str:
    return str(field.metadata[b"POSTGRESQL:type"].decode())


def _readable(field: pa.Field) -> str:
    """The column in a form that the driver reads right."""
    column, kind = identifier(field.name), _type(field)
    if kind in _TIMES:  # An infinite time overflows in the driver.
        ends = "WHEN 'infinity' THEN '9999-12-31 00:00Z' WHEN '-infinity' THEN '0001-01-01 00:00Z'"
        return f"CASE {column} {ends} ELSE {column} END"
    if kind == "money":  # It would arrive as a count of cents.
        return f"{column}::numeric"
    return column if kind in _PLAIN else f"{column}::text"


def _exact(rows: DuckDBPyRelation, field: pa.Field) -> str:
    """The column with NUMERIC as numbers. No DECIMAL holds NaN, which so becomes null."""
    column = identifier(field.name)
    return f"TRY_CAST({column} AS {_number_type(rows, field)})" if _type(field) == "numeric" else column


def _number_type(rows: DuckDBPyRelation, field: pa.Field) -> str:
    """The type that holds a NUMERIC column: the declared one, or else one that keeps all its digits."""
    modifier = int(field.metadata.get(b"POSTGRESQL:typmod", -1))
    precision, scale = divmod(modifier - 4, 1 << 16)  # as Postgres packs NUMERIC(precision, scale)
    if 0 < precision <= _DECIMAL_DIGITS and scale <= precision:
        return f"DECIMAL({precision}, {scale})"
    text = identifier(field.name)
    sides = ", ".join(f"coalesce(max(length(split_part({text}, '.', {side}))), 0)" for side in (1, 2))
    [(whole, scale, infinite)] = rows.aggregate(f"{sides}, bool_or(suffix({text}, 'inf'))").fetchall()
    is_short_fraction = scale > 0 and whole + scale <= _DOUBLE_DIGITS
    if is_short_fraction or infinite or whole + scale > _DECIMAL_DIGITS:
        return "DOUBLE"
    return f"DECIMAL({_DECIMAL_DIGITS}, {scale})"
