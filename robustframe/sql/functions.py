"""The Python functions that the queries call. Each takes and returns Arrow arrays, with an entry a row.

DuckDB calls them from several threads.
"""

import collections
import dataclasses
import decimal
import functools
import json
import uuid
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns import roles
from robustframe.columns.keys import digests
from robustframe.columns.values import to_floats
from robustframe.engine import flags
from robustframe.engine.auditing import Results
from robustframe.engine.rows import offsets_of
from robustframe.errors import RobustFrameError
from robustframe.options import ALL_COLUMNS, Options
from robustframe.pipeline import pieces, stages, summaries
from robustframe.pipeline.pieces import OWN
from robustframe.pipeline.results import check_prefix_in_any_case, result_schema
from robustframe.pipeline.sampling import Counts, Draw
from robustframe.pipeline.stages import Learned, Prepared, Sample
from robustframe.sql.query import Query, value_columns

_ENGINE = "SQL"
_GROUP = OWN + "group"

# SQL has no hook for the end of a query, and a connection runs one at a time: so what the latest calls
# have learned is kept, and this many calls may stand in one query.
_MOST_CALLS = 256

_EVERYTHING = Options("", method="fuzzy", columns=ALL_COLUMNS, prefix="")
_SCORES = pa.struct(
    [
        (field.name, pa.list_(field.type))
        for field in [pa.field("row", pa.int64()), *result_schema(_EVERYTHING)]
    ]
)
_CHOICE = pa.struct([("handle", pa.int64()), ("cap", pa.int64())])
_GROUPS = pa.struct(summaries.group_schema(_EVERYTHING))

RETURN_TYPES = {
    "plan": pa.string(),
    "digest": pa.uint64(),
    "choose": pa.list_(_CHOICE),
    "thin": pa.list_(pa.int64()),
    "learn": pa.string(),
    "score": _SCORES,
    "threshold": pa.float64(),
    "coefficients": pa.list_(pa.struct(summaries.COEFFICIENT_SCHEMA)),
    "groups": _GROUPS,
}


class _Call(NamedTuple):
    options: Options
    learned: Learned


