"""Arrow columns as the engine's numbers."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.engine.rows import Predictor
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Bools, Floats, Ints

_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}

# From here on a float64 cannot hold every integer.
_LARGEST_EXACT = 2.0**53


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    return any(test(kind) for test in tests)


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_temporal(kind) and not pa.types.is_interval(kind))


def workable(kind: pa.DataType) -> pa.DataType:
    """A type for the same values that Arrow can take from and hash, as it cannot views and short decimals."""
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def decoded(column: pa.Array) -> pa.Array:
    """The values themselves, in a `workable` type."""
    if pa.types.is_dictionary(column.type):
        return decoded(column.dictionary).take(column.indices)
    kind = workable(column.type)
    return column if kind == column.type else column.cast(kind)


def take(column: pa.Array, positions: Ints) -> pa.Array:
    """Some of the `decoded` values."""
    return decoded((column if pa.types.is_dictionary(column.type) else decoded(column)).take(positions))


def concatenate(parts: Sequence[pa.Array]) -> pa.Array:
    """One column from its parts. Text has 64-bit offsets in some pieces of a table and not in others."""
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.large_string()) for part in parts]
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)


def python_values(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """The values as a user knows them.

    Arrow alone would give a pandas Period as a count, and an Interval as a dict. A date that Python cannot
    hold, such as the `infinity` of a database, comes as text.
    """
    try:
        return list(column.to_pandas() if _extension(column).startswith("pandas.") else column.to_pylist())
    except OverflowError:
        if len(column) == 1:
            return list(column.cast(pa.string()).to_pylist())
        return [python_values(column[at : at + 1])[0] for at in range(len(column))]


def _extension(column: pa.Array) -> str:
    return getattr(column.type, "extension_name", "")


def reads_as_number(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, r"^\s*[-+]?\d*\.?\d+\s*$")


def to_floats(column: pa.Array) -> Floats:
    """Null becomes NaN."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast is not correctly rounded.
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    values: Floats = column.to_numpy(zero_copy_only=False)
    return values


def read_numbers(column: pa.Array, name: Hashable, role: str) -> Floats:
    column = decoded(column)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if not is_number(column.type):
        raise _wrong_type(column, name, role, "numbers")
    return to_floats(column)


def read_weights(column: pa.Array, name: Hashable) -> Floats:
    weights = read_numbers(column, name, "weights")
    wrong = (weights <= 0.0) | (weights == np.inf)
    if wrong.any():
        raise RobustFrameError(
            f"weights: column {name!r} holds {weights[wrong][0]:g}, but weights must be positive and finite. "
            "To score a row without fitting it, use train."
        )
    return weights


def read_train(column: pa.Array, name: Hashable) -> Bools:
    """A row whose mark is null is not fitted."""
    column = decoded(column)
    if not pa.types.is_boolean(column.type) and column.null_count < len(column):
        raise _wrong_type(column, name, "train", "true and false", " Convert it to Booleans first.")
    marks: Bools = column.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False)
    return marks


def read_marks(column: pa.Array, name: Hashable) -> Bools:
    """A Boolean result column, with null as false. Another format may have made numbers or text of it."""
    try:
        marks: Bools = column.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise RobustFrameError(f"Column {name!r} must hold true and false. {error}") from None
    return marks


def read_predictor(column: pa.Array, name: Hashable) -> Predictor:
    """A predictor that is not a category. Dates and times become days; true becomes 1."""
    column = decoded(column)
    kind = column.type
    if pa.types.is_date(kind):
        return Predictor(to_floats(column.cast(pa.date32()).cast(pa.int32())))
    if is_time(kind):
        ticks = column.view(pa.int64() if kind.bit_width == 64 else pa.int32()).cast(pa.int64())
        return _split(ticks, _TICKS_PER_DAY[kind.unit], unit=_TICKS_PER_DAY[kind.unit])
    if _extension(column) == "pandas.period":
        raise RobustFrameError(
            f"x: column {name!r} holds periods. Make dates of them with .dt.to_timestamp()."
        )
    if not (is_number(kind) or pa.types.is_boolean(kind) or column.null_count == len(column)):
        raise _wrong_type(column, name, "x", "numbers, dates, text or categories")
    values = to_floats(column) if column.null_count < len(column) else np.full(len(column), np.nan)
    if kind in (pa.int64(), pa.uint64()) and (np.abs(values) >= _LARGEST_EXACT).any():
        return _split(column, 2**32, unit=1)
    return Predictor(values)


def joined(predictor: Predictor) -> Floats:
    """Its values in one float each, which may round large integers and times."""
    return predictor.values if predictor.remainder is None else predictor.values + predictor.remainder


def _split(integers: pa.Array, step: int, unit: int) -> Predictor:
    """Integers in `unit`s, as whole steps and what remains: two floats that each hold their part exactly."""
    whole, rest = np.divmod(integers.fill_null(0).to_numpy(), step)
    values = whole * float(step // unit)
    if integers.null_count:
        values[integers.is_null().to_numpy(zero_copy_only=False)] = np.nan
    return Predictor(values, rest / unit)


def _wrong_type(column: pa.Array, name: Hashable, role: str, wanted: str, hint: str = "") -> RobustFrameError:
    values = column.drop_null()
    if is_text(column.type):  # Show the cell that kept the column from being numbers, if there is one.
        values = values.cast(pa.large_string())
        odd = values.filter(pc.invert(reads_as_number(values)))
        values = odd if len(odd) else values
    kind = "text" if is_text(column.type) else column.type
    return RobustFrameError(
        f"{role}: column {name!r} must hold {wanted}, but it holds {kind}, such as {values[0].as_py()!r:.60}."
        + hint
    )


def to_arrow(column: Floats | pa.Array) -> pa.Array:
    """NaN becomes null."""
    if not isinstance(column, np.ndarray):
        return column
    # numpy looks for NaN several times as fast as Arrow, and most columns have none.
    return pa.array(column, from_pandas=bool(np.isnan(column).any()))
