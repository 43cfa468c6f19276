"""Categories: their levels, and the codes of rows among them."""

from collections.abc import Hashable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.keys import Grouping, match, sort_order
from robustframe.columns.values import concatenate, is_text, python_values, reads_as_number
from robustframe.engine.rows import MAX_COEFFICIENTS, UNSEEN_LEVEL
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats

# Text with more levels than the months, nearly all of them numbers and some with decimals, is likely an
# amount that was misread. Whole numbers may well be codes.
_FEW_LEVELS, _NEARLY_ALL = 12, 0.9


def is_category(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or pa.types.is_dictionary(kind))


def some_levels(column: pa.Array) -> pa.Array:
    """The distinct values, or enough of them to show that there are too many."""
    return _distinct(column)[: MAX_COEFFICIENTS + 1]


def learn_levels(parts: Iterable[pa.Array], name: Hashable, role: str, declared: bool) -> pa.Array:
    """A column's sorted levels, from `some_levels` of each of its parts. Plain text is not `declared`."""
    levels = pa.nulls(0)
    for part in parts:
        levels = _distinct(concatenate([levels, part])) if len(levels) else part
        if len(levels) > MAX_COEFFICIENTS:
            raise RobustFrameError(
                f"{role}: {name!r} has more than {MAX_COEFFICIENTS} distinct values, such as "
                f"{levels[0].as_py()!r:.60}, and each would get a coefficient; the limit is "
                f"{MAX_COEFFICIENTS}. Give it as by, use it as a number, or leave it out if it is an id."
            )
    if not len(levels):  # A model of this category alone still needs a column, though no row will fill it.
        return pa.nulls(1)
    if (
        not declared
        and len(levels) > _FEW_LEVELS
        and reads_as_number(levels).true_count >= _NEARLY_ALL * len(levels)
        and pc.any(pc.match_substring(levels.cast(pa.large_string()), ".")).as_py()
    ):
        raise RobustFrameError(
            f"{role}: column {name!r} holds numbers as text, and each of its {len(levels)} values would "
            "get a coefficient. Convert it to numbers. If they are codes, make it categorical, "
            f"or write C({name}) in a formula."
        )
    return levels.take(sort_order([levels]))


def _distinct(column: pa.Array) -> pa.Array:
    return Grouping([column], len(column)).keys[0].drop_null()


def level_codes(column: pa.Array, levels: pa.Array, name: Hashable) -> Floats:
    """Each row's position among the levels; NaN for null."""
    grouping = Grouping([column], len(column))
    positions = match([levels], grouping.keys, [name], grouping.count)
    codes = np.where(positions < 0, UNSEEN_LEVEL, positions)
    codes[grouping.keys[0].is_null().to_numpy(zero_copy_only=False)] = np.nan
    return codes.take(grouping.codes)


def dummy_names(name: Hashable, levels: pa.Array, dummies: range) -> list[str]:
    """As formulaic has them: kind[T.b] is measured from a baseline, and kind[b] from zero."""
    values = python_values(levels)
    return [f"{name}[{'T.' * dummies.start}{values[code]}]" for code in dummies]
