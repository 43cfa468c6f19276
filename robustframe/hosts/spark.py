"""Spark DataFrames. Executors run the engine on many whole groups at a time; the driver sees only samples."""

import dataclasses
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window, types
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import from_arrow_schema

from robustframe.columns import roles
from robustframe.columns.source import Source
from robustframe.columns.terms import Terms, learn_terms
from robustframe.columns.values import is_text
from robustframe.errors import RobustFrameError
from robustframe.hosts.host import EVIDENCE, Result, require_results
from robustframe.hosts.streamed import Batches, Part, ScanHost
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline import pieces
from robustframe.pipeline.pieces import BUCKET, OWN, SIZE
from robustframe.pipeline.results import check_prefix_in_any_case, result_schema
from robustframe.pipeline.stages import Examined, Hook, Learned

_PICKLED = types.StructType([types.StructField("pickled", types.BinaryType())])


class SparkHost(ScanHost):
    def names(self, frame: DataFrame) -> list[str]:
        return frame.columns

    def schema(self, frame: DataFrame) -> pa.Schema:
        return frame.limit(0).toArrow().schema

    def select(self, frame: DataFrame, names: Sequence[Hashable]) -> DataFrame:
        return frame.select(*map(_column, dict.fromkeys(names)))

    def counted(self, frame: DataFrame, keys: Sequence[Hashable], repeated: bool = False) -> DataFrame:
        exact = [_key(frame, name).alias(str(name)) for name in keys]
        counts = frame.groupBy(*exact).agg(f.count(f.lit(1)).alias(SIZE))
        return counts.where(f.col(SIZE) > int(repeated)).withColumn(BUCKET, _bucket(counts, keys))

    def bucketed(self, frame: DataFrame, keys: Sequence[Hashable], only: Ints | None = None) -> DataFrame:
        rows = frame.withColumn(BUCKET, _bucket(frame, keys))
        if only is not None:
            chosen = frame.sparkSession.createDataFrame(pa.table({OWN + "chosen": only}))
            rows = rows.join(f.broadcast(chosen), f.col(BUCKET) == f.col(OWN + "chosen"), "left_semi")
        return rows.repartition(BUCKET).sortWithinPartitions(BUCKET)

    def collect(self, frame: DataFrame, work: Callable[[Batches], Iterable[Part]]) -> list[Part]:
        return list(_unpickled(_map_batches(frame, partial(_pickled, work), _PICKLED).toArrow().to_batches()))

    def fold(
        self,
        frame: DataFrame,
        work: Callable[[Batches], Iterable[Part]],
        combine: Callable[[Iterable[Part]], Result],
    ) -> Result:
        """The parts grow with the table, so an executor combines them."""
        parts = _map_batches(frame, partial(_pickled, work), _PICKLED)
        results = self.collect(parts.repartition(1), partial(_combined, combine))
        return results[0] if results else combine([])

    def split(
        self,
        frame: DataFrame,
        batch: Hashable,
        value: pa.Array,
        newest: str,
        earlier: str,
        train: Hashable | None = None,
    ) -> DataFrame:
        self._check_split(frame, batch, train)
        marks = frame.sparkSession.createDataFrame(pa.table({OWN + "value": value})).withColumn(
            newest, f.lit(True)
        )
        rows = frame.join(f.broadcast(marks), _key(frame, batch).eqNullSafe(f.col(OWN + "value")), "left")
        new = _column(newest).isNotNull()
        old = ~new if train is None else ~new & _column(train).eqNullSafe(True)
        return rows.select(*map(_column, frame.columns), new.alias(newest), old.alias(earlier))

    def audit(self, frame: DataFrame, options: Options) -> Any:
        with self.examine(frame, options) as examined:
            return examined.audited

    @contextmanager
    def examine(
        self, frame: DataFrame, options: Options, summarise: Hook | None = None, apart: str | None = None
    ) -> Iterator[Examined]:
        if summarise is not None:
            raise RobustFrameError("On Spark, the groups' summaries are not gathered on the driver.")
        check_prefix_in_any_case(frame.columns, options)
        roles.refuse_formula(frame.columns, options, "Spark")
        model = self.select(frame, [*roles.columns_read(options, frame.columns), *([apart] if apart else [])])
        schema = self.schema(model)
        roles.refuse_categories(schema, options, "Spark")
        terms = learn_terms(Source.of(schema.empty_table()), options)
        # Spark already runs a task on every core.
        options = dataclasses.replace(options, threads=options.threads or 1)
        learned = self.learn(model, options, terms)

        results = {name: f.col(OWN + name) for name in options.columns}
        if pieces.needs_threshold(options):
            evidence = dataclasses.replace(options, columns=("outlier",))
            others, marked = self.thresholds(
                self._scored(model, evidence, terms, learned, apart), options.alpha, apart
            )
            threshold = f.when(_column(apart), marked).otherwise(others) if apart else f.lit(others)
            results["outlier"] &= f.col(OWN + "p_value") <= threshold
        if "rank" in results:
            p_value, score = f.col(OWN + "p_value"), f.col(OWN + "score")
            results["rank"] = f.when(
                p_value.isNotNull(), f.rank().over(Window.orderBy(*_by_evidence(p_value, score))).cast("long")
            )
        named = (column.alias(options.prefix + name) for name, column in results.items())
        scored = self._scored(frame, options, terms, learned, apart)
        yield Examined(scored.select(*map(_column, frame.columns), *named), terms, learned, [])

    def flagged(self, frame: DataFrame, prefix: str) -> DataFrame:
        require_results(frame.columns, prefix)
        outlier, p_value, score = (_column(prefix + name) for name in EVIDENCE)
        return frame.where(outlier).orderBy(*_by_evidence(p_value, score))

    def _scored(
        self, frame: DataFrame, options: Options, terms: Terms, learned: Learned, apart: str | None
    ) -> DataFrame:
        rows, added = self.bucketed(frame, options.by), result_schema(pieces.provisional(options))
        schema = types.StructType([*rows.schema, *from_arrow_schema(added)])
        return _map_batches(rows, partial(_score, options, terms, learned, apart), schema)


