"""Declaring an option, and checking what a user passed for it.

A check takes the option's name and value, and returns the value tidied.
"""

import dataclasses
import inspect
import numbers
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from robustframe.errors import RobustFrameError, suggest

Check: TypeAlias = Callable[[str, Any], Any]


Function = TypeVar("Function", bound=Callable[..., Any])


def option(default: Any, check: Check, meaning: str) -> Any:
    """A field of a dataclass of options. Docstrings, the command line and SQL all read this declaration."""
    return dataclasses.field(default=default, metadata={"check": check, "meaning": meaning})


def checked(declared: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values of a dataclass of options, tidied. None stands for a default that is empty."""
    fields = {field.name: field for field in dataclasses.fields(declared)}
    for name in given:
        if name not in fields:
            raise RobustFrameError(f"There is no option {name!r}. {suggest(name, fields)}")
    return {
        name: fields[name].metadata["check"](name, value)
        for name, value in given.items()
        if value is not None or fields[name].default not in (None, ())
    }


def documents(*declared: type, without: Iterable[str] = ()) -> Callable[[Function], Function]:
    """Add the meaning of each option in these dataclasses to a function's docstring, above its examples."""
    lines = ["Options", "-------"]
    for field in (field for each in declared for field in dataclasses.fields(each)):
        if field.name not in without:
            has_default = field.default not in (dataclasses.MISSING, None, ())
            lines.append(f"{field.name}, by default {field.default!r}" if has_default else field.name)
            lines.append(textwrap.indent(textwrap.fill(field.metadata["meaning"], 96), "    "))

    def extend(function: Function) -> Function:
        prose, prompt, examples = inspect.cleandoc(function.__doc__ or "").partition(">>>")
        function.__doc__ = "\n\n".join([prose.rstrip(), "\n".join(lines), prompt + examples]).rstrip()
        return function

    return extend


def refuse(name: str, value: Any, wanted: str, hint: str = "") -> RobustFrameError:
    shown = repr(value) if len(repr(value)) <= 60 else f"a {type(value).__name__}"
    return RobustFrameError(f"{name} must be {wanted}, not {shown}. {hint}".rstrip())


def column_name(name: str, value: Any) -> Any:
    if not isinstance(value, str | tuple | numbers.Number) and not hasattr(value, "isoformat"):
        raise refuse(name, value, "the name of a column")
    return value


def column_names(name: str, value: Any) -> tuple[Hashable, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    is_series = hasattr(value, "value_counts") and not hasattr(value, "get_loc")  # An Index has both.
    if several and is_series:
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
