"""Holding rows of any number: those of a stream, to be read many times, and those of a table, by position."""

import functools
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from robustframe.columns.keys import Codes
from robustframe.columns.source import Source
from robustframe.engine.rows import Groups
from robustframe.hosts.arrow import ARROW
from robustframe.hosts.duckdb import RelationTable, Scratch
from robustframe.hosts.memory import MemoryTable
from robustframe.hosts.table import ROW, Table
from robustframe.kernels.views import Ints

# A table in memory may take this share of the limit: its model columns are copied, and DuckDB has buffers.
_HELD_SHARE = 0.25
# What the engine's arrays and the result columns add to a row.
_WORKING_BYTES = 150
# DuckDB takes about a millisecond for an insert of any size, so small batches wait for each other.
_INSERTED_ROWS = 262_144
_BLOCK_ROWS, _CACHED_BLOCKS = 262_144, 2
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB")


class Spool:
    """The rows stay in memory, where an audit is fastest, until they prove too many for the memory limit.

    `settings` are DuckDB's own, as `current_setting` spells them. They must include memory_limit.
    `room` is the bytes that rows in memory may take, in place of a share of that limit.
    """

    def __init__(self, schema: pa.Schema, settings: Mapping[str, str], room: float | None = None) -> None:
        self._schema, self._settings, self.length = schema, settings, 0
        self._room = _HELD_SHARE * _in_bytes(settings["memory_limit"]) if room is None else room
        self._held: list[pa.RecordBatch] = []
        self._stored = 0
        self._scratch: Scratch | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self.length += len(batch)
        self._room -= batch.nbytes + _WORKING_BYTES * len(batch)
        if self._room < 0 and self.length - self._stored >= _INSERTED_ROWS:
            self._store()

    def table(self) -> Table:
        """All rows so far, in the order in which they came."""
        if self._room >= 0:
            return MemoryTable(ARROW, pa.Table.from_batches(self._held, self._schema))
        scratch = self._store()
        return RelationTable(scratch.relation, scratch)

    def _store(self) -> Scratch:
        scratch = self._scratch = self._scratch or Scratch(self._schema, self._settings)
        scratch.add(pa.Table.from_batches(self._held, self._schema))
        self._held, self._stored = [], self.length
        return scratch


class Shelf:
    """Some columns of a table, from which rows are taken by their positions, mostly in order."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self._read: Callable[[int], pa.RecordBatch]
        if table.whole is None:
            sizes, self._read = _written(table, names)
        else:
            held = list(table.in_order(names))
            sizes, self._read = list(map(len, held)), held.__getitem__
        self._starts = np.cumsum([0, *sizes])
        self.length = int(self._starts[-1])

    def take(self, positions: Ints) -> pa.RecordBatch:
        low, high = int(positions.min()), int(positions.max())
        first, last = self._starts.searchsorted([low, high], "right") - 1
        parts = [self._read(j).slice(max(low - self._starts[j], 0)) for j in range(first, last + 1)]
        rows = parts[0] if first == last else _joined(parts, high + 1 - low)
        in_order = high + 1 - low == len(positions) and (positions[1:] > positions[:-1]).all()
        return rows.slice(0, len(positions)) if in_order else rows.take(positions - low)


def _joined(parts: Sequence[pa.RecordBatch], length: int) -> pa.RecordBatch:
    """The first rows of these batches, as one."""
    batch: pa.RecordBatch = pa.Table.from_batches(parts).slice(0, length).combine_chunks().to_batches()[0]
    return batch


def _written(table: Table, names: Sequence[str]) -> tuple[list[int], Callable[[int], pa.RecordBatch]]:
    """Write the rows to a file without a name. Returns each block's size, and a function that reads one.

    The rows come in the order of their groups, and sorting them back on disk would take more than linear
    time. So each piece is dealt out to blocks by position, and a block is put in order when it is read.
    """
    file, lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115 (it lasts as `read` does)
    schema = pa.schema([(ROW, pa.int64()), *((name, table.layout.column(name).type) for name in names)])
    blocks: list[int] = []  # of each batch in the file

    def deal(piece: Source) -> int:
        rows = pa.record_batch([piece.column(name) for name in schema.names], schema=schema)
        groups = Groups.from_codes(*_blocks_of(rows[ROW].to_numpy()))
        rows = rows.take(groups.order)
        for block in np.flatnonzero(groups.sizes):
            writer.write_batch(rows.slice(groups.offsets[block], groups.sizes[block]))
            blocks.append(int(block))
        return len(rows)

    with pa.ipc.new_file(file, schema) as writer:
        length = sum(table.fold(schema.names, deal))
    stored, batches = pa.ipc.open_file(file), np.array(blocks)

    @functools.lru_cache(_CACHED_BLOCKS)
    def read(block: int) -> pa.RecordBatch:
        with lock:
            parts = [stored.get_batch(at) for at in np.flatnonzero(batches == block)]
        rows = _joined(parts, _BLOCK_ROWS)
        return rows.take(np.argsort(rows[ROW].to_numpy()))

    weakref.finalize(read, file.close)
    return [min(length - start, _BLOCK_ROWS) for start in range(0, length, _BLOCK_ROWS)], read


def _blocks_of(positions: Ints) -> tuple[Codes, int]:
    blocks = (positions // _BLOCK_ROWS).astype(np.int32)
    return blocks, int(blocks.max(initial=0)) + 1


def _in_bytes(limit: str) -> float:
    size, _, unit = limit.partition(" ")
    return float(size) * 1024.0 ** _UNITS.index(unit) if unit in _UNITS else np.inf