def _column(name: Hashable) -> Column:
    return f.col("`" + str(name).replace("`", "``") + "`")


def _key(frame: DataFrame, name: Hashable) -> Column:
    """NaN is null, the zeros are one, and text is compared by its bytes whatever its collation."""
    column, kind = _column(name), frame.schema[str(name)].dataType
    if isinstance(kind, types.FloatType | types.DoubleType):
        return f.when(~f.isnan(column), column.cast("double") + 0.0)
    return f.collate(column, "UTF8_BINARY") if isinstance(kind, types.StringType) else column


def _bucket(frame: DataFrame, keys: Sequence[Hashable]) -> Column:
    return f.xxhash64(f.lit(0), *(_key(frame, name) for name in keys))


def _by_evidence(p_value: Column, score: Column) -> list[Column]:
    return [p_value.asc_nulls_last(), f.abs(score).desc()]


def _map_batches(frame: DataFrame, work: Callable[[Batches], Batches], schema: types.StructType) -> DataFrame:
    """`mapInArrow`, which takes a dot or a backtick in a column's name for syntax, under any names."""
    names = frame.columns

    def renamed(batches: Batches) -> Iterator[pa.RecordBatch]:
        return iter(work(batch.rename_columns(names) for batch in batches))

    return frame.toDF(*(f"c{j}" for j in range(len(names)))).mapInArrow(renamed, schema)


def _score(
    options: Options, terms: Terms, learned: Learned, apart: str | None, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for piece in pieces.whole_groups(batches):
        columns, _ = pieces.score(pieces.prepare(piece, options, terms), learned, None, apart)
        for name, column in columns.items():
            piece = piece.append_column(name, column.cast(pa.string()) if is_text(column.type) else column)
        yield from piece.to_batches()


def _pickled(work: Callable[[Batches], Iterable[object]], batches: Batches) -> Iterator[pa.RecordBatch]:
    """Results travel between the job's own processes as Spark's closures do. So does an error of ours."""

    def row(value: object) -> pa.RecordBatch:
        return pa.record_batch({"pickled": [pickle.dumps(value)]})

    try:
        yield from map(row, work(batches))
    except RobustFrameError as error:
        yield row(error)


def _unpickled(batches: Batches) -> Iterator[Any]:
    for batch in batches:
        for value in map(pickle.loads, batch.column(0).to_pylist()):
            if isinstance(value, RobustFrameError):
                raise value
            yield value


def _combined(combine: Callable[[Iterable[Part]], Result], batches: Batches) -> list[Result]:
    return [combine(_unpickled(batches))]
