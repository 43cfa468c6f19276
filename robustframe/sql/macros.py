"""Giving a connection the table functions."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.options import Options
from robustframe.quoting import identifier

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_TABLES = ("audit", "coefficients", "groups")


def register(connection: "DuckDBPyConnection") -> None:
    """Give a DuckDB connection the table functions robust_audit, robust_coefficients and robust_groups.

    They last as long as the connection, and nothing is written to its database. A cursor is a connection
    of its own, and needs its own call. Calling this twice is harmless.

    >>> import duckdb, robustframe as rf
    >>> con, votes = duckdb.connect(), rf.datasets.election()
    >>> rf.register(con)
    >>> con.register("votes", votes).sql("FROM robust_groups('votes', y := 'votes')").columns[:2]
    ['rows', 'scale']
    """
    import duckdb

    from robustframe.sql.functions import RETURN_TYPES, Functions

    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise RobustFrameError(
            f"This takes a connection from duckdb.connect(), not a {type(connection).__name__}."
        )
    functions = Functions()
    types = connection.from_arrow(pa.schema(RETURN_TYPES).empty_table()).types
    for name, kind in zip(RETURN_TYPES, types, strict=True):
        # DuckDB may fold or repeat a function without side effects. It must fold the plan, and no other.
        settings: dict[str, Any] = {
            "type": "arrow",
            "null_handling": "special",
            "side_effects": name != "plan",
        }
        connection.create_function(
            functions.prefix + name, _on_arrays(getattr(functions, name)), None, kind, **settings
        )

    options = [identifier(field.name) for field in dataclasses.fields(Options)]
    parameters = ", ".join(f"{option} := NULL" for option in options)
    arguments = ", ".join(f"{option}: {option}" for option in options)
    for table in _TABLES:
        plan = f"{functions.prefix}plan('{table}', source, {{{arguments}}})"
        connection.execute(
            f"CREATE OR REPLACE TEMP MACRO robust_{table}(source, {parameters}) AS TABLE FROM query({plan})"
        )


def _on_arrays(function: Callable[..., pa.Array]) -> Callable[..., pa.Array]:
    """Without annotations on its parameters, DuckDB lets a function take any number of any type."""
    return lambda *columns: function(*(column.combine_chunks() for column in columns))
