"""Which host serves a frame."""

import os
import sys
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.hosts.arrow import ARROW
from robustframe.hosts.memory import Library, MemoryTable
from robustframe.hosts.pandas import PANDAS
from robustframe.hosts.polars import POLARS
from robustframe.hosts.polars_lazy import LazyTable
from robustframe.hosts.table import Table

_IN_MEMORY: dict[type, Library] = {pd.DataFrame: PANDAS, pl.DataFrame: POLARS, pa.Table: ARROW}
LIBRARIES = {library.name: library for library in _IN_MEMORY.values()}


def table_of(frame: Any) -> Table:
    """A user's frame as a Table. A Table is passed on as it is."""
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return LazyTable(frame)
    if _is_instance(frame, "duckdb", "DuckDBPyRelation"):
        from robustframe.hosts.duckdb import RelationTable

        return RelationTable(frame)
    if _is_instance(frame, "pyspark.sql", "DataFrame"):
        from robustframe.hosts.spark import SparkTable

        return SparkTable(frame)
    return _in_memory(frame, "a pandas, polars or Spark frame, a pyarrow Table or a DuckDB relation")


def memory_table_of(frame: Any) -> MemoryTable:
    return _in_memory(frame, "a table in memory: a pandas or polars DataFrame or a pyarrow Table")


def _in_memory(frame: Any, wanted: str) -> MemoryTable:
    for kind, library in _IN_MEMORY.items():
        if isinstance(frame, kind):
            return MemoryTable(library, frame)
    package = type(frame).__module__.partition(".")[0]
    given = type(frame).__name__ if package == "builtins" else f"{package} {type(frame).__name__}"
    hint = " Read the file first, or give it to the command." if isinstance(frame, str | os.PathLike) else ""
    raise RobustFrameError(f"This takes {wanted}, not a {given}.{hint}")


def _is_instance(frame: Any, module: str, name: str) -> bool:
    """Without importing the library: whoever holds one of its frames has done so."""
    return isinstance(frame, getattr(sys.modules.get(module), name, ()))
