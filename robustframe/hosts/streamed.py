"""Tables that need not fit in memory: the operations of a Table, built on a stream of Arrow batches."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from robustframe.columns.source import OWN, Source
from robustframe.columns.values import decoded
from robustframe.hosts.arrow import ARROW
from robustframe.hosts.memory import PickedRows
from robustframe.hosts.table import ROW, Attaching, Labels, Part, Table, Tally, Whole
from robustframe.kernels.views import Ints

Batches: TypeAlias = Iterable[pa.RecordBatch]
# Cuts a stream of batches into pieces.
Cut: TypeAlias = Callable[[Batches], Iterable[pa.Table]]

BUCKET = OWN + "bucket"  # an engine's hash of the keys: the same within a group, and rarely in two
SIZE = OWN + "size"

# Enough to keep a few threads busy, and little memory.
_PIECE_ROWS = 262_144


class StreamedTable(Table):
    """`rows` below is the engine's own kind of frame."""

    ignores_case = True

    @property
    @abstractmethod
    def schema(self) -> pa.Schema: ...

    @abstractmethod
    def _selected(self, names: Labels | None) -> Any:
        """These columns, of which ROW may be one. None is all, with ROW if the rows have an order."""

    @abstractmethod
    def _counted(self, keys: Labels, least: int) -> Any:
        """A row for each group of at least so many rows: its keys, BUCKET and SIZE."""

    @abstractmethod
    def _bucketed(self, rows: Any, keys: Labels, only: Ints | None = None) -> Any:
        """The rows of all buckets, or `only` of some, with BUCKET. Those of a bucket follow one another."""

    @abstractmethod
    def _collect(
        self,
        rows: Any,
        work: Callable[[Batches], Iterable[Part]],
        combine: Callable[[Iterable[Part]], Whole] | None = None,
    ) -> Any:
        """All that `work` yields from the batches of each partition: as a list, or as `combine` joins it."""

    @cached_property
    def layout(self) -> Source:
        return Source.of(self.schema.empty_table())

    def fold(self, names: Labels, work: Callable[[Source], Part]) -> list[Part]:
        return self._fold(self._selected(names), any_rows, work)

    def fold_groups(
        self, names: Labels, keys: Labels, work: Callable[[Source], Part], buckets: Ints | None = None
    ) -> list[Part]:
        return self._fold(self._bucketed(self._selected([*names, *keys]), keys, buckets), whole_groups, work)

    def _fold(self, rows: Any, cut: Cut, work: Callable[[Source], Part]) -> list[Part]:
        """A table without rows is one empty piece, as it is in memory."""
        parts: list[Part] = self._collect(rows, partial(each_piece, cut, work))
        return parts or [work(self._no_rows)]

    @property
    def _no_rows(self) -> Source:
        return Source.of(self.schema.append(pa.field(ROW, pa.int64())).empty_table())

    def fold_counts(
        self,
        keys: Labels,
        work: Callable[[Tally], Part],
        combine: Callable[[Iterable[Part]], Whole],
        least: int = 1,
    ) -> Whole:
        each = partial(each_piece, any_rows, partial(_tallied, keys, work))
        whole: Whole = self._collect(self._counted(keys, least), each, combine)
        return whole

    def pick(
        self, work: Callable[[Source], tuple[Ints, Part]], without: Sequence[str] = ()
    ) -> tuple[PickedRows, list[Part]]:
        found = self._collect(self._selected(None), partial(_picked, work))
        tables, parts = zip(*found or [(self.schema.empty_table(), work(self.layout)[1])], strict=True)
        rows = pa.concat_tables(tables)
        order = np.argsort(rows[ROW].to_numpy()) if ROW in rows.column_names else np.arange(len(rows))
        return PickedRows(
            ARROW, rows.select([name for name in self.names if name not in without]), order
        ), list(parts)


def any_rows(batches: Batches) -> Iterator[pa.Table]:
    """Batches joined into pieces that are large enough to be worth the work on each."""
    pending, held = [], 0
    for batch in filter(len, batches):
        pending.append(batch)
        if (held := held + len(batch)) >= _PIECE_ROWS:
            yield pa.Table.from_batches(pending)
            pending, held = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def whole_groups(batches: Batches) -> Iterator[pa.Table]:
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


def each_piece(cut: Cut, work: Callable[[Source], Part], batches: Batches) -> Iterator[Part]:
    return (work(Source.of(piece)) for piece in cut(batches))


def attached(cut: Cut, work: Attaching[Part], batches: Batches) -> Iterator[tuple[pa.Table, Part]]:
    """Each piece with the columns that `work` adds, and the rest of what it gives."""
    for piece in cut(batches):
        columns, part = work(Source.of(piece))
        own = [name for name in piece.column_names if name != BUCKET]
        yield ARROW.attach(piece.select(own), columns), part


def chosen(choose: Callable[[Source], Ints], batches: Batches) -> Iterator[pa.Table]:
    return (ARROW.take(piece, choose(Source.of(piece))) for piece in any_rows(batches))


def _tallied(keys: Labels, work: Callable[[Tally], Part], counts: Source) -> Part:
    sizes, buckets = (counts.column(name).to_numpy() for name in (SIZE, BUCKET))
    return work(Tally([decoded(counts.column(name)) for name in keys], sizes, buckets))


def _picked(work: Callable[[Source], tuple[Ints, Part]], batches: Batches) -> Iterator[tuple[pa.Table, Part]]:
    for piece in any_rows(batches):
        positions, part = work(Source.of(piece))
        yield ARROW.export(piece, positions), part
