"""A column of dates or times, as seconds since 1970 on the local clock."""

import datetime
from collections.abc import Hashable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.values import decoded, is_text, to_floats
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SECONDS_PER_DAY = 86_400

# The offset from UTC that may end a time in ISO 8601. What stands before it is the local clock's reading.
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(Z|[-+]\d\d(:?\d\d)?)$"
_MONTH = r"^(\d{4}-\d\d)$"
# Quarters as pandas writes them, such as 2025Q4, and the first day of each.
_QUARTERS = {rf"^(\d{{4}})[- ]?Q{quarter}$": rf"\1-{3 * quarter - 2:02}-01" for quarter in (1, 2, 3, 4)}
_READABLE = r"^\d{4}(-\d\d(-\d\d([T ]\d|$)|$)|[- ]?Q[1-4]$)"


def read_times(column: pa.Array, name: Hashable) -> Floats:
    """Null becomes NaN. A column with a zone is read as its clocks show it, since people live by those."""
    column = decoded(column)
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if getattr(column.type, "extension_name", "") == "pandas.period":
        column = pa.array(column.to_pandas().dt.to_timestamp())
    elif is_text(column.type):
        column = _parsed(column, name)
    if pa.types.is_date(column.type):
        return to_floats(column.cast(pa.date32()).cast(pa.int32())) * _SECONDS_PER_DAY
    if not pa.types.is_timestamp(column.type):
        raise _refusal(name, str(column.type), column)
    zone, shift = column.type.tz, 0.0
    if zone and zone[0] in "+-":  # Older Arrow knows zones only by name.
        shift = (datetime.datetime.strptime(zone, "%z").utcoffset() or datetime.timedelta()).total_seconds()
    elif zone:
        column = pc.local_timestamp(column)
    return np.rint(to_floats(column.cast(pa.int64())) / _TICKS_PER_SECOND[column.type.unit]) + shift


def _parsed(column: pa.Array, name: Hashable) -> pa.Array:
    distinct = pc.dictionary_encode(column)
    try:
        local = distinct.dictionary
        for pattern, replacement in {_OFFSET: r"\1", _MONTH: r"\1-01", **_QUARTERS}.items():
            local = pc.replace_substring_regex(local, pattern, replacement)
        return local.cast(pa.timestamp("us")).take(distinct.indices)
    except pa.ArrowInvalid:
        odd = column.filter(pc.invert(pc.match_substring_regex(column, _READABLE)))
        raise _refusal(
            name, "text that is not all dates like 2025-12-31", odd if len(odd) else column
        ) from None


def _refusal(name: Hashable, kind: str, examples: pa.Array) -> RobustFrameError:
    return RobustFrameError(
        f"time: column {name!r} must hold dates or times, but it holds {kind}, such as "
        f"{examples.drop_null()[0].as_py()!r:.60}. Convert it to dates first."
    )
