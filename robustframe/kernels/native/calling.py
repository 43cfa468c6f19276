"""Calling a kernel's machine code, with arguments that are checked against its annotations.

The arguments travel as one block of 64-bit words. A number is a word, an array is its address and
then its shape, and a named tuple is its fields. `compiler/entries.py` unpacks them.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, get_args, get_type_hints

import numpy as np

from robustframe.kernels.views import Array

# numba's convention: the places for the result and for an exception come first, and a status is returned.
# ctypes releases the GIL during the call.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_RETURNED_VALUE, _RETURNED_NONE = 0, -2

_NUMBERS: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}


class Record(NamedTuple):
    """What a kernel takes for a named tuple."""

    owner: type
    fields: dict[str, "Parameter"]


Parameter: TypeAlias = Array | Record | type


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self.parameters = function.__name__, _parameters(function)
        self.result = get_type_hints(function)["return"]
        self._block = struct.Struct("".join(_formats(self.parameters.values())))

    def call(self, address: int, arguments: tuple[Any, ...]) -> Any:
        block = self._block.pack(*self._words(self.parameters, arguments))
        result, exception = ctypes.c_void_p(), ctypes.c_void_p()
        status = _ENTRY(address)(ctypes.byref(result), ctypes.byref(exception), block)
        if status not in (_RETURNED_VALUE, _RETURNED_NONE):
            raise IndexError(f"The kernel {self.name} went outside an array, or raised an exception.")
        return _NUMBERS[self.result].from_buffer(result).value if self.result in _NUMBERS else None

    def _words(self, parameters: dict[str, Parameter], arguments: tuple[Any, ...]) -> list[Any]:
        words = []
        for (name, parameter), value in zip(parameters.items(), arguments, strict=True):
            if isinstance(parameter, Record):
                words += self._words(parameter.fields, value)
            elif not isinstance(parameter, Array):
                words.append(bool(value) if parameter is bool else value)
            elif _matches(value, parameter):
                words += _address(value), *value.shape
            else:
                raise TypeError(
                    f"In the kernel {self.name}, {name} must be a C-contiguous array of {parameter.dtype} "
                    f"with ndim={parameter.axes}."
                )
        return words


def _address(array: Any) -> int:
    """`array.ctypes` takes several times as long, which counts in a call on a few rows."""
    if array.size and array.flags.writeable:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return int(array.ctypes.data)


def _matches(value: Any, array: Array) -> bool:
    return isinstance(value, np.ndarray) and (value.dtype, value.ndim) == array and value.flags.c_contiguous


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


def _formats(parameters: Iterable[Parameter]) -> Iterator[str]:
    for parameter in parameters:
        if isinstance(parameter, Record):
            yield from _formats(parameter.fields.values())
        elif isinstance(parameter, Array):
            yield "Q" + "q" * parameter.axes
        else:
            yield "d" if parameter is float else "q"
