"""What has come or changed since an earlier run, as its ledger tells."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustframe.checks.ledger import Contents
from robustframe.checks.loads import Loads
from robustframe.columns.source import Source
from robustframe.formats.hashes import Hashes, Sketch, buckets_of, row_hashes, sketch_of
from robustframe.formats.run_state import Ledger
from robustframe.hosts.table import Table
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.pipeline.plan import Judged

# Sums of the same values differ by less than this share, in whatever order they were added.
_ROUNDING = 1e-9


class News(NamedTuple):
    """What is to be judged. Its arrays have an entry for each load."""

    fresh: Bools  # judged whole: the newest load, and those that no run has seen
    changed: Bools  # judged in the rows that came or changed
    sizes_before: Ints  # 0 where none is known
    resent: Bools  # those that now hold each of their rows twice
    failed_at: Floats  # as the earlier ledger has it
    buckets: Bools | None = None  # of the sketch, those that changed
    rewritten: bool = False  # whether most of the earlier rows changed, so that all rows count

    @classmethod
    def after(cls, loads: Loads, label: str | None = None) -> "News":
        """The newest load; and where `label` names an earlier one, all that follow it."""
        last_known = loads.number - 2
        if label is not None:
            earlier = reversed(range(loads.number - 1))
            last_known = next((at for at in earlier if loads.label(at) == label), last_known)
        none, zeros = np.zeros(loads.number, np.bool_), np.zeros(loads.number, np.int64)
        return cls(np.arange(loads.number) > last_known, none, zeros, none, np.zeros(loads.number))

    @property
    def last_known(self) -> int:
        """The position of the newest load that is not fresh; 0 if all are."""
        return int(np.flatnonzero(~self.fresh).max(initial=0))

    def judged(self, loads: Loads, columns: Sequence[Hashable]) -> Judged:
        names = [loads.column, *(() if self.buckets is None else columns)]
        return Judged(names, partial(_is_news, self, loads, columns))


def compare(table: Table, loads: Loads, contents: Contents, before: Ledger) -> News:
    """What the table holds that the ledger of an earlier run does not."""
    now = contents.ledger
    assert now is not None
    entries = pd.Index(before.labels).get_indexer(pd.Index(now.labels))
    if (entries < 0).all():
        return News.after(loads)._replace(rewritten=loads.number > 1)
    news, known = _compare_loads(now, before, entries)
    if not news.changed.any():
        return news

    half_of_known_rows = loads.sizes[known].sum() / 2
    mostly_changed = loads.sizes[news.changed].sum() > half_of_known_rows
    if not np.array_equal(now.columns, before.columns):  # The sketch cannot tell which rows have changed.
        if mostly_changed:
            return news._replace(rewritten=True)
        return news._replace(fresh=news.fresh | news.changed)

    # The rows of new loads are taken out of the sketch, which then differs by late and changed rows alone.
    names = [loads.column, *contents.columns]
    of_new_loads = table.fold(names, partial(_sketch_of_loads, ~known, loads, contents.columns))
    news = news._replace(buckets=now.sketch - np.sum(of_new_loads, axis=0, dtype=np.uint32) != before.sketch)
    if not mostly_changed:
        return news
    judged = news.judged(loads, contents.columns)
    changed_rows = sum(table.fold(judged.names, partial(_count, judged))) - loads.sizes[news.fresh].sum()
    return news._replace(buckets=None, rewritten=True) if changed_rows > half_of_known_rows else news


def _compare_loads(now: Ledger, before: Ledger, entries: Ints) -> tuple[News, Bools]:
    """The news of whole loads, and which loads were known. `entries` is each one's place before, or −1."""
    # The first entry of a full ledger stands for all loads up to its own, so those are compared as one.
    first = int(np.argmax(entries == 0)) if before.is_full else 0
    folded, positions = now.folded(first), np.arange(len(entries))
    places = np.maximum(positions - first, 0)
    entries, sizes, sums = entries[first:][places], folded.sizes[places], folded.sums[places]
    sizes_before, sums_before = before.sizes[entries], before.sums[entries]

    if np.array_equal(now.columns, before.columns):
        differs = sums != sums_before
    else:  # The check now hashes other columns, but the totals of y still tell.
        totals = folded.totals[places]
        differs = (np.abs(totals - before.totals[entries]) > _ROUNDING * totals[:, 1:]).any(axis=1)
    known, is_newest = entries >= 0, positions == positions[-1]
    news = News(
        fresh=~known | is_newest,
        changed=known & ~is_newest & differs,
        sizes_before=np.where(known & (sizes == now.sizes), sizes_before, 0),
        resent=known & (sizes == 2 * sizes_before) & (sums == sums_before * np.uint64(2)),
        failed_at=np.where(known & (positions >= first), before.failed_at[entries], 0.0),
    )
    return news, known


def _in_loads(wanted: Bools, positions: Ints) -> Bools:
    """For each row, whether its load is wanted. The position −1 is that of no load."""
    return np.append(wanted, False)[positions]


def _rows_of(wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source) -> tuple[Ints, Hashes]:
    """The rows of the `wanted` loads, and their hashes as the sketch has them."""
    positions = loads.positions(source)
    rows = np.flatnonzero(_in_loads(wanted, positions))
    return rows, row_hashes(source.take(rows, columns), columns) + loads.hashes[positions[rows]]


def _sketch_of_loads(wanted: Bools, loads: Loads, columns: Sequence[Hashable], source: Source) -> Sketch:
    return sketch_of(_rows_of(wanted, loads, columns, source)[1])


def _is_news(news: News, loads: Loads, columns: Sequence[Hashable], source: Source) -> Bools:
    judged = _in_loads(news.fresh, loads.positions(source))
    if news.buckets is not None:
        rows, hashes = _rows_of(news.changed, loads, columns, source)
        in_changed = [changed[buckets_of(hashes, which)] for which, changed in enumerate(news.buckets)]
        judged[rows] = np.all(in_changed, axis=0)
    return judged


def _count(judged: Judged, source: Source) -> int:
    return int(np.count_nonzero(judged.test(source)))
