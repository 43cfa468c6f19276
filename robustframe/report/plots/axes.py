"""An axis: its scale, limits that one absurd value cannot stretch, and ticks that do not overlap."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis

from robustframe.kernels.views import Bools, Floats

# A flagged value this many times farther out than the other rows reach would flatten them into a line.
_REACH = 12
# On a logarithmic axis, where distances are already short, it is this many times.
_LOG_REACH = 1.5
# The same for any value, in interquartile ranges. Honest heavy tails stay well within it.
_WILD = 1e5
# Values that differ by less than this share of their size differ only by the rounding of arithmetic.
_ARITHMETIC = 1e-12
MARGIN = 0.05

# An axis is logarithmic where its values span this factor, and half of them would else crowd into this share
# of it. It follows a logarithmic partner from a smaller factor on, since a proportion then stays straight.
_WIDE_SPAN, _CROWDED, _PARTNER_SPAN = 30, 0.15, 8
# So few zeros or negative values can stand at the edge of such an axis.
_STRAYS = 0.02

_UNITS = {1e12: "T", 1e9: "B", 1e6: "M", 1e3: "k", 1.0: ""}
# Smaller numbers may be years, which take no comma. For larger ones matplotlib's powers of ten are shorter.
_LEAST_GROUPED, _MOST_GROUPED = 1e4, 1e15
_DIGITS_PER_INCH, _TICKS_PER_INCH = 12, 3
# The days since 1970 that Python's dates can hold.
_FIRST_DAY, _LAST_DAY = -719_162.0, 2_932_896.0


def log_panels(panels: Sequence[Floats], partner_is_log: bool = False) -> list[bool]:
    """Which panels get a logarithmic axis for these sound values.

    Panels are compared by eye, so all that can have one do, if the values of most span orders of magnitude.
    """
    finite = [values[np.isfinite(values)] for values in panels]
    positive = [values[values > 0] for values in finite]
    able = [
        len(some) > max((1 - _STRAYS) * len(every), 2) for some, every in zip(positive, finite, strict=True)
    ]
    wide = sum(_is_wide(values, partner_is_log) for values in compress(positive, able))
    return able if 2 * wide >= len(panels) else [False] * len(panels)


def _is_wide(positive: Floats, partner_is_log: bool) -> bool:
    low, middle, high = np.quantile(positive, [0, 0.5, 1])
    if partner_is_log and high >= _PARTNER_SPAN * low:
        return True
    return bool(high >= _WIDE_SPAN * low and middle - low < _CROWDED * (high - low))


def limits(
    axis: Axis, values: Floats, flagged: Bools, also: Floats | None = None, label_room: float = 0.0
) -> tuple[float, float]:
    """A range for the values that are not absurdly far out, and for `also` as far as it stays near them."""
    also = np.empty(0) if also is None else also
    if axis.get_scale() != "log":
        return _limits(values, flagged, also, label_room, _REACH, 2.0)
    low, high = _limits(np.log10(values), flagged, np.log10(also), label_room, _LOG_REACH, 0.1)
    return 10.0 ** max(low, -300), 10.0 ** min(high, 300)


def _limits(
    values: Floats, flagged: Bools, also: Floats, label_room: float, reach: float, also_reach: float
) -> tuple[float, float]:
    finite = np.isfinite(values)
    bulk = values[finite & ~flagged] if (finite & ~flagged).any() else values[finite]
    if not len(bulk):
        return 0.0, 1.0
    low, middle, high = np.quantile(bulk, [0.25, 0.5, 0.75], method="nearest")

    def extent(distance: float, otherwise: float) -> float:
        return distance if distance > _ARITHMETIC * abs(middle) else otherwise

    size = abs(middle) or 1.0
    bulk = bulk[np.abs(bulk - middle) <= _WILD * extent(high - low, size)]
    span = extent(np.ptp(bulk), size)
    near = _close_to(bulk, values, reach * span)
    near = np.r_[near, _close_to(near, also, also_reach * span)]
    suspects, extra = _close_to(near, values[flagged], 0.0), label_room * np.ptp(near)
    near = np.r_[near, suspects - extra, suspects + extra]
    room = MARGIN * extent(np.ptp(near), size)
    return float(near.min() - room), float(near.max() + room)


def _close_to(others: Floats, values: Floats, distance: float) -> Floats:
    return np.asarray(values[(values >= others.min() - distance) & (values <= others.max() + distance)])


def tick_numbers(axis: Axis, inches: float, whole: bool = False) -> None:
    """As many round ticks as there is room for, with millions as M. `whole` allows no fractions."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log":
        axis.set_minor_locator(ticker.NullLocator())
        axis.set_major_formatter(
            lambda value, _: _short(value, value) if 1e-4 <= value < _MOST_GROUPED else f"{value:g}"
        )
        choices: list[ticker.Locator] = [
            ticker.LogLocator(subs=subs, numticks=99) for subs in ((1, 2, 5), (1, 3))
        ]
        choices += [ticker.LogLocator(numticks=most) for most in (12, 8, 5, 3)]
    else:
        if _LEAST_GROUPED <= max(-low, high) < _MOST_GROUPED:
            # Thousands are written out, and so are ticks that differ by less than millions.
            axis.set_major_formatter(lambda value, _: _short(value, high - low if high - low >= 1e6 else 1.0))
        choices = [ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole) for most in range(9, 1, -1)]
    for locator in choices:
        axis.set_major_locator(locator)
        ticks = [tick for tick in locator() if low <= tick <= high]
        longest = max(map(len, axis.get_major_formatter().format_ticks(ticks)), default=0)
        width = (longest + 2) / _DIGITS_PER_INCH if axis.axis_name == "x" else 0.0  # type: ignore[attr-defined]
        if len(ticks) * max(width, 1 / _TICKS_PER_INCH) <= inches:
            return


def _short(value: float, size: float) -> str:
    """In the largest unit that `size` reaches."""
    unit = next((unit for unit in _UNITS if size >= unit and value), 1.0)
    return f"{value / unit + 0.0:,.15g}{_UNITS[unit]}".replace("-", "−")


def tick_dates(axis: Axis, inches: float) -> None:
    """The axis holds days since 1970."""
    first, last = np.clip(axis.get_view_interval(), _FIRST_DAY, _LAST_DAY)
    axis.set_view_interval(first, last, ignore=True)
    locator = dates.AutoDateLocator("UTC", minticks=3, maxticks=max(math.floor(1.3 * inches), 7))  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]
