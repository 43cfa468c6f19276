"""numba as a front end: from Python functions to LLVM's intermediate code, and no further.

Left alone, numba optimises and assembles every routine together with all that it calls, and then again
inside each caller. Here each is translated once, and LLVM sees a whole module of kernels at the end.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, cpu, registry

from robustframe.kernels import jit
from robustframe.kernels.native.objects import CHECK_BOUNDS

_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "boundscheck": CHECK_BOUNDS,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Without numba's runtime, a kernel that allocates fails to compile.
}


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of one function as numba wrote it, and a list of the libraries that it calls."""

    def add_llvm_module(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Compile once for all integers, and not once for each constant that is passed."""
        return super().get_call_template([types.unliteral(kind) for kind in arguments], keywords)


def _no_executable(context: Any, library: Any, *_: Any) -> Any:
    """numba files each compiled function under a built-in function that runs it. Any new one will do."""
    return [].append


codegen.JITCPUCodegen._library_class = _Library
cpu.CPUContext.get_executable = _no_executable


def compiled(function: Callable[..., Any]) -> Any:
    """The function in the form that other compiled functions can call."""
    return _Dispatcher(function, locals={}, targetoptions=dict(_OPTIONS))


def replace_routines(kernels: list[jit.Kernel]) -> None:
    """Wherever the module of a kernel or of a routine names a routine, put its compiled form."""
    replacements = {id(function): compiled(function) for function in jit.ROUTINES}
    for function in [*jit.ROUTINES, *(kernel.function for kernel in kernels)]:
        names = function.__globals__
        names.update(
            {name: replacements[id(item)] for name, item in names.items() if id(item) in replacements}
        )


def link(entries: dict[str, Any]) -> Any:
    """One LLVM module with these results of numba, each under the given name, and all that they call."""
    libraries = [entry.library for entry in entries.values()]
    for library in libraries:  # The list grows as it is read.
        libraries += [other for other in dict.fromkeys(library._linking_libraries) if other not in libraries]
    module = llvm.parse_assembly("")
    module.triple, module.data_layout = llvm.get_process_triple(), libraries[0]._final_module.data_layout
    for library in libraries:
        module.link_in(library._final_module, preserve=True)
    for symbol, entry in entries.items():
        module.get_function(entry.fndesc.mangled_name).name = symbol
    return module
