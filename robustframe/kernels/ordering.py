"""Grouping rows, and putting each group's rows in an order that depends on their values alone."""

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Bools, FloatTable, Ints, View, from_item, viewed

_ONE, _SIGN = np.uint64(1), np.uint64(63)

# Records are fetched so many at a time: the first field's cache misses overlap, and the others' hit.
_BLOCK = 256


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
def _precedes(table: View, columns: int, a: int, b: int) -> bool:
    for j in range(columns):
        if table[a][j] != table[b][j]:
            return bool(table[a][j] < table[b][j])
    return False


@routine
def _merge_sort(table: View, columns: int, rows: View, spare: View, count: int) -> None:
    width = 1
    while width < count:
        for start in range(0, count - width, 2 * width):
            middle, stop = start + width, min(start + 2 * width, count)
            if not _precedes(table, columns, rows[middle], rows[middle - 1]):
                continue
            for i in range(width):
                spare[i] = rows[start + i]
            left, right = 0, middle
            while left < width:
                overtakes = right < stop and _precedes(table, columns, rows[right], spare[left])
                rows[start + left + right - middle] = rows[right] if overtakes else spare[left]
                left, right = left + (not overtakes), right + overtakes
        width *= 2


@kernel
def unpack_keys(
    keys: NDArray[np.uint64], row_bits: int, rows: Ints, records: FloatTable, out: Ints, spare: Ints
) -> None:
    """`rows` in the order of their sorted keys. Those whose keys tie go by the fields of their records."""
    tail, start = np.uint64(row_bits), 0
    for i in range(keys.size):
        out[i] = rows[keys[i] & ((_ONE << tail) - _ONE)]
    for i in range(1, keys.size + 1):
        if i == keys.size or keys[i] >> tail != keys[i - 1] >> tail:
            if i - start > 1:
                _merge_sort(
                    viewed(records), records.shape[1], from_item(viewed(out), start), viewed(spare), i - start
                )
            start = i


@kernel
def copy_records(records: FloatTable, rows: Ints, targets: Ints, table: FloatTable) -> None:
    """table[targets[j]][i] = records[rows[i]][j], but for negative targets."""
    source, listed = viewed(records), viewed(rows)
    for start in range(0, rows.size, _BLOCK):
        for j in range(targets.size):
            if targets[j] >= 0:
                column = viewed(table)[targets[j]]
                for i in range(start, min(start + _BLOCK, rows.size)):
                    column[i] = source[listed[i]][j]
