"""How kernels are compiled and cached."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime no array is reference-counted, and a kernel that allocates fails to compile.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def routine(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def kernel(function: Function) -> Function:
    """Compile a function on its first call from Python, and keep the result on disk."""
    # numba notices a change only in the file that defines a function, not in those it calls.
    # It names cache files after the function, so a digest in the name retires them all at once.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(function, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why the first call is slow. numba sends no event when it loads from its cache."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].__module__.startswith(__package__):
            self.announced = True
            print("robustframe: compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
