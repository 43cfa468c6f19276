"""Which groups a picture shows: the worst, or those asked for by their keys."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from robustframe.columns.keys import Grouping, match
from robustframe.columns.values import is_time, python_values
from robustframe.errors import RobustFrameError, suggest
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.report.plots.text import show

# More panels than this make a picture that no screen shows, and take long to lay out.
MAX_GROUPS = 36


def worst(grouping: Grouping, flagged: Bools, p_values: Floats, count: int) -> Ints:
    """Most flagged rows first, then the strongest evidence."""
    flags = np.bincount(grouping.codes[flagged], minlength=grouping.count)
    least = np.full(grouping.count, np.inf)
    np.fmin.at(least, grouping.codes, p_values)
    return np.lexsort((least, -flags))[:count]


def named(grouping: Grouping, by: Sequence[Hashable], group: Any) -> Ints:
    """`group` is a key or a list of keys. Under several columns of `by`, a key is a tuple."""
    if not by:
        raise RobustFrameError("group picks among the groups of by, so give by too.")
    asked = list(group) if _is_several(group) else [group]
    if len(by) > 1 and not any(map(_is_several, asked)):
        asked = [asked]
    if not 1 <= len(asked) <= MAX_GROUPS:
        raise RobustFrameError(
            f"group names {len(asked):,} groups, and a picture holds from 1 to {MAX_GROUPS}."
        )
    found = [_find(grouping, by, tuple(key) if _is_several(key) else (key,)) for key in asked]
    return np.array(list(dict.fromkeys(found)))


def title(grouping: Grouping, by: Sequence[Hashable], group: int) -> str:
    """Text speaks for itself; a number needs the name of its column."""
    values = (python_values(key.slice(group, 1))[0] for key in grouping.keys)
    return ", ".join(
        value if isinstance(value, str) and value.strip() else f"{name} {show(value)}"
        for name, value in zip(by, values, strict=True)
    )


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _find(grouping: Grouping, by: Sequence[Hashable], key: tuple[Any, ...]) -> int:
    if len(key) != len(by):
        raise RobustFrameError(f"group: {key!r} must have one value for each of by={list(by)!r}.")
    try:
        wanted = [_as_key(value, known.type) for value, known in zip(key, grouping.keys, strict=True)]
    except pa.ArrowException as error:
        raise RobustFrameError(f"group: {key!r} is not a key of by={list(by)!r}. {error}") from None
    found = int(match(grouping.keys, wanted, by, 1)[0]) if grouping.count else -1
    if found >= 0:
        return found
    known = zip(*map(python_values, grouping.keys), strict=True)
    asked, *choices = (parts[0] if len(by) == 1 else parts for parts in (key, *known))
    raise RobustFrameError(f"group: there is no group {asked!r}. {suggest(asked, choices)}")


def _as_key(value: Any, kind: pa.DataType) -> pa.Array:
    key = pa.array([value], from_pandas=True)
    return key.cast(kind) if isinstance(value, str) and is_time(kind) else key
