"""DuckDB relations of any size: sorted by group and streamed through the engine into a scratch database."""

import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NoReturn

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyRelation as Relation

from robustframe.columns.roles import columns_read
from robustframe.columns.source import Source
from robustframe.columns.terms import learn_terms
from robustframe.errors import RobustFrameError
from robustframe.hosts import duckdb_sql as sql
from robustframe.hosts.duckdb_sql import ROW
from robustframe.hosts.streamed import Batches, Part, ScanHost
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline import pieces
from robustframe.pipeline.pieces import BUCKET, SIZE
from robustframe.pipeline.progress import progress_bar
from robustframe.pipeline.results import check_prefix_in_any_case, result_schema
from robustframe.pipeline.stages import Examined, Hook
from robustframe.quoting import identifier, literal

_BATCH_ROWS = 65_536


def batches(relation: Relation) -> pa.RecordBatchReader:
    # DuckDB 1.4 has only the second name, which later versions deprecate.
    reader = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader
    return reader(_BATCH_ROWS)


class RelationHost(ScanHost):
    def names(self, frame: Relation) -> list[str]:
        return frame.columns

    def schema(self, frame: Relation) -> pa.Schema:
        return frame.limit(0).to_arrow_table().schema

    def select(self, frame: Relation, names: Sequence[Hashable]) -> Relation:
        return frame.project(", ".join(map(identifier, dict.fromkeys(names))))

    def counted(self, frame: Relation, keys: Sequence[Hashable], repeated: bool = False) -> Relation:
        exact = [f"{sql.key(name)} AS {identifier(name)}" for name in keys]
        exact += [f"{sql.spelling(name)} AS {sql.own(f'spelling {j}')}" for j, name in enumerate(keys)]
        groups = frame.project(", ".join([*exact, f"{_bucket(keys)} AS {identifier(BUCKET)}"]))
        columns = ", ".join(map(identifier, groups.columns))
        counts = groups.aggregate(f"{columns}, count(*) AS {identifier(SIZE)}", columns)
        return self.select(counts.filter(f"{identifier(SIZE)} > {int(repeated)}"), [*keys, BUCKET, SIZE])

    def bucketed(self, frame: Relation, keys: Sequence[Hashable], only: Ints | None = None) -> Relation:
        bucket = identifier(BUCKET)
        rows = frame.project(f"*, {_bucket(keys)} AS {bucket}")
        if only is not None:
            rows = rows.filter(f"{bucket} IN (SELECT unnest('{only.tolist()}'::BIGINT[]))")
        return rows.order(bucket)

    def collect(self, frame: Relation, work: Callable[[Batches], Iterable[Part]]) -> list[Part]:
        with batches(frame) as reader:
            return list(work(reader))

    def split(
        self,
        frame: Relation,
        batch: Hashable,
        value: pa.Array,
        newest: str,
        earlier: str,
        train: Hashable | None = None,
    ) -> Relation:
        self._check_split(frame, batch, train)
        new = f"coalesce({_holds(batch, value)}, false)" if len(value) else "false"
        old = f"NOT {new}" if train is None else f"NOT {new} AND coalesce({identifier(train)}, false)"
        return frame.project(f"*, {new} AS {identifier(newest)}, {old} AS {identifier(earlier)}")

    def audit(self, frame: Relation, options: Options) -> NoReturn:
        raise _use_sql()

    def flagged(self, frame: Relation, prefix: str) -> NoReturn:
        raise _use_sql()

    @contextmanager
    def examine(
        self, frame: Relation, options: Options, summarise: Hook | None = None, apart: str | None = None
    ) -> Iterator[Examined]:
        check_prefix_in_any_case(frame.columns, options)
        model = self.select(frame, columns_read(options, frame.columns))
        no_rows = Source.of(self.schema(frame).empty_table())
        terms = learn_terms(
            no_rows, options, lambda names: map(Source.of, batches(self.select(frame, names)))
        )
        examined = Examined(None, terms, self.learn(model, options, terms), [])

        def score(piece: pa.Table) -> Iterable[pa.Array]:
            table = pieces.prepare(piece, options, terms)
            columns, summaries = pieces.score(table, examined.learned, summarise, apart)
            examined.summaries.extend(summaries)
            return columns.values()

        with _scratch_database(frame) as scratch:
            scored = self._store(scratch, frame, options, score)
            results = sql.final_columns(options, self._threshold(scored, options, apart))
            audited = scored.project(", ".join([ROW, *map(identifier, frame.columns), results]))
            yield examined._replace(audited=audited.order(ROW).project(f"* EXCLUDE ({ROW})"))

    def _threshold(self, scored: Relation, options: Options, apart: str | None) -> str:
        if not pieces.needs_threshold(options):
            return "NULL"
        others, marked = map(sql.double, self.thresholds(scored, options.alpha, apart))
        return f"if({identifier(apart)}, {marked}, {others})" if apart else others

    def _store(
        self,
        scratch: duckdb.DuckDBPyConnection,
        frame: Relation,
        options: Options,
        score: Callable[[pa.Table], Iterable[pa.Array]],
    ) -> Relation:
        """The second stage: every row, numbered, with its provisional results."""
        rows = self.bucketed(frame.project(f"row_number() OVER () AS {ROW}, *"), options.by)
        schema = pa.schema([*self.schema(rows), *result_schema(pieces.provisional(options))])
        scratch.from_arrow(schema.empty_table()).create("scored")
        with progress_bar(options.progress) as progress:
            done, [(total,)] = 0, frame.aggregate("count(*)").fetchall() if progress else [(0,)]
            for piece in pieces.whole_groups(batches(rows)):
                scored = pa.table([*piece.columns, *score(piece)], schema=schema)
                scratch.from_arrow(scored).insert_into("scored")
                done += len(piece)
                if progress:
                    progress(done / total)
        return scratch.table("scored")


def _bucket(keys: Sequence[Hashable]) -> str:
    return f"(hash({', '.join(map(sql.key, keys)) or 0}) >> 1)::BIGINT"


def _holds(name: Hashable, value: pa.Array) -> str:
    """Whether a column holds this value. DuckDB writes it as text, and reads that in the column's type."""
    with closing(duckdb.connect()) as writer:
        [(text,)] = writer.from_arrow(pa.table({"value": value})).project("value::VARCHAR").fetchall()
    if text is None:
        return f"{sql.key(name)} IS NULL"
    spelt_alike = f"coalesce({sql.spelling(name)} = encode({literal(text)}), true)"
    return f"{identifier(name)} = {literal(text)} AND {spelt_alike}"


@contextmanager
def _scratch_database(like: Relation) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection cannot write while it streams, so results go to a second one with the same settings."""
    names = ("memory_limit", "threads", "TimeZone")
    current = ", ".join(f"current_setting('{name}')::VARCHAR" for name in names)
    [(_, *values)] = like.limit(0).aggregate(f"count(*), {current}").fetchall()
    with (
        tempfile.TemporaryDirectory(prefix="robustframe-") as folder,
        closing(duckdb.connect(config={"temp_directory": str(Path(folder, "spill"))})) as scratch,
    ):
        for name, value in zip(names, values, strict=True):
            scratch.execute(f"SET {name} = {literal(value)}")
        yield scratch


def _use_sql() -> RobustFrameError:
    return RobustFrameError(
        "A DuckDB relation is audited in SQL: call rf.register(con), then query robust_audit(...)."
    )
