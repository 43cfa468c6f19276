"""From the modules of kernels to their object files."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import llvmlite.binding as llvm

from robustframe.kernels import jit
from robustframe.kernels.compiler import entries, frontend
from robustframe.kernels.native import objects, processors

# What compiled code may call outside itself: these are in every C library.
_C_MATHS = {
    *("ceil", "floor", "fmod", "rint", "round", "trunc", "sqrt", "pow", "exp", "expm1"),
    *("log", "log10", "log1p", "log2", "erf", "erfc", "sin", "cos", "tanh", "atan"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Compile the kernels of robustframe.")
    parser.add_argument("folder", type=Path, help="where to write the object files")
    parser.add_argument("--processor", help="one class of processor, or 'own'; by default, all classes")
    parser.add_argument("--missing", action="store_true", help="skip files that are here or in the package")
    arguments = parser.parse_args()
    chosen = processors.own_class() if arguments.processor == "own" else arguments.processor
    build(arguments.folder, [chosen] if chosen else list(processors.classes()), arguments.missing)


def build(folder: Path, classes: list[str], only_missing: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    existing = {path.name for place in (folder, objects.SHIPPED) for path in place.glob("*.o")}
    kernels = jit.all_kernels()
    frontend.replace_routines(kernels)
    with _back_ends(len(classes)) as back_ends:
        jobs = []
        for unit in sorted({kernel.unit for kernel in kernels}):
            wanted = [name for name in classes if not (only_missing and unit.file_name(name) in existing)]
            code = _bitcode([kernel for kernel in kernels if kernel.unit == unit]) if wanted else b""
            jobs += [
                back_ends.submit(_assemble, code, name, folder / unit.file_name(name)) for name in wanted
            ]
        for job in jobs:
            job.result()


def _back_ends(count: int) -> Executor:
    """LLVM works on one module at a time in a process. Only a forked one inherits what is imported here."""
    if count > 1 and sys.platform == "linux":
        return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))
    return ThreadPoolExecutor(1)


def _bitcode(kernels: list[jit.Kernel]) -> bytes:
    """One LLVM module with these kernels and all that they call. Only their entries are visible."""
    module = frontend.link({kernel.symbol: entries.entry_of(kernel) for kernel in kernels})
    symbols = {kernel.symbol for kernel in kernels}
    for item in [*module.functions, *module.global_variables]:
        if not item.is_declaration and item.name not in symbols and not item.name.startswith("llvm."):
            item.linkage = "internal"
    return bytes(module.as_bitcode())


def _assemble(bitcode: bytes, processor: str, path: Path) -> None:
    module = llvm.parse_bitcode(bitcode, llvm.create_context())
    machine, tuning = processors.target_machine(processor), llvm.create_pipeline_tuning_options(2)
    # Lanes are vectors already, and the loops that gain by unrolling are unrolled in the source.
    tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    called = {function.name for function in module.functions if function.is_declaration}
    if foreign := {name for name in called - _C_MATHS if not name.startswith("llvm.")}:
        raise RuntimeError(f"A kernel calls {sorted(foreign)}, which is not there when numba is not loaded.")
    _write(path, machine.emit_object(module))


def _write(path: Path, code: bytes) -> None:
    """In one step, because other processes may be writing or reading the same file."""
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    draft.write_bytes(code)
    draft.replace(path)
