"""polars LazyFrames and expressions. Both hand the whole input to the eager audit, once the query runs."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager

import polars as pl
import pyarrow as pa

from robustframe.columns.roles import columns_read, named_columns
from robustframe.columns.source import Source
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.hosts.host import Host, Result, Tally, require_results
from robustframe.hosts.polars import PolarsHost
from robustframe.options import Options
from robustframe.pipeline import stages
from robustframe.pipeline.results import check_prefix, result_schema, to_arrow
from robustframe.pipeline.stages import Examined, Hook

_EAGER = PolarsHost()


class LazyHost(Host):
    def settle(self, frame: pl.LazyFrame) -> pl.DataFrame:
        return frame.collect()

    def names(self, frame: pl.LazyFrame) -> list[str]:
        return frame.collect_schema().names()

    def audit(self, frame: pl.LazyFrame, options: Options) -> pl.LazyFrame:
        schema = frame.collect_schema()
        check_prefix(schema.names(), options)
        columns_read(options, schema.names())
        return _map_whole(frame, lambda whole: _EAGER.audit(whole, options), {**schema, **_dtypes(options)})

    def flagged(self, frame: pl.LazyFrame, prefix: str) -> pl.LazyFrame:
        schema = frame.collect_schema()
        require_results(schema.names(), prefix)
        rows = frame.filter(pl.nth(schema.names().index(prefix + "outlier")))
        return _map_whole(rows, lambda whole: _EAGER.flagged(whole, prefix), dict(schema))

    def examine(
        self, frame: pl.LazyFrame, options: Options, summarise: Hook | None = None, apart: str | None = None
    ) -> AbstractContextManager[Examined]:
        return _EAGER.examine(frame.collect(), options, summarise, apart)

    def findings(self, frame: pl.LazyFrame, prefix: str, only: str | None = None) -> Findings:
        return _EAGER.findings(frame.collect(), prefix, only)

    def count_by(
        self, frame: pl.LazyFrame, names: Sequence[Hashable], role: str, repeated: bool = False
    ) -> Tally:
        return _EAGER.count_by(frame.collect(), names, role, repeated)

    def split(
        self,
        frame: pl.LazyFrame,
        batch: Hashable,
        value: pa.Array,
        newest: str,
        earlier: str,
        train: Hashable | None = None,
    ) -> pl.LazyFrame:
        whole: pl.DataFrame = _EAGER.split(frame.collect(), batch, value, newest, earlier, train)
        return whole.lazy()

    def map(
        self, frame: pl.LazyFrame, names: Sequence[Hashable], work: Callable[[Source], Result]
    ) -> list[Result]:
        return _EAGER.map(frame.collect(), names, work)


def output_name(y: pl.Expr) -> str:
    name = None if y.meta.has_multiple_outputs() else y.meta.output_name(raise_if_undetermined=False)
    if name is None:
        raise RobustFrameError("y: the expression must give one named column, as pl.col('votes') does.")
    return name


def audit_expression(y: pl.Expr, options: Options) -> pl.Expr:
    """The keys go inside the struct, so that one call sees all groups. `over` would make a call for each."""
    others = [name for role, names in named_columns(options).items() if role != "y" for name in names]
    if options.y in others and not y.meta.is_column():
        # An expression is named after its first column, for which it must not stand in as weights or x.
        options = dataclasses.replace(options, y=f"the expression of {options.y}")
        y = y.alias(str(options.y))
    columns = [_column(str(name)) for name in dict.fromkeys(others) if name != options.y]

    def work(rows: pl.Series) -> pl.Series:
        results = stages.audit(_EAGER.source(rows.struct.unnest()), options)
        return pl.DataFrame(
            pa.table({name: to_arrow(column) for name, column in results.items()})
        ).to_struct()

    return pl.struct(y, *columns).map_batches(work, pl.Struct(_dtypes(options)), is_elementwise=False)


def _column(name: str) -> pl.Expr:
    """`pl.col` takes some names for patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def _dtypes(options: Options) -> pl.Schema:
    return pl.DataFrame(result_schema(options).empty_table()).schema


def _map_whole(
    frame: pl.LazyFrame, work: Callable[[pl.DataFrame], pl.DataFrame], schema: dict[str, pl.DataType]
) -> pl.LazyFrame:
    """A later filter, slice or selection must not be moved before `work`, which would then see less."""
    return frame.map_batches(
        work,
        schema=schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
        streamable=False,
    )
