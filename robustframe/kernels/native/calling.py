"""Calling a kernel's machine code, with arguments that are checked against its annotations.

The arguments travel as one block of 64-bit words. A number is a word, an array is its address and
then its shape, and a named tuple is its fields. `compiler/entries.py` unpacks them.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias, get_args, get_type_hints

import numpy as np

from robustframe.kernels.views import Array

# numba's convention: the places for the result and for an exception come first, and a status is returned.
# ctypes releases the GIL during the call.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_RETURNED_VALUE, _RETURNED_NONE = 0, -2

_NUMBERS: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
# Together, these find an array's address several times as fast as `array.ctypes` does.
_address_of = ctypes.addressof
_first_byte: Callable[[Any], Any] = ctypes.c_char.from_buffer


class Record(NamedTuple):
    """What a kernel takes for a named tuple."""

    owner: type
    fields: dict[str, "Parameter"]


Parameter: TypeAlias = Array | Record | type


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self.parameters = function.__name__, _parameters(function)
        self.result = get_type_hints(function)["return"]
        self._leaves = list(_leaves(self.parameters))
        self._block = struct.Struct("".join(_format(leaf) for _, leaf in self._leaves))

    def call(self, address: int, arguments: tuple[Any, ...]) -> Any:
        block = self._block.pack(*self._words(arguments))
        result, exception = ctypes.c_void_p(), ctypes.c_void_p()
        status = _ENTRY(address)(ctypes.byref(result), ctypes.byref(exception), block)
        if status not in (_RETURNED_VALUE, _RETURNED_NONE):
            raise IndexError(f"The kernel {self.name} went outside an array, or raised an exception.")
        return _NUMBERS[self.result].from_buffer(result).value if self.result in _NUMBERS else None

    def _words(self, arguments: tuple[Any, ...]) -> list[Any]:
        """A small audit passes some 200 arrays, so this loop calls as little as it can."""
        words: list[Any] = []
        for (name, leaf), value in zip(self._leaves, _flattened(arguments), strict=True):
            if type(leaf) is not Array:
                words.append(bool(value) if leaf is bool else value)
                continue
            if not isinstance(value, np.ndarray) or value.dtype != leaf.dtype or value.ndim != leaf.axes:
                raise self._refusal(name, leaf)
            try:
                words.append(_address_of(_first_byte(value)))
            except (TypeError, ValueError):  # It is read-only, empty or not contiguous.
                if not value.flags.c_contiguous:
                    raise self._refusal(name, leaf) from None
                words.append(value.ctypes.data)
            words += value.shape
        return words

    def _refusal(self, name: str, array: Array) -> TypeError:
        return TypeError(
            f"In the kernel {self.name}, {name} must be a C-contiguous array of {array.dtype} "
            f"with ndim={array.axes}."
        )


def _leaves(parameters: dict[str, Parameter]) -> Iterator[tuple[str, Array | type]]:
    for name, parameter in parameters.items():
        yield from _leaves(parameter.fields) if isinstance(parameter, Record) else [(name, parameter)]


def _flattened(arguments: tuple[Any, ...]) -> list[Any]:
    values: list[Any] = []
    for argument in arguments:
        if isinstance(argument, tuple):
            values += _flattened(argument)
        else:
            values.append(argument)
    return values


def _parameters(owner: Any) -> dict[str, Parameter]:
    """Those of a function or of a named tuple."""
    hints = get_type_hints(owner, include_extras=True)
    return {name: _parameter(hint) for name, hint in hints.items() if name != "return"}


def _parameter(hint: Any) -> Parameter:
    if hasattr(hint, "__metadata__"):
        return Array(*hint.__metadata__[-1])
    if hasattr(hint, "_fields"):
        return Record(hint, _parameters(hint))
    if isinstance(hint, type) and hint in _NUMBERS:
        return hint
    for item in _numpy_types(hint):
        return Array(np.dtype(item), 1)
    raise TypeError(f"A kernel takes numbers, typed arrays and named tuples of these, not {hint}.")


def _numpy_types(hint: Any) -> Iterator[type[np.generic]]:
    """How deep an NDArray keeps the type of its items depends on the version of numpy."""
    for argument in get_args(hint):
        if isinstance(argument, type) and issubclass(argument, np.generic):
            yield argument
        yield from _numpy_types(argument)


def _format(leaf: Array | type) -> str:
    if isinstance(leaf, Array):
        return "Q" + "q" * leaf.axes
    return "d" if leaf is float else "q"
