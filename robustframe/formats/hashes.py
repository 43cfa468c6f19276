"""Hashes of rows and tables. They depend on the values alone: on no host, order or type of number.

Stores keep them, so they must not change. That also holds for `digests`, by which loads and keys are known.
"""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from robustframe.columns.keys import digests
from robustframe.columns.levels import is_category
from robustframe.columns.source import Source
from robustframe.columns.values import is_number, is_time, to_floats
from robustframe.kernels.views import Ints

Hashes: TypeAlias = NDArray[np.uint64]
Sketch: TypeAlias = NDArray[np.uint32]

# A database's sums differ in their last bits from one query to the next. This leaves eight digits.
_IGNORED_BITS, _HALF_OF_IGNORED = np.uint64(24), np.uint64(2**23)
# Multiplying by this odd number mixes the bits of a hash, and loses none.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BUCKET_SETS, _BUCKET_BITS = 3, 11


def hash_text(value: int | np.uint64) -> str:
    """A hash as JSON holds it."""
    return f"{value:016x}"


def digest_of(source: Source, columns: Sequence[Hashable]) -> int:
    """The sum of an exact 64-bit hash of each row. The digests of a table's pieces add up to its own."""
    rows = np.zeros(source.length, np.uint64)
    for name in columns:
        rows = pd.util.hash_array(rows + _exact(source, name))
    return int(rows.sum())


def row_hashes(source: Source, columns: Sequence[Hashable]) -> Hashes:
    """A hash of each row that passes over the rounding of arithmetic."""
    rows = np.zeros(source.length, np.uint64)
    for name in columns:
        rows ^= _rounded(source, name) if is_number(source.column(name).type) else _exact(source, name)
        rows ^= rows >> np.uint64(32)
        rows *= _ODD
    return pd.util.hash_array(rows)


def _exact(source: Source, name: Hashable) -> Hashes:
    column = source.column(name)
    if not is_category(column.type) and not is_time(column.type):
        return digests([column], len(column))
    grouping = source.grouping([name])  # These are slow to hash, and mostly repeat.
    return digests(grouping.keys, grouping.count).take(grouping.codes)


def _rounded(source: Source, name: Hashable) -> Hashes:
    """The bits of each number. Whole ones keep them all, since they may be ids."""
    # A NaN has many patterns of bits and a zero has two, so each is given one.
    values = np.nan_to_num(to_floats(source.column(name)), nan=np.pi, posinf=np.inf, neginf=-np.inf) + 0.0
    bits = values.view(np.uint64)
    rounded = (bits + _HALF_OF_IGNORED) >> _IGNORED_BITS << _IGNORED_BITS
    return np.where(values == np.rint(values), bits, rounded)


def buckets_of(hashes: Hashes, which: int) -> Ints:
    """Each set of buckets goes by other low bits of a hash. The high half is what a bucket adds up."""
    return ((hashes >> np.uint64(which * _BUCKET_BITS)) & np.uint64(2**_BUCKET_BITS - 1)).view(np.int64)


def sketch_of(hashes: Hashes) -> Sketch:
    sketch = np.zeros((_BUCKET_SETS, 2**_BUCKET_BITS), np.uint32)
    weights = (hashes >> np.uint64(32)).astype(np.uint32)
    for which, sums in enumerate(sketch):
        np.add.at(sums, buckets_of(hashes, which), weights)
    return sketch
