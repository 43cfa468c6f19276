"""The groups that a picture is asked for by their keys, and their titles."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from robustframe.columns.keys import match
from robustframe.columns.values import is_time, python_values
from robustframe.errors import RobustFrameError, suggest
from robustframe.kernels.views import Ints
from robustframe.text import label

# More panels than this make a picture that no screen shows, and take long to lay out.
MAX_GROUPS = 36


def named(keys: list[pa.Array], by: Sequence[Hashable], group: Any) -> Ints:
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
    found = [_find(keys, by, tuple(key) if _is_several(key) else (key,)) for key in asked]
    return np.array(list(dict.fromkeys(found)))


def title(by: Sequence[Hashable], key: Sequence[Any]) -> str:
    """Of a group or a row. Text speaks for itself; a number needs the name of its column."""
    return ", ".join(
        value
        if isinstance(value, str) and value.strip()
        else f"{name} {'null' if value is None else label(value)}"
        for name, value in zip(by, key, strict=False)
    )


def _is_several(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _find(keys: list[pa.Array], by: Sequence[Hashable], key: tuple[Any, ...]) -> int:
    if len(key) != len(by):
        raise RobustFrameError(f"group: {key!r} must have one value for each of by={list(by)!r}.")
    try:
        wanted = [_as_key(value, known.type) for value, known in zip(key, keys, strict=True)]
    except pa.ArrowException as error:
        raise RobustFrameError(f"group: {key!r} is not a key of by={list(by)!r}. {error}") from None
    found = int(match(keys, wanted, by, 1)[0]) if len(keys[0]) else -1
    if found >= 0:
        return found
    known = zip(*map(python_values, keys), strict=True)
    asked, *choices = (parts[0] if len(by) == 1 else parts for parts in (key, *known))
    raise RobustFrameError(f"group: there is no group {asked!r}. {suggest(asked, choices)}")


def _as_key(value: Any, kind: pa.DataType) -> pa.Array:
    key = pa.array([value], from_pandas=True)
    return key.cast(kind) if isinstance(value, str) and is_time(kind) else key
