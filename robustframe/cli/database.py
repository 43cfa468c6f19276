"""The DuckDB connection of a command, and the choice between memory and streaming."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from robustframe.engine.threads import usable_cores
from robustframe.errors import RobustFrameError
from robustframe.hosts.duckdb import batches
from robustframe.quoting import literal

# A table in memory may take this share of the limit: its model columns are copied, and DuckDB has buffers.
_HELD_SHARE = 0.25
# What the engine's arrays and the result columns add to a row.
_WORKING_BYTES = 150
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")


@contextmanager
def connect(memory_limit: str | None, threads: int | None) -> Iterator[DuckDBPyConnection]:
    # By default DuckDB spills into the working directory.
    with (
        tempfile.TemporaryDirectory(prefix="robustframe-") as spill,
        duckdb.connect(config={"temp_directory": spill}) as con,
    ):
        con.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if threads is not None:
            con.execute(f"SET threads = {min(threads, usable_cores())}")
        if memory_limit is not None:
            try:
                con.execute(f"SET memory_limit = {literal(memory_limit)}")
            except duckdb.Error:
                raise RobustFrameError(
                    f"The memory limit must be a size such as 4GB, not {memory_limit!r}."
                ) from None
        yield con


def held_if_small(con: DuckDBPyConnection, relation: DuckDBPyRelation) -> pa.Table | DuckDBPyRelation:
    """The table in memory, where an audit is fastest; or the relation, once it proves too large for that.

    It is read rather than estimated: a file's size says little about that of its rows.
    """
    room, held = _HELD_SHARE * _memory_limit(con), []
    with batches(relation) as reader:
        for batch in reader:
            room -= batch.nbytes + _WORKING_BYTES * len(batch)
            if room < 0:
                return relation
            held.append(batch)
        return pa.Table.from_batches(held, reader.schema)


def _memory_limit(con: DuckDBPyConnection) -> float:
    """In bytes. DuckDB's default heeds a container's limit."""
    [(setting,)] = con.sql("SELECT current_setting('memory_limit')").fetchall()
    size, _, unit = setting.partition(" ")
    return float(size) * 1024.0 ** _UNITS.index(unit) if unit in _UNITS else float("inf")
