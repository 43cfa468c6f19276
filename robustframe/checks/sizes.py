"""Whether the newest load has about as many rows as the earlier loads lead one to expect.

Sizes are taken as logarithms. Each way of forecasting them is tried on the earlier loads, and the range
for the newest covers all those that did about as well as the best, each within its own past errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from robustframe.kernels.views import Bools, Floats, Ints

# Fewer earlier loads give no error to learn from.
_FEWEST_EARLIER = 2

# A first load this many times larger than any of the next brought the table's past with it.
_BACKFILL = 3

# The chance that a sound load falls outside the range of one forecast.
_ALPHA = 0.002

# A size within the first factor of the forecast is never odd. `min_ratio` raises that up to the second,
# but no further: a doubled or halved load must not hide behind an option meant for values.
_RATIO_BOUNDS = (1.1, 1.5)

# A forecast is the median of this many loads: two odd ones do not move it, and it follows a lasting
# change after three.
_MEMORY = 5

# The loads whose errors count, and those that are read to forecast them: five weeks of hourly ones more.
_RECENT = 100
_READ = _RECENT + _MEMORY * 7 * 24

# Loads that follow each other faster than this come several times a day, a week or a month.
WITHIN_A_DAY, _WITHIN_A_WEEK, _WITHIN_A_MONTH = (pd.Timedelta(days=days) for days in (0.8, 6, 27))

# The cycles tried where loads have no times: shifts, working weeks, weeks, months, hours, weeks of a year.
_CYCLES = (2, 3, 4, 5, 6, 7, 12, 24, 52)

# An error beyond this many standard deviations was an odd load's, and says nothing of the usual ones.
_PLAUSIBLE = 3.5

# The errors that it takes to tell how well a season is known.
_FEWEST_ERRORS = 4

# Until their own errors say otherwise, sizes are taken to wander by 5%. That counts as two errors.
_PRIOR_SCALE, _PRIOR_DOF = 0.05, 2


class Size(NamedTuple):
    """The rows of the newest load, and the range of those that would have been usual."""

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


class _Forecast(NamedTuple):
    expected: float
    errors: Floats  # on the recent earlier loads
    alike: Bools  # those in the newest load's season
    informed: Bools  # those whose season had been seen before

    @property
    def losses(self) -> Floats:
        """Errors are capped at a doubling, so that one wild load does not choose the forecast."""
        return np.minimum(np.abs(self.errors), np.log(2))

    def rivals(self, best: "_Forecast") -> bool:
        """Whether it did worse than the best by no more than one standard error."""
        excess = self.losses - best.losses
        return bool(excess.mean() <= excess.std() / np.sqrt(len(excess)))

    @property
    def reach(self) -> float:
        """How far a sound load may lie from the forecast."""
        tested = self.alike.any() and self.informed.sum() >= _FEWEST_ERRORS
        errors = self.errors[self.informed] if tested else self.errors
        scale, alike = _scale(errors), self.errors[self.alike & self.informed]
        # A quiet weekend may wander far more than the days around it.
        if len(alike) >= _FEWEST_ERRORS and np.median(np.abs(alike)) > 1.5 * scale:
            scale, errors = _scale(alike), alike
        dof = _PRIOR_DOF + len(errors)
        variance = scale**2 + (_PRIOR_SCALE**2 - scale**2) * _PRIOR_DOF / dof
        return float(np.sqrt(variance) * special.stdtrit(dof, 1 - _ALPHA / 2))


def audit_size(sizes: Ints, times: pd.DatetimeIndex | None, min_ratio: float) -> Size | None:
    """Hold the last of `sizes` against those before it, if they are enough."""
    start = max(len(sizes) - _READ, int(_opens_with_backfill(sizes)))
    if len(sizes) - start <= _FEWEST_EARLIER:
        return None
    logs, times = np.log(sizes[start:]), None if times is None else times[start:]
    forecasts = sorted(_forecasts(logs, times), key=lambda forecast: forecast.losses.mean())
    best, least_reach = forecasts[0], np.log(np.clip(min_ratio, *_RATIO_BOUNDS))
    bounds = [
        forecast.expected + shift + sign * max(forecast.reach, least_reach)
        for forecast in forecasts
        if forecast.rivals(best)
        for shift in _monthly_shifts(forecast.errors, times)
        for sign in (-1, 1)
    ]
    with np.errstate(over="ignore"):
        lower, expected, upper = np.minimum(np.exp([min(bounds), best.expected, max(bounds)]), 2.0**62)
    # Rounding outward forgives a small load one row.
    return Size(int(sizes[-1]), round(expected), int(lower), int(np.ceil(upper)))


def _opens_with_backfill(sizes: Ints) -> bool:
    return len(sizes) > 2 and bool(sizes[0] > _BACKFILL * sizes[1:-1].max())


def _forecasts(logs: Floats, times: pd.DatetimeIndex | None) -> Iterator[_Forecast]:
    """The usual size of the last loads, and of the last in each season; each also with the recent drift."""
    one_season = np.zeros(len(logs), np.int64)
    level = _trailing_median(logs, one_season)
    recent = slice(max(len(logs) - 1 - _RECENT, 1), -1)
    for seasons in (one_season, *_seasons(len(logs), times)):
        usual = _trailing_median(logs, seasons)
        drift = np.nan_to_num(_trailing_median(logs - usual, one_season))
        informed = ~np.isnan(usual)
        for seasonal in (usual, usual + drift):
            expected = np.where(informed, seasonal, level)
            yield _Forecast(
                expected[-1], (logs - expected)[recent], seasons[recent] == seasons[-1], informed[recent]
            )


def _seasons(count: int, times: pd.DatetimeIndex | None) -> Iterator[Ints]:
    """Ways to number the loads such that those of one number may be alike."""
    # A cycle is only tried once a few loads can test it.
    yield from (np.arange(count) % cycle for cycle in _CYCLES if count > cycle + min(cycle, _MEMORY))
    if times is None:
        return
    step = _step(times)
    weekday, hour = times.day_of_week.to_numpy(), times.hour.to_numpy()
    if step < WITHIN_A_DAY:
        yield from (hour, 24 * weekday + hour)
    if step < _WITHIN_A_WEEK:
        yield weekday
    if step > _WITHIN_A_MONTH:
        yield times.month.to_numpy()


def _step(times: pd.DatetimeIndex) -> pd.Timedelta:
    return pd.Timedelta(times.to_series().diff().median())


def _trailing_median(values: Floats, seasons: Ints) -> Floats:
    """For each load, the median of the last earlier ones in its season; NaN where there is none."""
    order = seasons.argsort(kind="stable")
    back = np.arange(len(order))[:, None] - np.arange(1, _MEMORY + 1)
    earlier = order[np.maximum(back, 0)]
    window = np.sort(
        np.where((back >= 0) & (seasons[earlier] == seasons[order, None]), values[earlier], np.nan)
    )
    known = np.isfinite(window).sum(axis=1, keepdims=True)
    medians = np.empty(len(order))
    medians[order] = np.take_along_axis(window, np.hstack([(known - 1) // 2, known // 2]), 1).mean(axis=1)
    return medians


def _scale(errors: Floats) -> float:
    """A standard deviation that a fifth of odd loads cannot inflate."""
    rough = np.quantile(np.abs(errors), 0.8, method="higher") / special.ndtri(0.9)
    return float(np.sqrt(np.square(errors[np.abs(errors) <= _PLAUSIBLE * rough]).mean()))


def _monthly_shifts(errors: Floats, times: pd.DatetimeIndex | None) -> Iterator[float]:
    """No shift; and what the last two loads on this day of a month, or this far from its end, both showed."""
    yield 0.0
    if times is None or _step(times) > _WITHIN_A_WEEK:
        return
    for days in (times.day.to_numpy(), (times.days_in_month - times.day).to_numpy()):
        last = errors[days[-1 - len(errors) : -1] == days[-1]][-2:]
        if len(last) == 2:
            yield float(np.median([0.0, *last]))
