"""The bounded sample from which a table's noise and fallback models are learned.

It consists of the groups whose keys have the smallest digests, thinned evenly in their canonical order.
So it depends on no engine, row order, unit or number of threads.
"""

import numpy as np
from numpy.typing import NDArray

from robustframe.engine.batch import canonical_order
from robustframe.engine.batching import map_groups
from robustframe.engine.design import SPARE_ROWS
from robustframe.engine.rows import Groups, Rows, offsets_of
from robustframe.kernels.views import Ints
from robustframe.options import Options

# Enough to tell a power of the spread to about 0.02, and small beside a table whose speed matters.
SAMPLE_ROWS = 16_384

# A group counts for at most this many rows, so that a few large ones do not crowd out the rest.
_GROUP_ROWS = 256

# Groups are first chosen by their number of rows, usable or not, and so with this much to spare.
_SPARE = 3

# No sample holds more groups than this: an engine need offer only so many, those of smallest digest.
MOST_GROUPS = _SPARE * SAMPLE_ROWS // (SPARE_ROWS + 1) + 1

# Fallback models share this many rows, within these bounds for each.
_FALLBACK_ROWS = 1_000_000
_FALLBACK_BOUNDS = (200, 20_000)


def _smallest(digests: NDArray[np.uint64], shares: Ints, budget: int) -> Ints:
    """The groups of smallest digest, in that order, until their shares reach the budget."""
    candidates = np.flatnonzero(shares)
    if len(candidates) > MOST_GROUPS:
        candidates = candidates[np.argpartition(digests[candidates], MOST_GROUPS)[:MOST_GROUPS]]
    candidates = candidates[digests[candidates].argsort()]
    before = offsets_of(shares[candidates])[:-1]
    return candidates[: before.searchsorted(budget)]


def _shares(sizes: Ints) -> Ints:
    return np.where(sizes > SPARE_ROWS, np.minimum(sizes, _GROUP_ROWS), 0)


def takes_all(rows: int) -> bool:
    """Whether a table of so many rows is its own sample."""
    return rows <= SAMPLE_ROWS


def choose_groups(digests: NDArray[np.uint64], sizes: Ints, width: int) -> tuple[Ints, int]:
    """The groups to read for the noise, given all their rows; and the rows to thin each to."""
    chosen = _smallest(digests, _shares(sizes), _SPARE * SAMPLE_ROWS)
    return chosen, max(_GROUP_ROWS, 8 * width, SAMPLE_ROWS // max(len(chosen), 1))


def trim_groups(digests: NDArray[np.uint64], sizes: Ints) -> Ints:
    """Of the groups that were read and thinned, those to learn from."""
    return _smallest(digests, _shares(sizes), SAMPLE_ROWS)


def choose_cells(digests: NDArray[np.uint64], sizes: Ints, strata: Ints) -> tuple[Ints, int]:
    """The groups to read for the fallback models, and the rows to thin each to. g serves strata[g]."""
    budget = int(np.clip(_FALLBACK_ROWS // (strata.max(initial=0) + 1), *_FALLBACK_BOUNDS))
    cap = max(budget // 4, _FALLBACK_BOUNDS[0])
    order = np.lexsort((digests, strata))
    before = offsets_of(np.minimum(sizes[order], cap))[:-1]
    return order[before - before[strata[order].searchsorted(strata[order])] < budget], cap


def thin(rows: Rows, groups: Groups, cap: int, options: Options) -> Groups:
    """Each group's rows that are fitted, or `cap` of them at even steps through their canonical order."""

    def work(some: Groups) -> tuple[Ints, Ints]:
        positions, sizes = canonical_order(rows, some)
        kept = np.minimum(sizes, cap)
        group = np.arange(len(kept)).repeat(kept)
        step = np.arange(len(group)) - offsets_of(kept)[group]
        place = (2 * step + 1) * sizes[group] // (2 * kept[group])
        return positions[some.offsets[group] + place], kept

    orders, sizes = zip(*map_groups(work, rows, groups, options), strict=True)
    return Groups(np.concatenate(orders), offsets_of(np.concatenate(sizes)))
