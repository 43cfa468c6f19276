"""The rows that could not be checked, or that belong to no group, tonight and in the recent loads."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from robustframe.checks.window import Window
from robustframe.columns.source import Source
from robustframe.columns.values import read_marks, take
from robustframe.engine.status import STATUS_NAMES
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED

# The kinds of row that are counted: all rows first, those of each status, and those with a null in `by`.
NULL_GROUP = "null group"
_KINDS = ("all", *STATUS_NAMES[1:], NULL_GROUP)

# A high share is one that nine loads in ten stay within. The tenth is allowed half as much again, up to
# five points, and on top of that whatever has this chance of coming about by itself.
_HIGH, _HEADROOM, _MOST_HEADROOM, _CHANCE = 0.9, 0.5, 0.05, 0.01
# A rise by this share of a load, and by this many rows, is no stray cell but a fault of the load.
_GRAVE_SHARE, _GRAVE_ROWS = 0.2, 3
# So many nulls in a load are strays, which may be usual for a table though most of its loads have none.
_STRAYS = 2
# A weekday or an hour has shares of its own once it has been seen this often.
_FEWEST_OF_A_PHASE = 3
_NO_PHASE = -1


class Gap(NamedTuple):
    """More rows of one kind than is usual."""

    kind: str  # a status, or NULL_GROUP
    rows: int
    out_of: int
    usual: float  # a share
    grave: bool


class _Census(NamedTuple):
    """The rows of some loads."""

    counts: Ints  # with a row for each load and a column for each kind
    phases: Ints

    def of(self, kind: str) -> Ints:
        return self.counts[:, _KINDS.index(kind)]

    def without_empty(self) -> "_Census":
        filled = self.of("all") > 0
        return _Census(self.counts[filled], self.phases[filled])


def find_gaps(audit: Audit, window: Window) -> list[Gap]:
    by, prefix = audit.options.by, audit.options.prefix
    names = [window.loads.column, *by, prefix + "outlier", prefix + "status", prefix + JUDGED]
    earlier, judged = np.sum(audit.table.fold(names, partial(_count, window, by, prefix)), axis=0)
    # The rows outside the window only serve a Boolean batch, which has earlier rows but no earlier loads.
    if earlier[:-1].any():
        earlier[-1] = 0
    earlier[:-1][window.doubted] = 0
    phases = np.append(window.phases, _NO_PHASE)
    return _gaps(_Census(earlier, phases), _Census(judged, phases))


def gaps_since(before: Mapping[str, int], now: Mapping[str, int]) -> list[Gap]:
    """Without loads, the history is the counts by status of the run before."""

    def tally(statuses: Mapping[str, int]) -> _Census:
        counts = [sum(statuses.values()), *(statuses.get(kind, 0) for kind in _KINDS[1:])]
        return _Census(np.array([counts]), np.array([_NO_PHASE]))

    return _gaps(tally(before), tally(now))


def _count(window: Window, by: Sequence[Hashable], prefix: str, source: Source) -> Ints:
    """The rows by whether they are judged, by their place in the window, and by kind."""
    places = window.length + 1
    judged = read_marks(source.column(prefix + JUDGED), JUDGED)
    cells = window.places(source) + places * judged
    counts = np.zeros((2 * places, len(_KINDS)), np.int64)
    counts[:, 0] = np.bincount(cells, minlength=len(counts))

    unchecked = np.flatnonzero(_nulls(source.column(prefix + "outlier")))
    statuses = take(source.column(prefix + "status"), unchecked).cast(pa.string())
    np.add.at(counts, (cells[unchecked], pc.index_in(statuses, pa.array(_KINDS)).to_numpy()), 1)

    grouping = source.grouping(by)
    if any(key.null_count for key in grouping.keys):
        null_groups = np.any([_nulls(key) for key in grouping.keys], axis=0)
        counts[:, -1] = np.bincount(cells[null_groups[grouping.codes]], minlength=len(counts))
    return counts.reshape(2, places, -1)


def _nulls(column: pa.Array) -> Bools:
    return np.asarray(column.is_null())


def _gaps(earlier: _Census, judged: _Census) -> list[Gap]:
    earlier, judged = earlier.without_empty(), judged.without_empty()
    if not len(earlier.counts):
        return []
    gaps = (_gap(kind, earlier, judged) for kind in _KINDS[1:] if judged.of(kind).any())
    return [gap for gap in gaps if gap is not None]


def _gap(kind: str, earlier: _Census, judged: _Census) -> Gap | None:
    counts, rows = judged.of(kind), judged.of("all")
    usual, high = _usual_and_high_shares(kind, earlier, judged.phases)

    def above(shares: Floats) -> Bools:
        return np.asarray(special.bdtrc(counts - 1, rows, np.minimum(shares, 1.0)) < _CHANCE)

    def far_above(shares: Floats) -> Bools:
        return above(shares) & (counts >= np.maximum((shares + _GRAVE_SHARE) * rows, _GRAVE_ROWS))

    grave = far_above(high)
    # A week of bad loads makes a share a high one, but it still warns until most loads have it.
    unusual = above(high + np.minimum(_HEADROOM * high, _MOST_HEADROOM)) | far_above(usual)
    told = grave if grave.any() else unusual
    if not told.any():
        return None
    return Gap(
        kind, int(counts[told].sum()), int(rows[told].sum()), float(usual[told][-1]), bool(grave.any())
    )


def _usual_and_high_shares(kind: str, earlier: _Census, phases: Ints) -> tuple[Floats, Floats]:
    """For a load at each of these phases. The nulls that every Sunday has are no excuse on a Tuesday."""
    shares = earlier.of(kind) / earlier.of("all")
    phase_medians = pd.Series(shares).groupby(earlier.phases).transform("median").to_numpy()
    usual, high = np.empty((2, len(phases)))
    for at, phase in enumerate(phases):
        own = shares[earlier.phases == phase]
        if len(own) < _FEWEST_OF_A_PHASE:
            own = shares
        alike = shares[phase_medians <= own.max()]
        usual[at] = max(np.median(own), np.median(alike))
        high[at] = max(np.quantile(each, _HIGH, method="lower") for each in (own, alike))
    if kind in ("missing", NULL_GROUP):
        high = np.maximum(high, np.minimum(earlier.of(kind), _STRAYS).sum() / earlier.of("all").sum())
    return usual, high
