"""The sizes of the loads that are judged, as one more series through the model of time."""

from typing import NamedTuple

import numpy as np

from robustframe.checks.ledger import News
from robustframe.checks.loads import Loads
from robustframe.engine.series.latest import judge_latest
from robustframe.kernels.views import Floats, Ints

# A size within the first factor of the expected one is never odd. `min_ratio` raises that up to the second,
# but no further: a doubled or halved load must not hide behind an option meant for values.
_LEAST_RATIO, _WIDE_RATIO = 1.1, 1.5
_FEWEST_EARLIER, _RECENT = 2, 1_000
# Each old load that has grown or shrunk takes a model of its own, so only those that moved most get one.
_MOST_OLD = 8


class Size(NamedTuple):
    """The rows of a load, and the range of those that would have been usual."""

    rows: int
    expected: int
    lower: int
    upper: int

    @property
    def odd(self) -> bool:
        return not self.lower <= self.rows <= self.upper

    @property
    def blind(self) -> bool:
        """Whether a doubled or a halved load would lie within the range."""
        return self.upper >= 2 * self.expected or 2 * self.lower <= self.expected


def judge_sizes(loads: Loads, news: News, min_ratio: float) -> dict[int, Size]:
    """By position, the loads that are new or have changed their size, if there are enough others."""
    if loads.number <= _FEWEST_EARLIER:
        return {}
    times = None if loads.dates is None else loads.dates.local
    ratio = float(np.clip(min_ratio, _LEAST_RATIO, _WIDE_RATIO))
    first = max(int(np.flatnonzero(~news.fresh).max(initial=0)) + 1, _FEWEST_EARLIER)
    moves = np.abs(np.log(loads.sizes / np.where(news.sizes_before > 0, news.sizes_before, loads.sizes)))
    moves = np.where(news.fresh, np.inf, moves)[:first]
    old = [int(at) for at in np.argsort(-moves)[:_MOST_OLD] if moves[at] > np.log(_LEAST_RATIO)]
    sizes: dict[int, Size] = {}
    for start, stop in [*((at, at + 1) for at in sorted(old)), (first, loads.number)]:
        sizes |= zip(range(start, stop), _judge(loads.sizes, times, start, stop, ratio), strict=True)
    return sizes


def _judge(sizes: Ints, times: Floats | None, start: int, stop: int, ratio: float) -> list[Size]:
    """Where the model has too short a history, a size must lie about as the others do."""
    read = slice(max(start - _RECENT, 0), stop)
    latest = judge_latest(
        sizes[read] * 1.0, None if times is None else times[read], stop - start, min_ratio=ratio
    )
    others = np.delete(sizes, slice(start, stop))
    plain = np.median(others), others.min() / _WIDE_RATIO, others.max() * _WIDE_RATIO
    ranges = np.c_[latest.expected, latest.lower, latest.upper]
    return [
        _size(rows, *(plain if np.isnan(each).any() else each))
        for rows, each in zip(sizes[start:stop], ranges, strict=True)
    ]


def _size(rows: float, expected: float, lower: float, upper: float) -> Size:
    """Rounding outward forgives a small load one row."""
    return Size(int(rows), round(expected), int(max(lower, 0)), int(np.ceil(min(upper, 2.0**62))))
