"""The stages' work on a piece of a table: some of its whole groups, as an Arrow table.

These functions run wherever an engine keeps its rows, so their arguments can be pickled.
"""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.terms import Terms
from robustframe.engine import sample
from robustframe.engine.auditing import Results
from robustframe.engine.rows import Groups
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline import stages
from robustframe.pipeline.results import result_columns, to_arrow
from robustframe.pipeline.stages import Hook, Learned, Prepared, Summarised

# Begins the name of every column that robustframe adds for its own use.
OWN = "robustframe:"
BUCKET = OWN + "bucket"  # an engine's hash of the keys: the same within a group, and rarely in two
SIZE = OWN + "size"

# Enough to keep a few threads busy, and little memory.
_PIECE_ROWS = 262_144


def whole_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Batches in the order of their buckets, cut anew so that no bucket lies in two pieces."""
    pending: list[pa.RecordBatch] = []
    held, last = 0, None
    for batch in filter(len, batches):
        buckets = batch.column(BUCKET).to_numpy()
        carried = np.count_nonzero(buckets == last) if held >= _PIECE_ROWS else len(batch)
        if carried < len(batch):
            yield pa.Table.from_batches([*pending, batch[:carried]])
            pending, held, batch = [], 0, batch[carried:]
        pending.append(batch)
        held, last = held + len(batch), buckets[-1]
    if pending:
        yield pa.Table.from_batches(pending)


def prepare(piece: pa.Table, options: Options, terms: Terms | None) -> Prepared:
    return Prepared(Source.of(piece), dataclasses.replace(options, progress=False), terms)


def thin(table: Prepared, groups: Ints, cap: int | None) -> Groups:
    """The rows that a sample keeps of these groups."""
    whole = table.grouping.groups.take(groups)
    return whole if cap is None else sample.thin(table.rows, whole, cap, table.options)


def needs_threshold(options: Options) -> bool:
    return options.scope == "table" and options.cutoff is None and "outlier" in options.columns


def provisional(options: Options) -> Options:
    """The options for scoring a piece: under names of our own, and with what the third stage reads."""
    columns = [name for name in options.columns if name != "rank"]
    if "rank" in options.columns:
        columns += ["p_value", "score"]
    if needs_threshold(options):
        columns += ["p_value"]
    return dataclasses.replace(options, columns=tuple(dict.fromkeys(columns)), prefix=OWN)


def score(
    table: Prepared, learned: Learned, summarise: Hook | None = None, apart: str | None = None
) -> tuple[dict[str, pa.Array], list[Summarised]]:
    """The provisional result columns. Under scope="table" the flags are those of candidates."""
    options = provisional(table.options)
    results = Results(table.source.length, options.columns, table.options)
    summaries = stages.score(table, learned, results, summarise)
    if options.scope == "group":
        stages.flag(table, results, apart)
    columns = {name: to_arrow(column) for name, column in result_columns(results, options).items()}
    return columns, [Summarised(table.grouping.keys, summaries)] if summarise else []
