"""Keys: which rows form a group, which are the same in two tables, their order, and a digest of each.

On every host null is a key like any other, NaN is null, and the two zeros are one.
"""

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from robustframe.columns.values import decoded, is_number, is_text, is_time, take, to_floats
from robustframe.engine.lazy import lazy
from robustframe.engine.rows import Groups
from robustframe.errors import RobustFrameError
from robustframe.kernels.ordering import number_by_first_row
from robustframe.kernels.views import Ints

Codes = NDArray[np.int32]

# With fewer rows, calling a kernel costs more than it saves.
_MANY_ROWS = 10_000
_NANOSECONDS_PER_MICROSECOND = 1000
# A float keeps this many decimal digits.
_FLOAT_DIGITS = 15


class Grouping:
    """The groups of a table by some of its columns, numbered in the order in which they first occur."""

    def __init__(self, columns: Sequence[pa.Array], length: int) -> None:
        self.columns = columns
        self.codes, self.count = encode(columns, length)

    @lazy
    def groups(self) -> Groups:
        return Groups.from_codes(self.codes, self.count)

    @lazy
    def first_rows(self) -> Ints:
        return self.groups.order[self.groups.offsets[:-1]]

    @lazy
    def keys(self) -> list[pa.Array]:
        """Each key column, with one entry for each group."""
        return self.keys_of(slice(None))

    def keys_of(self, groups: Ints | slice) -> list[pa.Array]:
        return [_tidy(take(column, self.first_rows[groups])) for column in self.columns]


def encode(columns: Sequence[pa.Array], length: int) -> tuple[Codes, int]:
    """A number for each row's combination of keys, and how many there are."""
    if not columns:
        return np.zeros(length, np.int32), min(length, 1)
    codes, count = _encode_column(columns[0])
    for column in columns[1:]:
        further, further_count = _encode_column(column)
        codes, count = _encode_column(pa.array(codes.astype(np.int64) * further_count + further))
    return codes, count


def _encode_column(column: pa.Array) -> tuple[Codes, int]:
    if pa.types.is_signed_integer(column.type) and len(column) >= _MANY_ROWS and not column.null_count:
        values = np.ascontiguousarray(column, np.int64)
        least, most = int(values.min()), int(values.max())
        if most - least < len(values):  # A plain table then does the job of a hash table, and faster.
            codes, known = np.empty(len(values), np.int32), np.full(most - least + 1, -1, np.int32)
            number_by_first_row(values, least, known, codes)
            return codes, int(known.max()) + 1
    if pa.types.is_dictionary(column.type):
        # Only the levels that occur are looked at, and two of them may be the same key.
        used = pc.dictionary_encode(column.indices, null_encoding="encode")
        codes, count = _encode_column(take(column.dictionary, used.dictionary))
        return codes.take(used.indices.to_numpy()), count
    encoded = pc.dictionary_encode(_hashable(_tidy(column)), null_encoding="encode")
    return encoded.indices.to_numpy(), len(encoded.dictionary)


def _tidy(column: pa.Array) -> pa.Array:
    if not pa.types.is_floating(column.type):
        return column
    return pa.array(to_floats(column) + 0.0, from_pandas=True)


