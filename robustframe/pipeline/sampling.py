"""The bounded samples that learning reads. Counts alone decide them, so any host can fetch their rows."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.columns.keys import Grouping, digests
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


class Sample(NamedTuple):
    rows: Source
    is_whole: bool  # whether the table is its own sample


def groups_among(grouping: Grouping, wanted: NDArray[np.uint64]) -> Groups:
    """The groups with these digests. A host fetches whole buckets, and a bucket may hold other groups too."""
    return grouping.groups.take(np.flatnonzero(np.isin(digests(grouping.keys, grouping.count), wanted)))


class Draw(NamedTuple):
    """A sample of the groups of `keys`: for the noise, or with `strata` for the fallback models."""

    keys: tuple[Hashable, ...]
    strata: tuple[Hashable, ...] | None = None

    def fetch(self, table: Table, plan: Plan) -> Sample:
        if table.whole is not None and self._takes_all(table.whole.length):
            return Sample(table.whole, True)
        counts = self.tally(table)
        chosen, cap = self.choose(counts, len(plan.terms.names))
        thin = partial(self._thinned, plan, counts.digests[chosen], cap)
        parts = table.fold_groups(plan.names, self.keys, thin, counts.buckets[chosen])
        return Sample(Source.concatenate(parts), cap is None)

    def tally(self, table: Table) -> Counts:
        return table.fold_counts(self.keys, self._counts, self.shortlist)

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

    def _thinned(self, plan: Plan, wanted: NDArray[np.uint64], cap: int | None, source: Source) -> Source:
        groups = groups_among(source.grouping(self.keys), wanted)
        if cap is not None:
            groups = sample.thin(plan.read(source).rows, groups, cap, plan.options)
        return source.take(groups.order, plan.names)
