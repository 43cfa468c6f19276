"""What a run has judged, in bounded space.

A ledger has the size and the sum of the row hashes of each load, which tell the loads that changed. It also
has a sketch: sums of the hashes in three sets of buckets. A row that came or changed has changed all three of
its buckets, so none is missed. Another row of a changed load is seldom in three changed buckets, unless very
many rows differ, and it is then judged a second time.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustframe.checks.digest import Hashes, digest_of, row_hashes
from robustframe.checks.loads import Loads
from robustframe.columns.source import Source
from robustframe.columns.values import is_number, to_floats
from robustframe.engine.threads import run_tasks
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats, Ints

Sketch: TypeAlias = NDArray[np.uint32]

# Older loads than these share the first entry of a stored ledger.
_MOST_LOADS = 2_000
_BUCKET_SETS, _BUCKET_BITS = 3, 11
# Two versions of a table nearly always share one of so many rows, and two different tables share none.
_SAMPLED_ROWS = 16


class Ledger(NamedTuple):
    columns: NDArray[np.str_]  # batch, y, and then all that are hashed
    sketch: Sketch
    # These have an entry for each load, oldest first.
    labels: Hashes
    sizes: Ints
    sums: Hashes  # of the hashes of its rows, which leave the load's own label out
    totals: Floats  # two sums: of y, and of its absolute value
    failed_at: Floats  # when a run failed on it, in seconds since 1970; 0 once it is mended or accepted
    # For each of the last runs, the rows and the oldest loads that the table had lost since the run before.
    losses: Ints = np.empty((0, 2), np.int64)

    @property
    def is_full(self) -> bool:
        return len(self.labels) >= _MOST_LOADS

    def bounded(self) -> "Ledger":
        return self.folded(max(len(self.labels) - _MOST_LOADS, 0))

    def folded(self, first: int) -> "Ledger":
        """With the entry at `first` standing for all earlier loads too."""
        starts = np.append(0, np.arange(first + 1, len(self.labels)))
        return self._replace(
            labels=self.labels[first:],
            sizes=np.add.reduceat(self.sizes, starts),
            sums=np.add.reduceat(self.sums, starts),
            totals=np.add.reduceat(self.totals, starts),
            failed_at=self.failed_at[first:],
        )


class Contents(NamedTuple):
    """What a table holds in the columns that a check reads."""

    columns: Sequence[Hashable] = ()  # without batch
    digest: str = ""
    sample: Sequence[str] = ()  # the smallest hashes of its rows
    ledger: Ledger | None = None


class _Share(NamedTuple):
    """That of some rows in a table's `Contents`."""

    sample: Hashes
    sums: Hashes | None = None
    totals: Floats | None = None
    sketch: Sketch | None = None


def read_contents(
    table: Table,
    y: Hashable,
    columns: Sequence[Hashable],
    loads: Loads | None,
    exact: bool,
    threads: int | None,
) -> Contents:
    """`columns` are those that the flags depend on, batch too. The digest is made only if `exact`."""
    hashed = [name for name in columns if loads is None or name != loads.column]
    read = partial(_read_share, y, hashed, loads)
    pieces = table.fold(
        columns, partial(_with_digest, read, columns if exact else [], threads or table.threads)
    )
    digest, shares = sum(digest for digest, _ in pieces) % 2**64, [share for _, share in pieces]
    sample = np.unique(np.concatenate([share.sample for share in shares]))[:_SAMPLED_ROWS]
    contents = Contents(hashed, f"{digest:016x}", [f"{each:016x}" for each in sample])
    if loads is None:
        return contents
    ledger = Ledger(
        columns=np.array([str(name) for name in (loads.column, y, *hashed)]),
        sketch=np.array([share.sketch for share in shares]).sum(axis=0, dtype=np.uint32),
        labels=loads.hashes,
        sizes=loads.sizes,
        sums=np.array([share.sums for share in shares]).sum(axis=0, dtype=np.uint64),
        totals=np.array([share.totals for share in shares]).sum(axis=0),
        failed_at=np.zeros(loads.number),
    )
    return contents._replace(ledger=ledger)


def _with_digest(
    read: Callable[[Source], _Share], digested: Sequence[Hashable], threads: int | None, source: Source
) -> tuple[int, _Share]:
    """Each of the two takes about a third as long as an audit, so they run side by side."""
    jobs: list[Callable[[Source], Any]] = [partial(digest_of, columns=digested), read]
    digest, share = run_tasks(lambda job: job(source), jobs, [1.0, 1.0], threads)
    return digest, share


def _read_share(y: Hashable, hashed: Sequence[Hashable], loads: Loads | None, source: Source) -> _Share:
    hashes = row_hashes(source, hashed)
    sample = np.partition(hashes, _SAMPLED_ROWS)[:_SAMPLED_ROWS] if len(hashes) > _SAMPLED_ROWS else hashes
    if loads is None:
        return _Share(sample)
    positions, values = loads.positions(source), _finite_values(source, y)
    if loads.unmarked:
        marked = positions >= 0
        hashes, values, positions = hashes[marked], values[marked], positions[marked]
    sums = np.zeros(loads.number, np.uint64)
    np.add.at(sums, positions, hashes)
    signed, absolute = (np.bincount(positions, each, loads.number) for each in (values, np.abs(values)))
    totals = np.column_stack([signed, absolute]).astype(np.float64)
    return _Share(sample, sums, totals, sketch_of(hashes + loads.hashes[positions]))


def _finite_values(source: Source, y: Hashable) -> Floats:
    """Any other value counts as zero. It is for the audit to refuse a column that holds no numbers."""
    if not is_number(source.column(y).type):
        return np.zeros(source.length)
    values = to_floats(source.column(y))
    return np.where(np.isfinite(values), values, 0.0)


def buckets_of(hashes: Hashes, which: int) -> Ints:
    """Each set of buckets goes by other low bits of a hash. The high half is what a bucket adds up."""
    return ((hashes >> np.uint64(which * _BUCKET_BITS)) & np.uint64(2**_BUCKET_BITS - 1)).view(np.int64)


def sketch_of(hashes: Hashes) -> Sketch:
    sketch = np.zeros((_BUCKET_SETS, 2**_BUCKET_BITS), np.uint32)
    weights = (hashes >> np.uint64(32)).astype(np.uint32)
    for which, sums in enumerate(sketch):
        np.add.at(sums, buckets_of(hashes, which), weights)
    return sketch
