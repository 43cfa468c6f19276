"""One table to check: from a file or a query, through DuckDB, to a result."""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from robustframe.checks import CheckResult, checking
from robustframe.checks.rules import Rules, parse
from robustframe.cli.database import connect, held_if_small
from robustframe.cli.terminal import working
from robustframe.columns.terms import is_formula, model_columns
from robustframe.errors import RobustFrameError
from robustframe.files.reading import read_files, read_query
from robustframe.files.request import Columns, Loaded, ReadOptions
from robustframe.options import Options
from robustframe.quoting import identifier
from robustframe.redaction import redact

READER_KEYS = tuple(field.name for field in dataclasses.fields(ReadOptions))

# What DuckDB says of a damaged file or a wrong query. Through Arrow's reader these arrive as Arrow's own.
_BAD_INPUT = (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException, pa.ArrowInvalid, OSError)


@dataclasses.dataclass(frozen=True)
class Job:
    source: str
    is_query: bool
    options: Options
    rules: Rules
    reading: ReadOptions
    keeps_unread: bool = False  # the text of cells that could not be read, in columns of its own

    @classmethod
    def parse(cls, source: str, keywords: Mapping[str, Any], is_query: bool = False) -> "Job":
        """Check the options of `check` and of the reader, before any data is read."""
        reading = {name: value for name, value in keywords.items() if name in READER_KEYS}
        options, rules = parse(**{name: value for name, value in keywords.items() if name not in reading})
        return cls(source, is_query, options, rules, ReadOptions(**reading))

    def with_columns(self, columns: Sequence[str]) -> "Job":
        """The job that also computes these result columns."""
        wanted = tuple(dict.fromkeys([*self.options.columns, *columns]))
        return dataclasses.replace(self, options=dataclasses.replace(self.options, columns=wanted))


@contextmanager
def perform(job: Job, memory_limit: str | None, quiet: bool) -> Iterator[tuple[CheckResult[Any], list[str]]]:
    """The result, whose audited rows can be read until the block ends, and the reader's notes."""
    with connect(memory_limit, job.options.threads) as con:
        with working(f"Reading {job.rules.name}", quiet):
            try:
                loaded = _load(con, job)
                table = held_if_small(con, loaded.relation)
            except _BAD_INPUT as error:
                subject = "the query" if job.is_query else job.source
                raise RobustFrameError(f"Cannot read {subject}: {str(error).splitlines()[0]}") from error
        keywords = _respelled(vars(job.options) | vars(job.rules), loaded.names)
        if quiet:
            keywords["progress"] = False
        with checking(table, **keywords) as result:
            yield result, list(map(redact, loaded.notes))


def _load(con: duckdb.DuckDBPyConnection, job: Job) -> Loaded:
    """A y with a ~ is a formula, unless the table turns out to have a column of that name."""
    y = job.options.y
    if not is_formula(y):
        return _read(con, job, [y])
    try:
        loaded = _for_formula(_read(con, job, []), job.options)
    except RobustFrameError as as_formula:
        try:
            return _read(con, job, [y])
        except (RobustFrameError, *_BAD_INPUT) as as_column:
            is_column = isinstance(as_column, RobustFrameError) and f"no column {y!r}" not in str(as_column)
            raise (as_column if is_column else as_formula) from None
    return loaded if is_formula(y, loaded.relation.columns) else _read(con, job, [y])


def _read(con: duckdb.DuckDBPyConnection, job: Job, known: Sequence[Hashable]) -> Loaded:
    loaded = (read_query if job.is_query else read_files)(con, job.source, _columns(job, known), job.reading)
    relation = loaded.with_unread if job.keeps_unread and loaded.with_unread is not None else loaded.relation
    if job.rules.store is not None:
        # A night on which every value is whole must not give its run another type.
        columns = (
            f"CAST({sql} AS DOUBLE) AS {sql}" if name in loaded.inferred and str(kind) == "BIGINT" else sql
            for name, kind in zip(relation.columns, relation.types, strict=True)
            for sql in [identifier(name)]
        )
        relation = relation.project(", ".join(columns))
    return dataclasses.replace(loaded, relation=relation)


def _columns(job: Job, known: Sequence[Hashable]) -> Columns:
    options, rules = job.options, job.rules
    y, *x = map(str, model_columns(options, known))
    single = {"weights": options.weights, "train": options.train, "batch": rules.batch}
    return Columns(
        y,
        x=x,
        by=list(map(str, options.by + (options.fallback or ()))),
        key=list(map(str, rules.key)),
        **{role: str(name) for role, name in single.items() if name is not None},
    )


def _for_formula(loaded: Loaded, options: Options) -> Loaded:
    """Options take the file's spelling of a name. A formula cannot, so its columns take the formula's."""
    renamed = {loaded.names[name]: name for name in map(str, model_columns(options))}
    columns = (
        f"{identifier(name)} AS {identifier(renamed.get(name, name))}" for name in loaded.relation.columns
    )
    names = {given: renamed.get(name, name) for given, name in loaded.names.items()}
    return dataclasses.replace(loaded, relation=loaded.relation.project(", ".join(columns)), names=names)


def _respelled(keywords: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    for option in ("y", "weights", "train", "batch"):
        keywords[option] = names.get(keywords[option], keywords[option])
    for option in ("x", "by", "fallback", "key"):
        if keywords[option]:
            keywords[option] = [names.get(name, name) for name in keywords[option]]
    return keywords
