"""Giving a connection the table functions."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.quoting import identifier

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def register(connection: "DuckDBPyConnection") -> None:
    """Give a DuckDB connection the table functions of robustframe.

    They are robust_audit, robust_coefficients, robust_groups, robust_check and robust_scan. Each takes the
    name of a table and then the options of its Python counterpart. They last as long as the connection, and
    nothing is written to its database. A cursor is a connection of its own, and needs its own call. Calling
    this twice is harmless.

    >>> import duckdb, robustframe as rf
    >>> con, votes = duckdb.connect(), rf.datasets.election()
    >>> rf.register(con)
    >>> con.register("votes", votes).sql("FROM robust_groups('votes', y := 'votes')").columns[:2]
    ['rows', 'scale']
    """
    import duckdb

    from robustframe.sql.calls import Calls
    from robustframe.sql.functions import FUNCTIONS

    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise RobustFrameError(
            f"This takes a connection from duckdb.connect(), not a {type(connection).__name__}."
        )
    calls = Calls()
    define = partial(_define, connection, calls.prefix)
    define("plan", calls.plan, pa.string())
    for step in (calls.begin, calls.feed, calls.run):
        define(step.__name__, step, pa.int64())
    for name, function in FUNCTIONS.items():
        for at, form in enumerate(function.forms):
            define(f"fetch_{name}_{at}", calls.fetch, pa.struct(form))
        options = list(map(identifier, function.options))
        parameters = ", ".join(f"{option} := NULL" for option in options)
        arguments = ", ".join(f"{option}: {option}" for option in options)
        plan = f"{calls.prefix}plan('{name}', source, {{{arguments}}})"
        connection.execute(
            f"CREATE OR REPLACE TEMP MACRO robust_{name}(source, {parameters}) AS TABLE FROM query({plan})"
        )


def _define(
    connection: "DuckDBPyConnection",
    prefix: str,
    name: str,
    function: Callable[..., pa.Array],
    returns: pa.DataType,
) -> None:
    """Without annotations on its parameters, DuckDB lets a function take any number of any type."""
    [kind] = connection.from_arrow(pa.schema({name: returns}).empty_table()).types
    # DuckDB may fold or repeat a function without side effects. It must fold the plan, and no other.
    settings: dict[str, Any] = {"type": "arrow", "null_handling": "special", "side_effects": name != "plan"}
    connection.create_function(
        prefix + name,
        lambda *columns: function(*(c.combine_chunks() for c in columns)),
        None,
        kind,
        **settings,
    )
