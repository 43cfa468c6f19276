"""Grouping rows, and putting each group's rows in an order that depends on their values alone."""

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import (
    Bools,
    FloatTable,
    Ints,
    IntTable,
    View,
    from_item,
    prefetch,
    viewed,
)

_ONE, _SIGN = np.uint64(1), np.uint64(63)

# Scattered rows are fetched so many ahead of their use, so that their cache misses overlap.
_BLOCK = 32

_LINE = 8  # The floats in a cache line.

# Picks a pivot from the length of a stretch, so that no ordinary order of the rows makes the sort slow.
_SCRAMBLER = 2654435761


@kernel
def number_by_first_row(values: Ints, least: int, known: NDArray[np.int32], codes: NDArray[np.int32]) -> None:
    """Number the distinct values as they first occur. `known` comes as −1 for each value from `least` on."""
    count = 0
    for i in range(values.size):
        place = values[i] - least
        if known[place] < 0:
            known[place] = count
            count += 1
        codes[i] = known[place]


@kernel
def sort_by_code(codes: NDArray[np.int32], offsets: Ints, order: Ints) -> None:
    """A counting sort. `offsets` comes zeroed, two longer than the number of codes."""
    for i in range(codes.size):
        offsets[codes[i] + 2] += 1
    for code in range(2, offsets.size):
        offsets[code] += offsets[code - 1]
    for i in range(codes.size):
        order[offsets[codes[i] + 1]] = i
        offsets[codes[i] + 1] += 1


@kernel
def concatenate_ranges(source: Ints, starts: Ints, offsets: Ints, out: Ints) -> None:
    """out[offsets[g]:offsets[g + 1]] = as many items of source, from starts[g]."""
    for g in range(starts.size):
        for i in range(offsets[g + 1] - offsets[g]):
            out[offsets[g] + i] = source[starts[g] + i]


@kernel
def pack_keys(
    bits: NDArray[np.uint64], fitted: Bools, offsets: Ints, group_bits: int, row_bits: int, sizes: Ints
) -> None:
    """Turn the bits of each y into a key that sorts by group, fitted rows first, then by y's leading bits.

    The key ends in the row's position, so that sorting plain integers, which numpy does with vector
    instructions, yields the permutation. Also counts each group's fitted rows.
    """
    head, tail = np.uint64(group_bits + 1), np.uint64(row_bits)
    for g in range(sizes.size):
        count = 0
        for i in range(offsets[g], offsets[g + 1]):
            negative = bits[i] > _ONE << _SIGN  # −0.0 is not.
            ordered = ~bits[i] if negative else bits[i] | (_ONE << _SIGN)
            section = np.uint64(2 * g + (0 if fitted[i] else 1)) << (np.uint64(64) - head)
            bits[i] = section | (ordered >> (head + tail) << tail) | np.uint64(i)
            count += fitted[i]
        sizes[g] = count


@routine
def _partition(table: View, field: int, rows: View, spare: View, count: int) -> tuple[int, int]:
    """Put first the rows whose field is under that of a pivot, then those at it. Returns where both end."""
    pivot = table[rows[(count * _SCRAMBLER >> 16) % count]][field]
    under = level = over = 0
    for i in range(count):
        row = rows[i]
        value = table[row][field]
        # The row is written to all three lists, and one of them grows: a branch could not be predicted.
        rows[under] = spare[level] = spare[count - 1 - over] = row
        under, over = under + (value < pivot), over + (value > pivot)
        level = i + 1 - under - over
    for i in range(level):
        rows[under + i] = spare[i]
    for i in range(over):
        rows[under + level + i] = spare[count - 1 - i]
    return under, under + level


@routine
def _sort_records(table: View, fields: int, rows: View, count: int, scratch: View) -> None:
    """Bentley and Sedgewick's multikey quicksort, which takes a pass or two for a field of few values.

    A stretch that is yet to be sorted has its end, and the field to go by, noted at its start.
    """
    spare, stops, next_fields = scratch[0], scratch[1], scratch[2]
    start, stops[0], next_fields[0] = 0, count, 0
    while start < count:
        stop, field = stops[start], next_fields[start]
        if stop - start < 2 or field == fields:
            start = stop
            continue
        under, level = _partition(table, field, from_item(rows, start), spare, stop - start)
        if under > 0:
            stops[start] = start + under
        stops[start + under], next_fields[start + under] = start + level, field + 1
        if start + level < stop:
            stops[start + level], next_fields[start + level] = stop, field


@kernel
def unpack_keys(
    keys: NDArray[np.uint64], row_bits: int, rows: Ints, records: FloatTable, out: Ints, scratch: IntTable
) -> None:
    """`rows` in the order of their sorted keys. Those whose keys tie go by the fields of their records.

    `scratch` has three rows as long as the keys.
    """
    tail, start, table = np.uint64(row_bits), 0, viewed(records)
    for i in range(keys.size):
        out[i] = rows[keys[i] & ((_ONE << tail) - _ONE)]
    for i in range(1, keys.size + 1):
        if i == keys.size or keys[i] >> tail != keys[i - 1] >> tail:
            if i - start > 1:
                _sort_records(
                    table, records.shape[1], from_item(viewed(out), start), i - start, viewed(scratch)
                )
            start = i


@kernel
def copy_records(
    records: FloatTable, rows: Ints, start: int, stop: int, targets: Ints, table: FloatTable
) -> None:
    """table[targets[j]][i] = records[rows[i]][j] for i from start to stop, but for negative targets."""
    source, listed, fields = viewed(records), viewed(rows), targets.size
    for block in range(start, stop, _BLOCK):
        end = min(block + _BLOCK, stop)
        for i in range(end, min(end + _BLOCK, stop)):
            for j in range(0, fields + _LINE - 1, _LINE):
                prefetch(source[listed[i]], min(j, fields - 1))
        for j in range(fields):
            if targets[j] >= 0:
                column = viewed(table)[targets[j]]
                for i in range(block, end):
                    column[i] = source[listed[i]][j]
