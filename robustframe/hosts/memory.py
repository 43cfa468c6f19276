"""Frames in memory: tables of one piece."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.values import read_marks, to_arrow, to_floats
from robustframe.engine.flags import ranks
from robustframe.engine.threads import Progress
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import ROW, Attaching, Column, Labels, Order, Part, Table, Tally, Tracker, Whole
from robustframe.kernels.views import Floats, Ints


class Library(ABC):
    """How the frames of one library are read and made."""

    name: str

    @abstractmethod
    def source(self, frame: Any) -> Source: ...

    @abstractmethod
    def attach(self, frame: Any, columns: Mapping[str, Column]) -> Any:
        """A new frame with these columns after its own."""

    @abstractmethod
    def take(self, frame: Any, positions: Ints) -> Any: ...

    @abstractmethod
    def export(self, frame: Any, positions: Ints) -> pa.Table:
        """These rows with all their columns, in types that do not depend on which rows they are."""

    @abstractmethod
    def from_arrow(self, table: pa.Table, labels: Labels = ()) -> Any:
        """`labels` are those of the first columns, where the table's names are their text."""

    def snapshot(self, frame: Any) -> Any:
        """A frame that later changes to this one do not reach."""
        return frame

    def index(self, frame: Any) -> Sequence[Any] | None:
        """The labels of the rows, in a library that has them."""
        return None


class MemoryTable(Table):
    """Attached columns stand beside the user's frame until `frame` is asked for."""

    def __init__(self, kind: Library, given: Any, added: Mapping[str, Column] | None = None) -> None:
        self._kind, self._given, self._added, self.library = kind, given, dict(added or {}), kind.name

    @cached_property
    def frame(self) -> Any:
        return self._kind.attach(self._given, self._added) if self._added else self._given

    @property
    def names(self) -> Labels:
        return self.whole.names

    @property
    def layout(self) -> Source:
        return self.whole

    @cached_property
    def whole(self) -> Source:
        given, added = self._kind.source(self._given), self._added
        if not added:
            return given
        columns: Mapping[Any, Column] = added
        return Source(
            [*given.names, *added],
            given.length,
            lambda name: to_arrow(columns[name]) if name in columns else given.column(name),
        )

    @property
    def index(self) -> Sequence[Any] | None:
        return self._kind.index(self._given)

    def fold(self, names: Labels, work: Callable[[Source], Part]) -> list[Part]:
        return [work(self._piece(names))]

    def fold_groups(
        self, names: Labels, keys: Labels, work: Callable[[Source], Part], buckets: Ints | None = None
    ) -> list[Part]:
        piece, grouping = self._piece(names), self.whole.grouping(keys)
        if buckets is None or len(buckets) == grouping.count:
            return [work(piece)]
        return [work(piece.take(grouping.groups.take(buckets).order, [*names, *keys]))]

    def fold_counts(
        self,
        keys: Labels,
        work: Callable[[Tally], Part],
        combine: Callable[[Iterable[Part]], Whole],
        least: int = 1,
    ) -> Whole:
        grouping = self.whole.grouping(keys)
        sizes = grouping.groups.sizes
        kept = np.flatnonzero(sizes >= least)
        found = grouping.keys if len(kept) == len(sizes) else grouping.keys_of(kept)
        return combine([work(Tally(found, sizes[kept], kept))])

    def attach(
        self,
        names: Labels,
        keys: Labels | None,
        schema: pa.Schema,
        work: Attaching[Part],
        combine: Callable[[Iterable[Part]], Whole] | None = None,
        hold: bool = False,
    ) -> tuple["MemoryTable", Whole | None]:
        columns, part = work(self._piece(names))
        table = self.with_columns(columns)
        if hold:
            table._given = self._kind.snapshot(self._given)
        return table, combine([part]) if combine else None

    def with_columns(self, columns: Mapping[str, Column]) -> "MemoryTable":
        return MemoryTable(self._kind, self._given, {**self._added, **columns})

    def ranked(self, name: str, orders: Sequence[Order]) -> "MemoryTable":
        keys = sort_keys(self.whole, orders)
        known = ~np.isnan(keys[0])
        places = np.zeros(len(known), np.int64)
        places[known] = ranks(*(key[known] for key in keys))
        return self.with_columns({name: pa.array(places, mask=~known)})

    def renamed(self, added: Mapping[str, str | None]) -> "MemoryTable":
        others = {name: column for name, column in self._added.items() if name not in added}
        moved = {new: self._added[old] for old, new in added.items() if new is not None}
        return MemoryTable(self._kind, self._given, others | moved)

    def where(self, names: Labels, choose: Callable[[Source], Ints]) -> "MemoryTable":
        return MemoryTable(self._kind, self._kind.take(self.frame, choose(self._piece(names))))

    def pick(
        self, work: Callable[[Source], tuple[Ints, Part]], without: Sequence[str] = ()
    ) -> tuple["PickedRows", list[Part]]:
        positions, part = work(self.whole)
        return PickedRows(self._kind, self.renamed(dict.fromkeys(without)).frame, positions), [part]

    def sorted_where(self, mark: str, orders: Sequence[Order]) -> Any:
        positions = np.flatnonzero(read_marks(self.whole.column(mark), mark))
        marked = self.whole.take(positions, [order.name for order in orders])
        return self._kind.take(self.frame, positions[sorting(marked, orders)])

    def in_order(self, names: Labels) -> pa.RecordBatchReader:
        return pa.table([self.whole.column(name) for name in names], list(map(str, names))).to_reader()

    def tracker(self, report: Progress | None) -> Tracker | None:
        return None if report is None else lambda _: report

    def _piece(self, names: Labels) -> Source:
        if ROW not in names or ROW in self._added:
            return self.whole
        return self.with_columns({ROW: pa.array(np.arange(self.whole.length))}).whole


class PickedRows:
    """Some rows of a frame. It keeps the frame, since the type of a column may depend on all its rows."""

    def __init__(
        self, kind: Library, origin: Any, positions: Ints, added: Mapping[str, Column] | None = None
    ) -> None:
        self._kind, self._origin, self.positions, self._added = kind, origin, positions, dict(added or {})

    @property
    def frame(self) -> Any:
        return self._table.frame

    @property
    def whole(self) -> Source:
        return self._table.whole

    @cached_property
    def arrow(self) -> pa.Table:
        table = self._kind.export(self._origin, self.positions)
        for name, column in self._added.items():
            table = table.append_column(name, to_arrow(column))
        return table

    def take(self, positions: Ints) -> "PickedRows":
        added = {name: column.take(positions) for name, column in self._added.items()}
        return PickedRows(self._kind, self._origin, self.positions[positions], added)

    def with_columns(self, columns: Mapping[str, Column]) -> "PickedRows":
        return PickedRows(self._kind, self._origin, self.positions, {**self._added, **columns})

    @cached_property
    def _table(self) -> MemoryTable:
        return MemoryTable(self._kind, self._kind.take(self._origin, self.positions), self._added)


def sort_keys(source: Source, orders: Sequence[Order]) -> list[Floats]:
    """Numbers that sort ascending as the orders say."""
    columns = (to_floats(source.column(order.name)) for order in orders)
    return [-np.abs(key) if order.largest else key for key, order in zip(columns, orders, strict=True)]


def sorting(source: Source, orders: Sequence[Order]) -> Ints:
    """The positions of the rows in these orders. Rows that tie stay as they stand."""
    return np.lexsort(sort_keys(source, orders)[::-1])


def require_distinct(names: Sequence[Hashable]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise RobustFrameError(
                f"Two columns are named {name!r}, which a Parquet file cannot hold. Rename one."
            )
