"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Like functools.cached_property, which on Python 3.11 takes one lock for all instances and threads."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value

    if TYPE_CHECKING:
        # At run time a plain assignment sets the attribute, as this descriptor has no __set__.
        def __set__(self, instance: Any, value: Value) -> None: ...


def forget(instance: object, *names: str) -> None:
    """Drop lazy attributes, which are computed again if they are asked for."""
    for name in names:
        instance.__dict__.pop(name, None)


def carry_over(source: object, target: object, *names: str) -> None:
    """Give the target those of these lazy attributes that the source has computed."""
    known = source.__dict__
    target.__dict__.update({name: known[name] for name in names if name in known})
