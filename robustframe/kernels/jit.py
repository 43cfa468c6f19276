"""The two marks for compiled functions. Neither imports numba, which only `compiler` does."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

from robustframe.kernels.native import objects
from robustframe.kernels.native.calling import Signature

Function = TypeVar("Function", bound=Callable[..., Any])

ROUTINES: list[Callable[..., Any]] = []
_KERNELS: list["Kernel"] = []


class Kernel:
    """Calls the machine code of a function, which is loaded at the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function, self.signature = function, Signature(function)
        self.unit = objects.unit_of(function.__module__.rpartition(".")[2])
        self.symbol = f"{self.unit.module}_{function.__name__}"

    def load(self) -> int:
        """The address of the machine code."""
        return objects.address_of(self.unit, self.symbol)

    def __call__(self, *arguments: Any) -> Any:
        return self.signature.call(self.load(), arguments)


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. It is compiled for the types that its annotations give."""
    _KERNELS.append(compiled := Kernel(function))
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Mark a function that only compiled functions call. It is compiled for the types that they pass."""
    ROUTINES.append(function)
    return function


def all_kernels() -> list[Kernel]:
    """Imports every module of this package, and returns their kernels."""
    for path in sorted(objects.SOURCES.glob("[!_]*.py")):
        importlib.import_module(f"{__package__}.{path.stem}")
    return _KERNELS
