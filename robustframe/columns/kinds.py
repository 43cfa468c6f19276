"""What a column holds, in a user's words, so that new rows are held to what was fitted."""

from collections.abc import Hashable

import pyarrow as pa

from robustframe.columns.values import decoded, is_number, is_text
from robustframe.errors import RobustFrameError

# Saved fits hold these words.
_KINDS = {
    "numbers": lambda kind: is_number(kind) or pa.types.is_boolean(kind),
    "dates": lambda kind: pa.types.is_date(kind) or pa.types.is_timestamp(kind),
    "durations": pa.types.is_duration,
    "times of day": pa.types.is_time,
    "text": is_text,
}


def kind_of(column: pa.Array) -> str | None:
    """None for a column without a type, or of a rare one."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return (
        None if pa.types.is_null(kind) else next((word for word, test in _KINDS.items() if test(kind)), None)
    )


def require_kind(column: pa.Array, name: Hashable, fitted: str | None) -> pa.Array:
    """Dates count in days, so a year in their place would pass for a day in 1975. An empty column passes."""
    kind = kind_of(column)
    if fitted and kind and kind != fitted and decoded(column).is_null(nan_is_null=True).false_count:
        raise RobustFrameError(
            f"Column {name!r} was fitted as {fitted}, but now holds {kind}. Convert it to {fitted}."
        )
    return column
