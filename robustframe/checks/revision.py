"""What has become of the loads that an earlier run saw: the rows that are gone, and how far the rest moved.

No model of tonight's table can show either, since it is fitted to the history as that now stands.
"""

from typing import NamedTuple

import numpy as np

from robustframe.formats.hashes import Hashes
from robustframe.formats.run_state import Ledger
from robustframe.kernels.views import Ints

# The losses of so many runs show what is usual, which takes in a few ends of a month.
_REMEMBERED_RUNS = 100
# A loss of rows is usual up to so many times that which nine runs in ten stay within.
_HEADROOM, _HIGH = 3, 0.9
# A load that loses this share, and so many rows, was cut. The second share holds for a store's first runs,
# which have not yet shown whether rows leave this table every night.
_CUT, _CUT_AT_FIRST, _CUT_ROWS, _FIRST_RUNS = 0.1, 1 / 3, 3, 3
# A rolling window may shorten by this share, by so many loads, or by a little more than it has before.
_SLACK, _SLACK_LOADS, _PAST_RECORD = 0.1, 3, 1.25
# No window keeps so small a share of its loads from one run to the next.
_LEAST_KEPT = 0.4


class Revision(NamedTuple):
    shrunk: Ints  # for each of today's loads, the rows that it has lost
    gone: Ints  # the sizes of the loads that have gone, though older ones stay
    gaps: Ints  # for each of those, the position of the load before it
    dropped: int  # the oldest loads that have gone, beyond the number of new ones
    factor: float  # the mean size of y in the loads that stay, over what it was
    before: Ledger

    @property
    def lost_rows(self) -> int:
        return int(self.shrunk.sum() + self.gone.sum())

    @property
    def losses(self) -> Ints:
        """The record for the next ledger."""
        return np.vstack([self.before.losses, [self.lost_rows, self.dropped]])[-_REMEMBERED_RUNS:]

    @property
    def loss_is_unusual(self) -> bool:
        earlier = self.before.losses[:, 0]
        usual = np.quantile(earlier, _HIGH, method="lower") if len(earlier) else 0
        return bool(self.lost_rows > _HEADROOM * usual)

    def loss_is_grave(self, sizes: Ints) -> bool:
        """Whether a load is gone or was cut, or a load's worth of rows is gone. `sizes` are today's."""
        share = _CUT if len(self.before.losses) >= _FIRST_RUNS else _CUT_AT_FIRST
        cut = self.shrunk >= np.maximum(share * (sizes + self.shrunk), _CUT_ROWS)
        return bool(len(self.gone) or cut.any() or self.lost_rows >= np.median(self.before.sizes))

    @property
    def drop_is_unusual(self) -> bool:
        record = self.before.losses[:, 1].max(initial=0)
        slack = max(_SLACK * len(self.before.labels), _SLACK_LOADS, _PAST_RECORD * record)
        return bool(self.dropped > slack) or self.drop_is_grave

    @property
    def drop_is_grave(self) -> bool:
        return self.dropped > max((1 - _LEAST_KEPT) * len(self.before.labels), _SLACK_LOADS)


def find_revision(now: Ledger, before: Ledger, left_out: Hashes) -> Revision | None:
    """None if the two have no load in common. `left_out` are the labels of loads after the run's time."""
    _, positions, entries = np.intersect1d(now.labels, before.labels, return_indices=True)
    if not len(entries):
        return None
    # A rolling window drops the loads before the oldest that stays, and may cut into that one. A load that
    # has failed may be mended by taking rows out.
    oldest = int(entries.min())
    should_stay = (np.arange(len(before.labels)) > oldest) & (before.failed_at == 0)
    shrunk = np.zeros(len(now.labels), np.int64)
    shrunk[positions] = np.maximum(before.sizes[entries] - now.sizes[positions], 0) * should_stay[entries]

    gone = should_stay & ~np.isin(before.labels, np.concatenate([now.labels, left_out]))
    position_of_entry = np.zeros(len(before.labels), np.int64)
    position_of_entry[entries] = positions
    comparable = (entries > 0) | (not before.is_full)
    return Revision(
        shrunk=shrunk,
        gone=before.sizes[gone],
        gaps=np.maximum.accumulate(position_of_entry)[gone],
        dropped=int(np.clip(len(before.labels) - len(now.labels), 0, oldest)),
        factor=_factor(now, positions[comparable], before, entries[comparable]),
        before=before,
    )


def _factor(now: Ledger, positions: Ints, before: Ledger, entries: Ints) -> float:
    """Loads that have failed are left out, since mending them is meant to move them."""
    sound = before.failed_at[entries] == 0
    positions, entries = positions[sound], entries[sound]
    if not before.totals[entries, 1].any():
        return 1.0
    mean, size = now.totals[positions].sum(axis=0) / now.sizes[positions].sum()
    mean_before, size_before = before.totals[entries].sum(axis=0) / before.sizes[entries].sum()
    # Values about zero may turn the sign of their mean by chance.
    negated = mean * mean_before < -0.5 * size * size_before
    return float((-size if negated else size) / size_before)
