"""Running medians and quantiles within runs of an array. NaN is an absent value, and is skipped."""

import math

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.lanes import WIDTH, maximum, where
from robustframe.kernels.layout import items_for
from robustframe.kernels.views import Floats, Ints, View, as_lanes, from_item, viewed

# A window's memory is this much longer than it, for whole lanes and an infinity at either end.
MARGIN = WIDTH + 2


@routine
def _gather(values: View, start: int, stop: int, present: View) -> int:
    """Copy the values that are not NaN, and count them."""
    count = 0
    for i in range(start, stop):
        present[count] = values[i]
        count += not math.isnan(values[i])
    return count


@routine
def _exchange(window: View, size: int, old: float, new: float, out: View) -> None:
    """Write a sorted window with `new` in the place of `old`. Infinities stand before and after it.

    Which way a comparison goes cannot be foreseen, so every item is rewritten and nothing branches.
    """
    earlier, later = as_lanes(from_item(window, -1)), as_lanes(from_item(window, 1))
    for j in range(items_for(size)):
        here = as_lanes(window)[j]
        below, kept = where(earlier[j] < old, earlier[j], here), where(here < old, here, later[j])
        as_lanes(out)[j] = maximum(below, where(kept < new, kept, new))


@routine
def _median_without(window: View, size: int, own: float) -> float:
    """The median of `size` values: those of a sorted window but for `own`, which may be infinity."""
    low, high = (size - 1) // 2, size // 2
    return float(0.5 * (window[low + (window[low] >= own)] + window[high + (window[high] >= own)]))


@kernel
def running_medians(
    values: Floats, offsets: Ints, before: int, after: int, own: bool, scratch: Floats, out: Floats
) -> None:
    """The median of the nearest values `before` and `after` each one, and with `own` of itself too.

    A window that has both sides keeps its size at the ends of a run, by reaching further the other way.
    `scratch` holds the longest run, and two windows with their MARGIN.
    """
    source, memory, width = viewed(values), viewed(scratch), before + after + 1
    room = width + MARGIN
    window, spare, present = from_item(memory, 1), from_item(memory, room + 1), from_item(memory, 2 * room)
    for run in range(offsets.size - 1):
        count = _gather(source, offsets[run], offsets[run + 1], present)
        for j in range(2 * room):
            memory[j] = math.inf
        memory[0] = memory[room] = -math.inf
        first = last = passed = 0  # The window holds present[first:last].
        for i in range(offsets[run], offsets[run + 1]):
            here = not math.isnan(source[i])
            start, stop = passed - before, passed + here + after
            if before and after:
                start, stop = min(start, count - width), max(stop, width)
            start, stop = max(start, 0), min(stop, count)
            while first < start or last < stop:
                old = present[first] if first < min(start, last) else math.inf
                new = present[last] if last < stop else math.inf
                first, last = first + (first < min(start, last)), last + (last < stop)
                _exchange(window, min(width, last), old, new, spare)
                window, spare = spare, window
            left_out = here and not own
            size = last - first - left_out
            out[i] = _median_without(window, size, source[i] if left_out else math.inf) if size else math.nan
            passed += here


@routine
def _partition(values: View, start: int, stop: int, pivot: float, ties: bool) -> int:
    """Move the values under the pivot to the front, or with `ties` up to it, and return where they end."""
    end = start
    for i in range(start, stop):
        value = values[i]
        values[i] = values[end]
        values[end] = value
        end += (value < pivot) | (ties & (value == pivot))
    return end


@routine
def _order_statistic(values: View, count: int, rank: int) -> float:
    """Quickselect with Lomuto's partition, which needs no branch. No later value is left smaller."""
    start, stop, seed = 0, count, 1
    while stop - start > 1:
        seed = seed * 48_271 % 2_147_483_647  # Pivots at fixed places are slow on values with a cycle.
        pivot = values[start + (seed * (stop - start) >> 31)]
        end = _partition(values, start, stop, pivot, False)
        if end == start:
            end = _partition(values, start, stop, pivot, True)
            if rank < end:
                break
        start, stop = (start, end) if rank < end else (end, stop)
    return float(values[rank])


@kernel
def run_quantiles(values: Floats, offsets: Ints, shares: Floats, scratch: Floats, out: Floats) -> None:
    """The quantile shares[run] of each run, interpolated as numpy's is. `scratch` holds the longest run."""
    present = viewed(scratch)
    for run in range(offsets.size - 1):
        count = _gather(viewed(values), offsets[run], offsets[run + 1], present)
        if count == 0:
            out[run] = math.nan
            continue
        place = shares[run] * (count - 1)
        rank = int(place)
        low, high = _order_statistic(present, count, rank), math.inf
        for i in range(rank + 1, count if place > rank else 0):
            high = min(high, present[i])
        out[run] = low + (place - rank) * (high - low) if place > rank else low
