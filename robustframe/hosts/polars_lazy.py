"""polars LazyFrames and expressions. Both hand their whole input to the work, once the query runs."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import polars as pl
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.hosts.memory import MemoryTable
from robustframe.hosts.polars import POLARS
from robustframe.hosts.table import Order, Table


class LazyTable(MemoryTable):
    """It is collected once something reads its rows, and is from then on a frame in memory."""

    def __init__(self, lazy: pl.LazyFrame) -> None:
        self._kind, self._lazy, self._added, self.library = POLARS, lazy, {}, POLARS.name

    @cached_property
    def _given(self) -> pl.DataFrame:
        return self._lazy.collect()

    @property
    def names(self) -> list[str]:
        return self._lazy.collect_schema().names()

    def deferred(self, work: Callable[[Table], Table], added: pa.Schema) -> pl.LazyFrame:
        return _map_whole(self._lazy, lambda table: work(table).frame, _dtypes(added))

    def sorted_where(self, mark: str, orders: Sequence[Order]) -> pl.LazyFrame:
        rows = self._lazy.filter(pl.nth(self.names.index(mark)))
        return _map_whole(rows, lambda table: table.sorted_where(mark, orders), pl.Schema())


def output_name(y: pl.Expr) -> str:
    name = None if y.meta.has_multiple_outputs() else y.meta.output_name(raise_if_undetermined=False)
    if name is None:
        raise RobustFrameError("y: the expression must give one named column, as pl.col('votes') does.")
    return name


def deferred_struct(
    y: pl.Expr, others: Iterable[Hashable], work: Callable[[Table], Table], added: pa.Schema
) -> pl.Expr:
    """A struct of the columns that `work` adds to a table of `y` and the `others`.

    The keys go inside that table, so that one call sees all groups. `over` would make a call for each.
    """

    def apply(rows: pl.Series) -> pl.Series:
        table = MemoryTable(POLARS, rows.struct.unnest())
        extended: pl.DataFrame = work(table).frame
        return pl.DataFrame(extended.get_columns()[len(table.names) :]).to_struct()

    inputs = pl.struct(y, *(_column(str(name)) for name in others))
    return inputs.map_batches(apply, pl.Struct(_dtypes(added)), is_elementwise=False)


def _column(name: str) -> pl.Expr:
    """`pl.col` takes some names for patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def _dtypes(schema: pa.Schema) -> pl.Schema:
    return pl.DataFrame(schema.empty_table()).schema


def _map_whole(frame: pl.LazyFrame, work: Callable[[Table], Any], added: pl.Schema) -> pl.LazyFrame:
    """A later filter, slice or selection must not be moved before `work`, which would then see less."""
    return frame.map_batches(
        lambda whole: work(MemoryTable(POLARS, whole)),
        schema={**frame.collect_schema(), **added},
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )
