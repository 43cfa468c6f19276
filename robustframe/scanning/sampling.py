"""The bounded sample from which a scan learns. It depends on no host, and on no order of the rows.

Rows are put in buckets by a digest of their values. A first pass counts each bucket, and a second takes from
each its share of the sample. The smallest digests alone would take all copies of a repeated row, or none.
"""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.hosts.table import ROW, Labels, Table
from robustframe.kernels.views import Ints
from robustframe.scanning.matrix import places_in_group

Digests = NDArray[np.uint64]

# Enough rows to give a few thousand groups a level each. A wide table has fewer, to bound the cells.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 32_768, 4_096, 1_000_000
# Under `by`, a large group counts for this many rows, so that a few of them do not crowd out the rest.
_GROUP_ROWS = 256
_BUCKETS, _SHIFT = 2**16, np.uint64(48)
_SLICE_ROWS = 131_072


class TableSample(NamedTuple):
    rows: Source  # in an order that looks random, so that any first rows are a sample too
    table_rows: int


class _Census(NamedTuple):
    """An entry for each bucket."""

    counts: Ints
    least: Digests  # the smallest digest in it


def draw(table: Table, names: Labels, by: Labels) -> TableSample:
    """Some rows of the columns `names`. With `by` they are whole groups, the large ones thinned."""
    if not names:
        return TableSample(Source.holding({}, 0), sum(table.fold([ROW], attrgetter("length"))))
    budget = int(np.clip(_MOST_CELLS // len(names), _FEWEST_ROWS, _MOST_ROWS))
    if table.whole is not None and table.whole.length <= budget:
        rows, total = table.whole, table.whole.length
        chosen = np.argsort(row_digests(rows, names))
    else:
        census = _merged(table.fold(names, partial(_count, by or names)))
        quotas, total = _quotas(census.counts, budget, bool(by)), int(census.counts.sum())
        rows = Source.concatenate(table.fold(names, partial(_offer, names, by, census.least, quotas)))
        chosen = _within(quotas, *_digests(rows, names, by))
        chosen = chosen[np.argsort(row_digests(rows, names)[chosen])]
    # Copies of a row stand together in the order of digests.
    return TableSample(rows.take(np.random.default_rng(0).permutation(chosen), names), total)


def row_digests(source: Source, names: Labels) -> Digests:
    return digests([source.column(name) for name in names], source.length)


def _digests(source: Source, names: Labels, by: Labels) -> tuple[Digests, Digests]:
    """What decides each row's bucket, and the row's own digest."""
    own = row_digests(source, names)
    return row_digests(source, by) if by else own, own


def _buckets(placing: Digests) -> Ints:
    return (placing >> _SHIFT).astype(np.int64)


def _slices(source: Source, names: Labels) -> Iterator[Source]:
    for start in range(0, max(source.length, 1), _SLICE_ROWS):
        yield source.take(np.arange(start, min(start + _SLICE_ROWS, source.length)), names)


def _count(names: Labels, source: Source) -> _Census:
    census = _Census(np.zeros(_BUCKETS, np.int64), np.full(_BUCKETS, np.iinfo(np.uint64).max, np.uint64))
    for rows in _slices(source, names):
        found = row_digests(rows, names)
        buckets = _buckets(found)
        np.add.at(census.counts, buckets, 1)
        np.minimum.at(census.least, buckets, found)
    return census


def _merged(parts: list[_Census]) -> _Census:
    return _Census(
        np.sum([part.counts for part in parts], axis=0), np.min([part.least for part in parts], axis=0)
    )


def _quotas(counts: Ints, budget: int, whole_groups: bool) -> Ints:
    """The number of rows to take from each bucket."""
    if counts.sum() <= budget:
        return counts
    if not whole_groups:
        return np.asarray(np.diff(counts.cumsum() * budget // counts.sum(), prepend=0))
    shares = np.minimum(counts, max(_GROUP_ROWS, budget // int(np.count_nonzero(counts))))
    return np.where(shares.cumsum() <= budget, shares, 0)


def _within(quotas: Ints, placing: Digests, own: Digests) -> Ints:
    """The rows of smallest digests in each bucket, as many as its quota."""
    order = np.lexsort((own, placing))
    buckets = _buckets(placing[order])
    return order[places_in_group(buckets) < quotas[buckets]]


def _offer(names: Labels, by: Labels, least: Digests, quotas: Ints, source: Source) -> Source:
    """The rows of a piece that may belong to the sample."""
    parts = [_digests(rows, names, by) for rows in _slices(source, names)]
    placing, own = map(np.concatenate, zip(*parts, strict=True))
    buckets = _buckets(placing)
    # Most buckets of a large table give one row or none, and the census has told which row that is.
    is_least = placing == least[buckets]
    possible = np.flatnonzero((quotas[buckets] > 1) | ((quotas[buckets] == 1) & is_least))
    return source.take(possible[_within(quotas, placing[possible], own[possible])], names)
