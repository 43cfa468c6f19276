"""The bounded samples that learning reads. Counts alone decide them, so any host can fetch their rows."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.engine import sample
from robustframe.engine.design import SPARE_ROWS
from robustframe.engine.rows import Groups
from robustframe.hosts.table import Table, Tally
from robustframe.kernels.views import Ints
from robustframe.pipeline.plan import Plan

# A shortlist that was cut to this length has more rows than a table that is its own sample.
SHORTLIST = max(sample.MOST_GROUPS, sample.SAMPLE_ROWS + 1)


class Counts(NamedTuple):
    """An entry for each group."""

    buckets: Ints  # the number by which its host finds the group again
    digests: NDArray[np.uint64]
    strata: NDArray[np.uint64]  # the digest of its fallback keys
    sizes: Ints

    def take(self, groups: Ints) -> "Counts":
        return Counts._make(column[groups] for column in self)

    @property
    def stratum_codes(self) -> Ints:
        return np.unique(self.strata, return_inverse=True)[1]


# The positions of the rows to keep, of some groups of a piece.
Thinning = Callable[[Plan, Source, Groups], Ints]


class Selection(NamedTuple):
    groups: Ints  # their places among the counts
    thin: Thinning | None = None  # It runs where the rows are, and so must bear pickling.


class Drawn(NamedTuple):
    rows: Source
    is_whole: bool  # whether the table is its own sample
    lacks_groups: bool = False  # whether it leaves out groups that are large enough to learn from


class Draw(NamedTuple):
    """A sample of the groups of `keys`: for the noise, or with `strata` for the fallback models."""

    keys: tuple[Hashable, ...]
    strata: tuple[Hashable, ...] | None = None

    def fetch(self, table: Table, plan: Plan, select: Callable[[Counts], Selection] | None = None) -> Drawn:
        """`select` samples a large table in place of `choose`."""
        if table.whole is not None and self._takes_all(table.whole.length):
            return Drawn(table.whole, True)
        counts = table.fold_counts(self.keys, self._counts, self.shortlist)
        is_whole = self._takes_all(int(counts.sizes.sum()))
        if select is None or is_whole:
            chosen, cap = self.choose(counts, len(plan.terms.names))
            thin: Thinning | None = None if cap is None else partial(_thin_evenly, cap)
        else:
            chosen, thin = select(counts)
        read = partial(self._read, plan, counts.digests[chosen], thin)
        parts = table.fold_groups(plan.names, self.keys, read, counts.buckets[chosen])
        usable = int(np.count_nonzero(counts.sizes > SPARE_ROWS))
        return Drawn(Source.concatenate(parts), is_whole, len(chosen) < usable)

    def shortlist(self, parts: Iterable[Counts]) -> Counts:
        """A bounded number of groups, from which `choose` picks as from all. It merges shortlists too."""
        none = np.empty(0, np.int64)
        kept = Counts(none, none.view(np.uint64), none.view(np.uint64), none)
        for part in parts:
            kept = Counts._make(map(np.concatenate, zip(kept, part, strict=True)))
            if self.strata is not None:
                # The shortlist must contain the final choice. Counting each group as one row ensures that.
                ones = np.ones_like(kept.sizes)
                kept = kept.take(sample.choose_cells(kept.digests, ones, kept.stratum_codes)[0])
            elif len(kept.sizes) > SHORTLIST:
                usable_first = np.where(kept.sizes > SPARE_ROWS, kept.digests, np.iinfo(np.uint64).max)
                kept = kept.take(np.argpartition(usable_first, SHORTLIST)[:SHORTLIST])
        return kept

    def choose(self, counts: Counts, width: int) -> tuple[Ints, int | None]:
        """The groups to read, and the rows to thin each to; None if the table is its own sample."""
        if self._takes_all(int(counts.sizes.sum())):
            return np.arange(len(counts.sizes)), None
        if self.strata is None:
            return sample.choose_groups(counts.digests, counts.sizes, width)
        return sample.choose_cells(counts.digests, counts.sizes, counts.stratum_codes)

    def _takes_all(self, rows: int) -> bool:
        return self.strata is None and sample.takes_all(rows)

    def _counts(self, tally: Tally) -> Counts:
        coarse, count = [tally.keys[self.keys.index(name)] for name in self.strata or ()], len(tally.sizes)
        return Counts(tally.buckets, digests(tally.keys, count), digests(coarse, count), tally.sizes)

    def _read(self, plan: Plan, wanted: NDArray[np.uint64], thin: Thinning | None, source: Source) -> Source:
        """A host fetches whole buckets, and a bucket may hold other groups than those that are wanted."""
        grouping = source.grouping(self.keys)
        groups = grouping.groups.take(np.flatnonzero(np.isin(digests(grouping.keys, grouping.count), wanted)))
        return source.take(groups.order if thin is None else thin(plan, source, groups), plan.names)


def _thin_evenly(cap: int, plan: Plan, source: Source, groups: Groups) -> Ints:
    return sample.thin(plan.read(source).rows, groups, cap, plan.options).order