def _hashable(column: pa.Array) -> pa.Array:
    """Keys that Arrow cannot hash, such as the intervals of pandas.cut, go by their text."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if any(test(column.type) for test in (pa.types.is_nested, pa.types.is_null, pa.types.is_interval)):
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    return decoded(column)


def _comparable(column: pa.Array) -> pa.Array:
    """One type for each kind of key, since hosts differ in how they hold the same values.

    What that type cannot hold of a value is its `_residue`.
    """
    column = _hashable(_tidy(column))
    if is_text(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_binary(column.type):
        return column.cast(pa.large_binary())
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        zone = getattr(column.type, "tz", None)
        return column.cast(pa.timestamp("us", zone), safe=False).view(pa.timestamp("us"))
    if pa.types.is_duration(column.type):
        return column.cast(pa.duration("us"), safe=False)
    if pa.types.is_time(column.type):
        return column.cast(pa.time64("us"), safe=False)
    if not is_number(column.type):
        return column
    try:  # pandas turns integers into floats once one is missing.
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column if pa.types.is_integer(column.type) else pa.array(to_floats(column), from_pandas=True)


def _residue(column: pa.Array) -> Ints:
    """What tells keys apart that are equal once `_comparable`. It is zero where nothing was rounded away."""
    residue = np.zeros(len(column), np.int64)
    if getattr(column.type, "unit", None) == "ns":
        np.fmod(column.view(pa.int64()).fill_null(0).to_numpy(), _NANOSECONDS_PER_MICROSECOND, out=residue)
    elif pa.types.is_decimal(column.type) and column.type.precision > _FLOAT_DIGITS:
        digits = pc.utf8_length(pc.utf8_trim(column.cast(pa.string()), "-0.")).fill_null(0).to_numpy()
        long = np.flatnonzero((digits > _FLOAT_DIGITS) | (np.abs(to_floats(column)) >= 2.0**63))
        residue[long] = [_lost_digits(value) for value in column.take(long).to_pylist()]
    return residue


def _lost_digits(value: Decimal) -> int:
    """Zero where an int64 or a float holds the value; else a number that depends on its last digits."""
    numerator, denominator = value.as_integer_ratio()
    if (denominator == 1 and abs(numerator) < 2**63) or (
        denominator > 1 and Decimal(repr(float(value))) == value
    ):
        return 0
    return numerator % 2**63


def match(
    known: Sequence[pa.Array], keys: Sequence[pa.Array], names: Sequence[Hashable], length: int
) -> Ints:
    """For each of `length` rows of keys, its position among the distinct `known` keys, or −1."""
    if not names:
        return np.zeros(length, np.int64)
    count = len(known[0])
    joined = []
    for name, *pair in zip(names, map(decoded, known), map(decoded, keys), strict=True):
        joined.append(_concatenate(pair, name))
        if (residue := np.concatenate(list(map(_residue, pair)))).any():
            joined.append(pa.array(residue))
    codes, distinct = encode(joined, count + length)
    positions = np.full(distinct, -1)
    positions[codes[:count]] = np.arange(count)
    return positions[codes[count:]]


def _concatenate(pair: Sequence[pa.Array], name: Hashable) -> pa.Array:
    known, new = pair
    both = [_comparable(known), _comparable(new)]
    kinds = {column.type for column in both if column.null_count < len(column)} or {pa.int64()}
    if len(kinds) > 1 and not all(map(is_number, kinds)):
        raise RobustFrameError(
            f"Column {name!r} holds {new.type}, but it is compared with {known.type}. "
            "Give both the same type."
        )
    kind = kinds.pop() if len(kinds) == 1 else pa.float64() if pa.float64() in kinds else pa.decimal128(20)
    return pa.concat_arrays(
        [pa.nulls(len(c), kind) if c.null_count == len(c) else c.cast(kind, safe=False) for c in both]
    )


def sort_order(keys: Sequence[pa.Array]) -> Ints:
    """The order of the rows of keys: ascending, null last."""
    columns = {str(j): column for j, column in enumerate(part for key in keys for part in _sortable(key))}
    order = pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns])
    return np.asarray(order, np.int64)


def _sortable(key: pa.Array) -> Iterator[pa.Array]:
    """Plain columns that order a key. An interval of pandas.cut goes by its ends."""
    if isinstance(key, pa.ExtensionArray):
        yield from _sortable(key.storage)
    elif pa.types.is_struct(key.type):
        yield from (part for field in key.flatten() for part in _sortable(field))
    else:
        yield _hashable(key)


def digests(keys: Sequence[pa.Array], length: int) -> NDArray[np.uint64]:
    """A number for each row of keys that looks random and depends on that row's values alone.

    Stores keep these numbers and the hashes of formats/hashes.py, which rest on them. They must not change.
    """
    combined = np.zeros(length, np.uint64)
    for key in map(decoded, keys):
        column = _comparable(key)
        digest = pd.util.hash_array(_digestible(column), categorize=False)
        digest[column.is_null().to_numpy(zero_copy_only=False)] = 1
        combined = pd.util.hash_array(combined * np.uint64(31) + digest + _residue(key).view(np.uint64))
    return combined


def _digestible(column: pa.Array) -> NDArray[Any]:
    values: NDArray[Any]
    if pa.types.is_floating(column.type):
        values = to_floats(column)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)  # These digest as integers do.
        return np.where(whole, np.where(whole, values, 0.0).astype(np.int64), values.view(np.int64))
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int64())
    if is_time(column.type) or pa.types.is_integer(column.type):
        column = column.view(pa.int64()).fill_null(0)
    values = column.to_numpy(zero_copy_only=False)
    return values
