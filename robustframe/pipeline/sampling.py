"""Which groups the first stage reads, decided from their counts alone, so that any engine can fetch them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustframe.columns.keys import digests
from robustframe.engine import learning, sample
from robustframe.engine.design import SPARE_ROWS
from robustframe.kernels.views import Ints
from robustframe.options import Options

# A shortlist that was cut to this length has more rows than a table that is its own sample.
SHORTLIST = max(sample.MOST_GROUPS, sample.SAMPLE_ROWS + 1)


class Counts(NamedTuple):
    """An entry for each group."""

    handles: Ints  # the number by which its engine finds the group again
    digests: NDArray[np.uint64]
    strata: NDArray[np.uint64]  # the digest of its fallback keys
    sizes: Ints

    def take(self, groups: Ints) -> "Counts":
        return Counts._make(column[groups] for column in self)

    @property
    def stratum_codes(self) -> Ints:
        return np.unique(self.strata, return_inverse=True)[1]


class Draw(NamedTuple):
    """A sample of groups: for the noise, or with `strata` for the fallback models."""

    keys: tuple[Hashable, ...]
    strata: tuple[Hashable, ...] | None = None

    def counts(self, keys: Sequence[pa.Array], sizes: Ints, handles: Ints) -> Counts:
        coarse = [keys[self.keys.index(name)] for name in self.strata or ()]
        return Counts(handles, digests(keys, len(sizes)), digests(coarse, len(sizes)), sizes)

    def shortlist(self, parts: Iterable[Counts]) -> Counts:
        """A bounded number of groups, from which `choose` picks as from all. It merges shortlists too."""
        none = np.empty(0, np.int64)
        kept = Counts(none, none.view(np.uint64), none.view(np.uint64), none)
        for part in parts:
            both = Counts._make(map(np.concatenate, zip(kept, part, strict=True)))
            if self.strata is None:
                kept = both.take(np.lexsort((both.digests, both.sizes <= SPARE_ROWS))[:SHORTLIST])
            else:  # Groups of one row, and fewer strata than the table has, can only lengthen the choice.
                kept = both.take(
                    sample.choose_cells(both.digests, np.ones_like(both.sizes), both.stratum_codes)[0]
                )
        return kept

    def takes_all(self, rows: int) -> bool:
        return self.strata is None and sample.takes_all(rows)

    def choose(self, counts: Counts, width: int) -> tuple[Ints, int | None]:
        """The groups to read, and the rows to thin each to; None if the table is its own sample."""
        if self.takes_all(int(counts.sizes.sum())):
            return np.arange(len(counts.sizes)), None
        if self.strata is None:
            return sample.choose_groups(counts.digests, counts.sizes, width)
        return sample.choose_cells(counts.digests, counts.sizes, counts.stratum_codes)


def noise_draw(options: Options) -> Draw | None:
    return Draw(options.by) if learning.needs_sample(options) else None


def fallback_draw(options: Options) -> Draw | None:
    if options.fallback is None:
        return None
    return Draw(tuple(dict.fromkeys(options.by + options.fallback)), options.fallback)
