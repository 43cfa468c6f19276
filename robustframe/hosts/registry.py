"""Which adapter serves a frame."""

import sys
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.hosts.arrow import ArrowHost
from robustframe.hosts.host import EagerHost, Host
from robustframe.hosts.pandas import PandasHost
from robustframe.hosts.polars import PolarsHost
from robustframe.hosts.polars_lazy import LazyHost

EAGER_HOSTS: dict[type, EagerHost] = {
    pd.DataFrame: PandasHost(),
    pl.DataFrame: PolarsHost(),
    pa.Table: ArrowHost(),
}


def host_of(frame: Any) -> Host:
    if isinstance(frame, pl.LazyFrame):
        return LazyHost()
    if _is_instance(frame, "duckdb", "DuckDBPyRelation"):
        from robustframe.hosts.duckdb import RelationHost

        return RelationHost()
    if _is_instance(frame, "pyspark.sql", "DataFrame"):
        from robustframe.hosts.spark import SparkHost

        return SparkHost()
    return _eager_host(frame, "a pandas, polars or Spark frame or a pyarrow Table")


def eager_host_of(frame: Any) -> EagerHost:
    return _eager_host(frame, "a table in memory: a pandas or polars DataFrame or a pyarrow Table")


def _eager_host(frame: Any, wanted: str) -> EagerHost:
    for kind, host in EAGER_HOSTS.items():
        if isinstance(frame, kind):
            return host
    library = type(frame).__module__.partition(".")[0]
    given = type(frame).__name__ if library == "builtins" else f"{library} {type(frame).__name__}"
    raise RobustFrameError(f"This takes {wanted}, not a {given}.")


def _is_instance(frame: Any, module: str, name: str) -> bool:
    """Without importing the library: whoever holds one of its frames has done so."""
    return isinstance(frame, getattr(sys.modules.get(module), name, ()))
