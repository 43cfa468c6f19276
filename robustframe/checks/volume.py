"""The sizes of the loads that are judged, as one more series through the model of time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from robustframe.checks.loads import Loads
from robustframe.checks.news import News
from robustframe.checks.window import Window
from robustframe.engine.series.latest import judge_latest

# A size within the first factor of the expected one is never odd. `min_ratio` raises that up to the second,
# but no further: a doubled or halved load must not hide behind an option meant for values.
_LEAST_RATIO, _WIDE_RATIO = 1.1, 1.5
# A size is held against at least and at most so many earlier loads.
_FEWEST_EARLIER, _MOST_EARLIER = 2, 1_000
# Each old load that has grown takes a model of its own, so only those that grew most get one.
_MOST_OLD = 8
# The level before a step is the median of so many loads.
_RECENT = 3
# A range without an upper end must still be a whole number in JSON.
_MOST_ROWS = 2.0**62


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
    """By position, the loads that are new or have grown, if there are enough others."""
    if loads.number <= _FEWEST_EARLIER:
        return {}
    # Rows that the earlier loads have lost are told as such, and do not make a new load look large.
    loads = loads._replace(
        sizes=np.where(news.fresh, loads.sizes, np.maximum(loads.sizes, news.sizes_before))
    )
    ratio = float(np.clip(min_ratio, _LEAST_RATIO, _WIDE_RATIO))
    first_new = max(news.last_known + 1, _FEWEST_EARLIER)
    spans = [range(at, at + 1) for at in _grown(loads, news, first_new)] + [range(first_new, loads.number)]
    return {at: size for span in spans for at, size in zip(span, _judge(loads, span, ratio), strict=True)}


def lasting_step(window: Window) -> tuple[int, float] | None:
    """The place of a doubted load since which all loads have been far larger, or smaller, and the factor.

    Each is held against the last few loads at its phase before that one.
    """
    sizes = pd.Series(window.sizes, index=window.phases)
    for start in np.flatnonzero(window.doubted & ~np.roll(window.doubted, 1)).tolist():
        before = sizes.iloc[:start].groupby(level=0).tail(_RECENT).groupby(level=0).median()
        ratios = window.sizes[start:] / before.reindex(window.phases[start:]).to_numpy()
        factor = float(np.median(ratios))
        # No load may have come back by half of the step.
        if max(factor, 1 / factor) > _WIDE_RATIO and (np.log(ratios) / np.log(factor) > 0.5).all():
            return start, factor
    return None


def _grown(loads: Loads, news: News, stop: int) -> list[int]:
    """The positions, before `stop`, of the loads that came late or that have grown most."""
    before = np.where(news.sizes_before > 0, news.sizes_before, loads.sizes)
    moves = np.where(news.fresh, np.inf, np.log(loads.sizes / before))[:stop]
    largest = np.argsort(-moves)[:_MOST_OLD]
    return sorted(int(at) for at in largest if moves[at] > np.log(_LEAST_RATIO))


def _judge(loads: Loads, span: range, ratio: float) -> list[Size]:
    read = slice(max(span.start - _MOST_EARLIER, 0), span.stop)
    times = None if loads.dates is None else loads.dates.local[read]
    latest = judge_latest(loads.sizes[read].astype(np.float64), times, len(span), ratio)
    # Where the model has too short a history, a size must lie about as the others do.
    others, unknown = np.delete(loads.sizes, span), np.isnan(latest.lower + latest.upper)
    expected = np.where(unknown, np.median(others), latest.expected)
    lower = np.where(unknown, others.min() / _WIDE_RATIO, latest.lower)
    upper = np.where(unknown, others.max() * _WIDE_RATIO, np.minimum(latest.upper, _MOST_ROWS))
    # Rounding outward forgives a small load one row.
    columns = (latest.counts, np.rint(expected), np.floor(lower), np.ceil(upper))
    return [Size(*map(int, numbers)) for numbers in zip(*columns, strict=True)]
