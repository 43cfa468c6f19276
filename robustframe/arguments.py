"""Checks of one argument each. A check takes the option's name and value, and returns the value tidied."""

import numbers
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias

from robustframe.errors import RobustFrameError

Check: TypeAlias = Callable[[str, Any], Any]


def refuse(name: str, value: Any, wanted: str, hint: str = "") -> RobustFrameError:
    shown = repr(value) if len(repr(value)) <= 60 else f"a {type(value).__name__}"
    return RobustFrameError(f"{name} must be {wanted}, not {shown}. {hint}".rstrip())


def column_name(name: str, value: Any) -> Any:
    if not isinstance(value, str | tuple | numbers.Number) and not hasattr(value, "isoformat"):
        raise refuse(name, value, "the name of a column")
    return value


def column_names(name: str, value: Any) -> tuple[Hashable, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    if (
        several and hasattr(value, "value_counts") and not hasattr(value, "get_loc")
    ):  # A Series, not an Index.
        raise refuse(name, value, "the name of a column, or a list of names")
    return tuple(dict.fromkeys(column_name(name, item) for item in (value if several else [value])))


def one_of(*choices: str) -> Check:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise refuse(name, value, f"one of {', '.join(map(repr, choices))}")
        return value

    return check


def number(wanted: str, allowed: Callable[[Any], bool], kind: type = float) -> Check:
    def check(name: str, value: Any) -> Any:
        family = numbers.Integral if kind is int else numbers.Real
        if isinstance(value, bool) or not isinstance(value, family) or not allowed(value):
            raise refuse(name, value, wanted)
        return kind(value)

    return check


def switch(name: str, value: Any) -> bool:
    if type(value).__name__ != "bool":  # numpy's has this name too.
        raise refuse(name, value, "True or False")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise refuse(name, value, "text")
    return value
