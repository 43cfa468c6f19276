"""The classes of processor for which kernels are compiled."""

import platform
from typing import Any

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}

# LLVM's name for each class, the fastest first, and the features that it needs. The last needs none.
_X86_CLASSES: dict[str, set[str]] = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64": set()}
_OTHER_CLASSES: dict[str, set[str]] = {"generic": set()}


def classes() -> dict[str, set[str]]:
    """Those of this machine's architecture."""
    return _X86_CLASSES if platform.machine().lower() in ("x86_64", "amd64") else _OTHER_CLASSES


def own_class() -> str:
    """The fastest class whose code this machine can run."""
    import llvmlite.binding as llvm

    try:
        features = {name for name, present in llvm.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM does not know the processor.
        features = set()
    return next(name for name, needed in classes().items() if needed <= features)


def target_machine(processor: str) -> Any:
    """LLVM's code generator for a class, set up as numba does for code that is loaded into memory."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    # Eight lanes fill an AVX-512 register, which LLVM would otherwise split in two.
    features = "-prefer-256-bit" if processor == "x86-64-v4" else ""
    relocation = "static" if processor in _X86_CLASSES else "pic"
    return target.create_target_machine(processor, features, 3, relocation, "jitdefault", jit=True)
