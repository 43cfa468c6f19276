"""What a run has judged, in bounded space, and from that what has come or changed since.

A ledger has the size and the sum of the row hashes of each load, which tell the loads that changed. It also
has a sketch: sums of the hashes in three sets of buckets. A row that came or changed has changed all three of
its buckets, so none is missed. Another row of a changed load is seldom in three changed buckets, unless very
many rows differ, and it is then judged a second time.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustframe.checks.digest import Hashes, digest_of, row_hashes
from robustframe.checks.loads import Loads
from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.hosts.table import Table
from robustframe.kernels.views import Bools, Ints
from robustframe.pipeline.plan import Judged

Sketch: TypeAlias = NDArray[np.uint32]

# Older loads than these share the first entry of a stored ledger.
_MOST_LOADS = 2_000
_BUCKET_SETS, _BUCKET_BITS = 3, 11
# Two versions of a table nearly always share one of so many rows, and two different tables share none.
_SAMPLED_ROWS = 16


class Ledger(NamedTuple):
    """An entry for each load, oldest first."""

    labels: Hashes
    sizes: Ints
    sums: Hashes  # of the hashes of its rows, which leave the load's own label out
    sketch: Sketch

    def bounded(self) -> "Ledger":
        first = max(len(self.labels) - _MOST_LOADS, 0)
        return self.folded(first) if first else self

    def folded(self, first: int) -> "Ledger":
        """With the entry at `first` standing for all earlier loads too."""
        sizes, sums = self.sizes[first:].copy(), self.sums[first:].copy()
        sizes[0], sums[0] = self.sizes[: first + 1].sum(), self.sums[: first + 1].sum()
        return Ledger(self.labels[first:], sizes, sums, self.sketch)


class Contents(NamedTuple):
    """What a table holds in the columns that a check reads."""

    columns: Sequence[Hashable] = ()  # without batch
    digest: str = ""
    sample: Sequence[str] = ()  # the smallest hashes of its rows
    ledger: Ledger | None = None


class News(NamedTuple):
    """What is to be judged. Its arrays have an entry for each load."""

    fresh: Bools  # judged whole: the newest load, and those that no run has seen
    changed: Bools  # judged in the rows that came or changed
    sizes_before: Ints  # 0 where none is known
    resent: Bools  # those that now hold each of their rows twice
    buckets: Bools | None = None  # of the sketch, those that changed
    lost: int = 0  # loads that have gone, while older ones stayed
    rewritten: bool = False  # whether most of the earlier rows changed, so that all rows count

    @classmethod
    def after(cls, loads: Loads, label: str | None = None) -> "News":
        """The newest load; and where `label` names an earlier one, all that follow it."""
        last_known = loads.number - 2
        if label is not None:
            earlier = range(loads.number - 1)[::-1][:_MOST_LOADS]
            last_known = next((at for at in earlier if loads.label(at) == label), last_known)
        none = np.zeros(loads.number, np.bool_)
        return cls(np.arange(loads.number) > last_known, none, np.zeros(loads.number, np.int64), none)

    @property
    def last_known(self) -> int:
        """The position of the newest load that is not fresh; 0 if all are."""
        return int(np.flatnonzero(~self.fresh).max(initial=0))

    def judged(self, loads: Loads, columns: Sequence[Hashable]) -> Judged:
        names = [loads.column, *(() if self.buckets is None else columns)]
        return Judged(names, partial(_is_news, self, loads, columns))


class _Piece(NamedTuple):
    """The share of some rows in a table's `Contents`."""

    digest: int
    sample: Hashes
    sums: Hashes | None = None
    sketch: Sketch | None = None


def read_contents(table: Table, columns: Sequence[Hashable], loads: Loads | None, exact: bool) -> Contents:
    """`columns` are those that the flags depend on, batch too. The digest is made only if `exact`."""
    hashed = [name for name in columns if loads is None or name != loads.column]
    pieces = table.fold(columns, partial(_read_piece, columns if exact else [], hashed, loads))
    digest = sum(piece.digest for piece in pieces) % 2**64
    sample = np.unique(np.concatenate([piece.sample for piece in pieces]))[:_SAMPLED_ROWS]
    contents = Contents(hashed, f"{digest:016x}", [f"{each:016x}" for each in sample])
    if loads is None:
        return contents
    sums = np.array([piece.sums for piece in pieces]).sum(axis=0, dtype=np.uint64)
    sketch = np.array([piece.sketch for piece in pieces]).sum(axis=0, dtype=np.uint32)
    return contents._replace(ledger=Ledger(_labels(loads), loads.sizes, sums, sketch))


