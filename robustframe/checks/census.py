"""The rows that could not be checked, or that belong to no group, tonight and in the recent loads."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from robustframe.checks.window import Window
from robustframe.columns.source import Source
from robustframe.columns.values import read_marks, take
from robustframe.engine.series.latest import judge_latest
from robustframe.engine.status import STATUS_NAMES
from robustframe.kernels.views import Floats, Ints
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED

# The kinds of row that are counted: all rows first, those of each status, and those with a null in `by`.
NULL_GROUP = "null group"
_KINDS = ("all", *STATUS_NAMES[1:], NULL_GROUP)

# A share is usual if nine loads in ten stay within it, or if chance alone could have raised it so far.
_USUAL, _CHANCE = 0.9, 0.01
# A rise by this share of a load, and by this many rows, is no stray cell but a fault of the load.
_GRAVE_SHARE, _GRAVE_ROWS = 0.2, 3
# The share has risen for good once it is high in this many loads running.
_LASTING = 3


class Gap(NamedTuple):
    """More rows of one kind than is usual."""

    kind: str  # a status, or NULL_GROUP
    rows: int
    out_of: int
    usual: float  # a share
    grave: bool


def find_gaps(audit: Audit, window: Window) -> list[Gap]:
    options = audit.options
    names = [
        window.loads.column,
        *options.by,
        *(options.prefix + name for name in ("outlier", "status", JUDGED)),
    ]
    earlier, judged = np.sum(
        audit.table.fold(names, partial(_count, window, options.by, options.prefix)), axis=0
    )
    # A Boolean batch has no earlier loads, only earlier rows.
    past = np.flatnonzero(earlier[:-1, 0]) if earlier[:-1].any() else np.flatnonzero(earlier[:, 0])
    if not len(past):
        return []
    dates = window.loads.dates
    times = None if dates is None or past[-1] == window.length else dates.local[[*(window.first + past), -1]]
    return list(_gaps(earlier[past], judged[judged[:, 0] > 0], times))


def gaps_since(before: dict[str, int], now: dict[str, int]) -> list[Gap]:
    """Without loads, the history is the counts by status of the run before."""
    earlier, judged = (
        np.array([[sum(counts.values()), *(counts.get(kind, 0) for kind in _KINDS[1:])]])
        for counts in (before, now)
    )
    return list(_gaps(earlier, judged, None)) if earlier.any() and judged.any() else []


def _count(window: Window, by: Sequence[Hashable], prefix: str, source: Source) -> Ints:
    """The rows by whether they are judged, by their place in the window, and by kind."""
    judged = read_marks(source.column(prefix + JUDGED), JUDGED)
    cells, count = window.places(source) + (window.length + 1) * judged, 2 * (window.length + 1)
    unchecked = np.flatnonzero(source.column(prefix + "outlier").is_null().to_numpy(zero_copy_only=False))
    statuses = take(source.column(prefix + "status"), unchecked).cast(pa.string())
    kinds = pc.index_in(statuses, pa.array(_KINDS)).to_numpy()
    counts = np.bincount(cells[unchecked] * len(_KINDS) + kinds, minlength=count * len(_KINDS)).reshape(
        count, -1
    )
    counts[:, 0] = np.bincount(cells, minlength=count)
    grouping = source.grouping(by)
    if any(key.null_count for key in grouping.keys):
        null = np.any([key.is_null().to_numpy(zero_copy_only=False) for key in grouping.keys], axis=0)
        counts[:, -1] = np.bincount(cells[null[grouping.codes]], minlength=count)
    return counts.reshape(2, window.length + 1, -1)


def _gaps(earlier: Ints, judged: Ints, times: Floats | None) -> Iterator[Gap]:
    """Both tables have a row for each load and a column for each kind."""
    for column in np.flatnonzero(judged[:, 1:].any(axis=0)) + 1:
        kind, shares = _KINDS[column], earlier[:, column] / earlier[:, 0]
        counts, rows = judged[:, column], judged[:, 0]
        bar = _highest_usual(shares, times)
        if kind in ("missing", NULL_GROUP):  # Stray nulls may be usual, though most loads have none.
            bar = max(bar, np.minimum(earlier[:, column], 2).sum() / earlier[:, 0].sum())
        unusual = special.bdtrc(counts - 1, rows, min(bar, 1.0)) < _CHANCE
        grave = unusual & (counts >= np.maximum((bar + _GRAVE_SHARE) * rows, _GRAVE_ROWS))
        usual = float(np.median(shares))
        lasting = np.append(shares, counts[-1] / rows[-1])[-_LASTING:].min() >= usual + _GRAVE_SHARE
        if unusual.any() or lasting:
            shown = grave if grave.any() else unusual | lasting
            yield Gap(kind, int(counts[shown].sum()), int(rows[shown].sum()), usual, bool(grave.any()))


def _highest_usual(shares: Floats, times: Floats | None) -> float:
    """The model of time lowers the bar where high shares belong to other days, or to the distant past."""
    highest = float(np.quantile(shares, _USUAL, method="lower"))
    if not highest:
        return 0.0
    # The other rows' share is seldom zero, and so makes the better series.
    rest = judge_latest(np.append(1.0 - shares, 1.0), times, alpha=2 * (1 - _USUAL), min_ratio=1.0)
    return float(np.fmin(highest, np.maximum(1.0 - rest.lower[0], 0.0)))
