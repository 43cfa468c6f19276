"""The quick way for columns that a program wrote: one cast, where a survey of spellings takes many passes.

A column is cast only where the survey would give the same numbers. Any other is left to it, as text.
"""

import pyarrow as pa
import pyarrow.compute as pc

from robustframe.files.numbers import AMBIGUOUS

# The first cells choose the cast to try, since one that fails in every cell is slow.
PROBED_CELLS = 1_000
# Longer integers are ids, and in a column without a role they stay text.
_LARGEST_INTEGER = 10**18 - 1


def plain_integers(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as integers, if each gives its cell back: 007 and 0x10 do not, though Arrow takes them."""
    values = _cast(text, pa.int64())
    if values is None or max(abs(end.as_py()) for end in pc.min_max(values).values()) > _LARGEST_INTEGER:
        return None
    return values if pc.all(pc.equal(values.cast(pa.string()), text)).as_py() else None


def plain_decimals(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as floats, if all are finite and an early cell shows that the point sets off decimals."""
    top = text[:PROBED_CELLS]
    shown = pc.and_not(pc.match_substring(top, "."), pc.match_substring_regex(top, f"^{AMBIGUOUS}$"))
    values = _cast(text, pa.float64()) if pc.any(shown).as_py() else None
    return values if values is not None and pc.all(pc.is_finite(values)).as_py() else None


def _cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    top = text[:PROBED_CELLS]
    try:
        return text.cast(kind) if top.cast(kind).null_count < len(top) else None
    except pa.ArrowInvalid:
        return None