def _read_piece(
    digested: Sequence[Hashable], hashed: Sequence[Hashable], loads: Loads | None, source: Source
) -> _Piece:
    digest, hashes = digest_of(source, digested), row_hashes(source, hashed)
    sample = np.partition(hashes, _SAMPLED_ROWS)[:_SAMPLED_ROWS] if len(hashes) > _SAMPLED_ROWS else hashes
    if loads is None:
        return _Piece(digest, sample)
    positions = loads.positions(source)
    if loads.unmarked:
        hashes, positions = hashes[positions >= 0], positions[positions >= 0]
    sums = np.zeros(loads.number, np.uint64)
    np.add.at(sums, positions, hashes)
    return _Piece(digest, sample, sums, _sketch(hashes + _labels(loads)[positions]))


def _labels(loads: Loads) -> Hashes:
    return digests([loads.values], loads.number)


def _buckets(hashes: Hashes, which: int) -> Ints:
    """Each set of buckets goes by other low bits of a hash. The high half is what a bucket adds up."""
    return ((hashes >> np.uint64(which * _BUCKET_BITS)) & np.uint64(2**_BUCKET_BITS - 1)).view(np.int64)


def _sketch(hashes: Hashes) -> Sketch:
    sketch = np.zeros((_BUCKET_SETS, 2**_BUCKET_BITS), np.uint32)
    weights = (hashes >> np.uint64(32)).astype(np.uint32)
    for which, sums in enumerate(sketch):
        np.add.at(sums, _buckets(hashes, which), weights)
    return sketch


def _in_loads(wanted: Bools, positions: Ints) -> Bools:
    """For each row, whether its load is wanted. The position −1 is that of no load."""
    return np.append(wanted, False)[positions]


def _rows_of(wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source) -> tuple[Ints, Hashes]:
    """The rows of the `wanted` loads, and their hashes as the sketch has them."""
    positions = loads.positions(source)
    rows = np.flatnonzero(_in_loads(wanted, positions))
    return rows, row_hashes(source.take(rows, columns), columns) + _labels(loads)[positions[rows]]


def _sketch_of(wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source) -> Sketch:
    return _sketch(_rows_of(wanted, loads, columns, source)[1])


def _is_news(news: News, loads: Loads, columns: Sequence[Hashable], source: Source) -> Bools:
    judged = _in_loads(news.fresh, loads.positions(source))
    if news.buckets is not None:
        rows, hashes = _rows_of(news.changed, loads, columns, source)
        in_changed = [changed[_buckets(hashes, which)] for which, changed in enumerate(news.buckets)]
        judged[rows] = np.all(in_changed, axis=0)
    return judged


def compare(table: Table, loads: Loads, contents: Contents, before: Ledger) -> News:
    """What the table holds that the ledger of an earlier run does not."""
    now = contents.ledger
    assert now is not None
    entry_of = {label: at for at, label in enumerate(before.labels.tolist())}
    entries = np.array([entry_of.get(label, -1) for label in now.labels.tolist()], np.int64)
    if (entries < 0).all():
        return News.after(loads)._replace(rewritten=loads.number > 1)
    news, known = _compare_loads(now, before, entries)
    if not news.changed.any():
        return news

    # The rows of new loads are taken out of the sketch, which then differs by late and changed rows alone.
    names = [loads.column, *contents.columns]
    of_new_loads = table.fold(names, partial(_sketch_of, ~known, loads, contents.columns))
    news = news._replace(buckets=now.sketch - np.sum(of_new_loads, axis=0, dtype=np.uint32) != before.sketch)

    half_of_known_rows = loads.sizes[known].sum() / 2
    if loads.sizes[news.changed].sum() <= half_of_known_rows:
        return news
    judged = news.judged(loads, contents.columns)
    changed_rows = sum(table.fold(judged.names, partial(_count, judged))) - loads.sizes[news.fresh].sum()
    return news._replace(buckets=None, rewritten=True) if changed_rows > half_of_known_rows else news


def _compare_loads(now: Ledger, before: Ledger, entries: Ints) -> tuple[News, Bools]:
    """The news of whole loads, and which loads were known. `entries` is each one's place before, or −1."""
    # The first entry of a full ledger stands for all loads up to its own, so those are compared as one.
    first = int(np.argmax(entries == 0)) if len(before.labels) == _MOST_LOADS else 0
    folded, positions = now.folded(first), np.arange(len(entries))
    places = np.maximum(positions - first, 0)
    entries, sizes, sums = entries[first:][places], folded.sizes[places], folded.sums[places]
    sizes_before, sums_before = before.sizes[entries], before.sums[entries]

    known, is_newest = entries >= 0, positions == positions[-1]
    # Loads that are older than all that stay have left a rolling window, and are not lost.
    should_stay = len(before.labels) - int(entries[known].min())
    news = News(
        fresh=~known | is_newest,
        changed=known & ~is_newest & (sums != sums_before),
        sizes_before=np.where(known & (sizes == now.sizes), sizes_before, 0),
        resent=known & (sizes == 2 * sizes_before) & (sums == sums_before * np.uint64(2)),
        lost=should_stay - len(np.unique(entries[known])),
    )
    return news, known


def _count(judged: Judged, source: Source) -> int:
    return int(np.count_nonzero(judged.test(source)))
