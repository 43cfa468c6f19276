"""What a run has judged, in bounded space, and from that what has come or changed since.

A ledger has the size and the sum of the row hashes of each load, which tell the loads that changed. It also
has a sketch: sums of the hashes in three sets of buckets. A row that came or changed has changed all three of
its buckets, so none is missed. Another row of a changed load is seldom in three changed buckets, unless very
many rows differ, and it is then judged a second time.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.checks.digest import Hashes, digest_of, row_hashes
from robustframe.checks.loads import Loads
from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.hosts.table import Table
from robustframe.kernels.views import Bools, Ints
from robustframe.pipeline.plan import Judged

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
    sketch: NDArray[np.uint32]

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
        recent = range(max(loads.number - _MOST_LOADS, 0), loads.number - 1) if label is not None else ()
        known = next((at for at in reversed(recent) if loads.label(at) == label), loads.number - 2)
        none = np.zeros(loads.number, np.bool_)
        return cls(np.arange(loads.number) > known, none, np.zeros(loads.number, np.int64), none)

    def judged(self, loads: Loads, columns: Sequence[Hashable]) -> Judged:
        names = [loads.column, *(() if self.buckets is None else columns)]
        return Judged(names, partial(_is_news, self, loads, columns))


def read_contents(table: Table, columns: Sequence[Hashable], loads: Loads | None, exact: bool) -> Contents:
    """`columns` are those that the flags depend on, batch among them. The digest is made only if `exact`."""
    own = [name for name in columns if loads is None or name != loads.column]
    parts = table.fold(columns, partial(_contents, columns if exact else [], own, loads))
    totals, samples, ledgers = zip(*parts, strict=True)
    sample = [f"{each:016x}" for each in np.unique(np.concatenate(samples))[:_SAMPLED_ROWS]]
    ledger = None
    if loads is not None:
        sums, sketch = (np.sum(each, axis=0, dtype=each[0].dtype) for each in zip(*ledgers, strict=True))
        ledger = Ledger(_labels(loads), loads.sizes, sums, sketch)
    return Contents(own, f"{sum(totals) % 2**64:016x}", sample, ledger)


def _contents(
    columns: Sequence[Hashable], own: Sequence[Hashable], loads: Loads | None, source: Source
) -> tuple[int, Hashes, tuple[Hashes, NDArray[np.uint32]] | None]:
    hashes, entries = row_hashes(source, own), None
    sample = np.partition(hashes, _SAMPLED_ROWS)[:_SAMPLED_ROWS] if len(hashes) > _SAMPLED_ROWS else hashes
    if loads is not None:
        positions = loads.positions(source)
        if loads.unmarked:
            hashes, positions = hashes[positions >= 0], positions[positions >= 0]
        sums = np.zeros(loads.number, np.uint64)
        np.add.at(sums, positions, hashes)
        entries = sums, _sketch(hashes + _labels(loads)[positions])
    return digest_of(source, columns), sample, entries


def _labels(loads: Loads) -> Hashes:
    return digests([loads.values], loads.number)


def _buckets(hashes: Hashes, which: int) -> Ints:
    return ((hashes >> np.uint64(which * _BUCKET_BITS)) & np.uint64(2**_BUCKET_BITS - 1)).view(np.int64)


def _sketch(hashes: Hashes) -> NDArray[np.uint32]:
    sketch = np.zeros((_BUCKET_SETS, 2**_BUCKET_BITS), np.uint32)
    weights = (hashes >> np.uint64(32)).astype(np.uint32)
    for which, sums in enumerate(sketch):
        np.add.at(sums, _buckets(hashes, which), weights)
    return sketch


def _rows_of(wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source) -> tuple[Ints, Hashes]:
    """The rows of the `wanted` loads, and their hashes as the sketch has them."""
    positions = loads.positions(source)
    rows = np.flatnonzero(np.append(wanted, False)[positions])
    return rows, row_hashes(source.take(rows, columns), columns) + _labels(loads)[positions[rows]]


def _sketch_of(
    wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source
) -> NDArray[np.uint32]:
    return _sketch(_rows_of(wanted, loads, columns, source)[1])


def _is_news(news: News, loads: Loads, columns: Sequence[Hashable], source: Source) -> Bools:
    judged: Bools = np.append(news.fresh, False)[loads.positions(source)]
    if news.buckets is not None:
        rows, hashes = _rows_of(news.changed, loads, columns, source)
        judged[rows] = np.all([marks[_buckets(hashes, j)] for j, marks in enumerate(news.buckets)], axis=0)
    return judged


def compare(table: Table, loads: Loads, contents: Contents, before: Ledger) -> News:
    """What the table holds that the ledger of an earlier run does not."""
    assert contents.ledger is not None
    places = {label: at for at, label in enumerate(before.labels.tolist())}
    entries = np.array([places.get(label, -1) for label in contents.ledger.labels.tolist()], np.int64)
    if not (entries >= 0).any():
        return News.after(loads)._replace(rewritten=loads.number > 1)
    # The first entry of a full ledger stands for all loads up to its own.
    first = int(np.argmax(entries == 0)) if len(before.labels) == _MOST_LOADS else 0
    now, place = contents.ledger.folded(first), np.maximum(np.arange(loads.number) - first, 0)
    entries = entries[first:][place]
    known, is_newest = entries >= 0, np.arange(loads.number) == loads.number - 1
    sizes, sums = now.sizes[place], now.sums[place]
    changed = known & ~is_newest & (sums != before.sums[entries])
    news = News(
        fresh=~known | is_newest,
        changed=changed,
        sizes_before=np.where(known & (sizes == loads.sizes), before.sizes[entries], 0),
        resent=known & (sizes == 2 * before.sizes[entries]) & (sums == before.sums[entries] * np.uint64(2)),
        lost=len(before.labels) - int(entries[known].min()) - len(np.unique(entries[known])),
    )
    if not changed.any():
        return news
    unknown = table.fold(
        [loads.column, *contents.columns], partial(_sketch_of, ~known, loads, contents.columns)
    )
    buckets = now.sketch - np.sum(unknown, axis=0, dtype=np.uint32) != before.sketch
    news = news._replace(buckets=buckets)
    if 2 * loads.sizes[changed].sum() <= loads.sizes[known].sum():
        return news
    judged = news.judged(loads, contents.columns)
    rows = sum(table.fold(judged.names, partial(_count, judged))) - loads.sizes[news.fresh].sum()
    return news._replace(buckets=None, rewritten=True) if 2 * rows > loads.sizes[known].sum() else news


def _count(judged: Judged, source: Source) -> int:
    return int(np.count_nonzero(judged.test(source)))