class Functions:
    """Those of one connection. Their names in SQL begin with `prefix`."""

    def __init__(self) -> None:
        self.prefix = f"robustframe_{uuid.uuid4().hex[:12]}_"
        self._calls: collections.OrderedDict[str, _Call] = collections.OrderedDict()

    def plan(self, table: pa.Array, source: pa.Array, arguments: pa.Array) -> pa.Array:
        """The query for a call of a table function. DuckDB asks for it while it binds the call."""
        kind, name = table[0].as_py(), source[0].as_py()
        if not isinstance(name, str):
            raise RobustFrameError(f"The first argument must name a table, view or file, not {name!r}.")
        if name.startswith("0_macro_parameters"):  # DuckDB 1.4 binds a macro once while creating it.
            return pa.array(["SELECT NULL"])
        given = {option: _plain(value) for option, value in arguments[0].as_py().items() if value is not None}
        options = Options.parse(**{"y": None} | given)
        if kind != "audit":
            options = dataclasses.replace(options, columns=("outlier",), prefix=OWN)
        return pa.array([getattr(Query(self.prefix, name, options), kind)()])

    def digest(self, *keys: pa.Array) -> pa.Array:
        return pa.array(digests(keys, len(keys[0])))

    def choose(self, call: pa.Array, for_fallback: pa.Array, counts: pa.Array) -> pa.Array:
        options = _options(call[0].as_py())
        groups = Counts._make(column.to_numpy() for column in counts.flatten().flatten())
        draw = Draw((), () if for_fallback[0].as_py() else None)
        chosen, cap = draw.choose(groups, options.intercept + len(options.x))
        choice = [pa.array(groups.handles[chosen]), pa.repeat(pa.scalar(cap, pa.int64()), len(chosen))]
        return _lists([len(chosen)], pa.StructArray.from_arrays(choice, fields=list(_CHOICE)))

    def thin(self, call: pa.Array, rows: pa.Array, cap: pa.Array) -> pa.Array:
        """The places in each list, from 1, of the rows that a sample keeps."""
        table = _prepare(rows, _options(call[0].as_py()))
        kept = pieces.thin(table, np.arange(len(rows)), cap[0].as_py())
        places = kept.order - table.grouping.groups.offsets[:-1].repeat(kept.sizes) + 1
        return _lists(kept.sizes, pa.array(places))

    def learn(self, call: pa.Array, names: pa.Array, noise: pa.Array, fallback: pa.Array) -> pa.Array:
        """A token for what was learned. Each run of a query gets a new one, so none can be stale."""
        options = _options(call[0].as_py())
        roles.refuse_formula(names[0].as_py(), options, _ENGINE)
        roles.columns_read(options, names[0].as_py())
        check_prefix_in_any_case(names[0].as_py(), options)

        def fetch(draw: Draw) -> Sample:
            digest, cap, rows = (noise if draw.strata is None else fallback).flatten().flatten()
            table = _prepare(rows, options)
            read = pc.list_value_length(rows).to_numpy() > 0
            return Sample(table, table.grouping.groups, None if cap.null_count else digest.to_numpy()[read])

        token = uuid.uuid4().hex
        self._calls[token] = _Call(options, stages.learn_from(fetch, options))
        if len(self._calls) > _MOST_CALLS:
            self._calls.popitem(last=False)
        return pa.array([token])

    def score(self, token: pa.Array, rows: pa.Array) -> pa.Array:
        options, learned = self._recall(token)
        table = _prepare(rows, options)
        columns = {OWN + "row": rows.flatten().field("row"), **pieces.score(table, learned)[0]}
        sizes = table.grouping.groups.sizes
        found = {name.removeprefix(OWN): _lists(sizes, column) for name, column in columns.items()}
        return _structs(pa.table(found), _SCORES)

    def threshold(self, p_values: pa.Array, checked: pa.Array, alpha: pa.Array) -> pa.Array:
        candidates = to_floats(p_values.flatten())
        return pa.array([flags.table_threshold(candidates, checked[0].as_py(), alpha[0].as_py())])

    def coefficients(self, token: pa.Array, rows: pa.Array) -> pa.Array:
        table, summary = self._summarise(token, rows, None)
        lines = summaries.coefficients(summary, table.options, table.terms)
        structs = _structs(lines, pa.struct(summaries.COEFFICIENT_SCHEMA))
        return _lists(np.full(len(rows), len(table.terms.names)), structs)

    def groups(self, token: pa.Array, rows: pa.Array, threshold: pa.Array) -> pa.Array:
        table, summary = self._summarise(token, rows, threshold[0].as_py())
        return _structs(summaries.groups(summary, table.options), _GROUPS)

    def _summarise(
        self, token: pa.Array, rows: pa.Array, threshold: float | None
    ) -> tuple[Prepared, summaries.Summaries]:
        options, learned = self._recall(token)
        table = _prepare(rows, options)
        results = Results(table.source.length, options.columns, table.options)
        return table, summaries.summarise(table, learned, results, threshold)

    def _recall(self, token: pa.Array) -> _Call:
        call = self._calls.get(token[0].as_py())
        if call is None:
            raise RobustFrameError(f"A query may hold {_MOST_CALLS} audits at most. Split it, or use by.")
        return call


def _plain(value: object) -> object:
    return float(value) if isinstance(value, decimal.Decimal) else value


@functools.lru_cache(_MOST_CALLS)
def _options(call: str) -> Options:
    return Options.parse(**json.loads(call))


def _prepare(rows: pa.Array, options: Options) -> Prepared:
    """Lists of rows as a table whose groups are the lists."""
    names: list[Hashable] = [*value_columns(options), _GROUP]
    _, *cells = rows.flatten().flatten()
    piece = pa.table([*cells, pc.list_parent_indices(rows)], names=list(map(str, names)))
    roles.refuse_categories(piece.schema, options, _ENGINE)
    return pieces.prepare(piece, dataclasses.replace(options, by=(_GROUP,)), None)


def _lists(sizes: Any, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(offsets_of(np.asarray(sizes)), pa.int32()), values)


def _structs(table: pa.Table, kind: pa.StructType) -> pa.Array:
    """A function has one return type, so the fields that a call lacks are null."""
    fields = [
        table[field.name].combine_chunks()
        if field.name in table.column_names
        else pa.nulls(len(table), field.type)
        for field in kind
    ]
    return pa.StructArray.from_arrays(fields, fields=list(kind))
