"""Object files: naming them after their source, finding or compiling them, and loading them.

A wheel brings one for each module of kernels and each class of processor. Where the source has changed
since, as in an editable install, no file has the right name, and the first call compiles one.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from robustframe.kernels.native import processors

SOURCES = Path(__file__).parents[1]
SHIPPED = SOURCES / "compiled"

# For tests: compile every access to an array with a check of its bounds.
CHECK_BOUNDS = bool(os.environ.get("ROBUSTFRAME_CHECK_BOUNDS"))

_IMPORT = re.compile(rb"^from robustframe\.kernels\.(\w+) import", re.MULTILINE)

_LOADING = threading.Lock()  # An engine owns its code, so a second one must never replace it.


class Unit(NamedTuple):
    """A module of kernels, which is compiled as a whole."""

    module: str
    digest: str  # of all the source that decides its machine code

    def file_name(self, processor: str) -> str:
        system = f"{sys.platform}-{platform.machine().lower()}"
        return f"{self.module}-{self.digest}-{system}-{processor}{'-checked' * CHECK_BOUNDS}.o"


@functools.cache
def unit_of(module: str) -> Unit:
    compiler = [*SOURCES.glob("compiler/*.py"), *SOURCES.glob("native/*.py")]
    paths = {*compiler, *(SOURCES / f"{name}.py" for name in _with_imports(module))}
    digests = sorted(hashlib.sha256(_source(path)).digest() for path in paths)
    return Unit(module, hashlib.sha256(b"".join(digests)).hexdigest()[:20])


@functools.cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def _with_imports(module: str) -> set[str]:
    """A module of kernels, and all of those that it imports at any remove."""
    names = {name.decode() for name in _IMPORT.findall(_source(SOURCES / f"{module}.py"))} - {"native"}
    return {module}.union(*map(_with_imports, names))


@functools.cache
def address_of(unit: Unit, symbol: str) -> int:
    with _LOADING:
        return int(_engine(unit).get_function_address(symbol))


@functools.cache
def _engine(unit: Unit) -> Any:
    import llvmlite.binding as llvm

    processor = processors.own_class()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), processors.target_machine(processor))
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code(unit, processor)))
    engine.finalize_object()
    return engine


def object_code(unit: Unit, processor: str) -> bytes:
    name = unit.file_name(processor)
    for folder in itertools.chain([SHIPPED], _caches()):
        with contextlib.suppress(OSError):
            return (folder / name).read_bytes()
    folder = _writable_folder()
    _compile(folder, processor)
    if not (folder / name).exists():
        raise RuntimeError("The source of robustframe has changed since it was imported. Start Python again.")
    return (folder / name).read_bytes()


def _caches() -> Iterator[Path]:
    """Where code that was compiled after the install is kept: with the user, or else for this process."""
    with contextlib.suppress(RuntimeError):  # The user has no home.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "robustframe"
    yield Path(_private_folder().name)


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="robustframe-")


def _writable_folder() -> Path:
    for folder in _caches():
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                break
    return folder


def _compile(folder: Path, processor: str) -> None:
    """Compile all that is missing. That takes a process of its own, because it changes numba."""
    print("robustframe: compiling the kernels whose source has changed.", file=sys.stderr)
    command = [sys.executable, str(SOURCES / "compiler"), str(folder), "--missing", "--processor", processor]
    compiler = subprocess.run(command, capture_output=True, text=True, check=False)
    if compiler.returncode:
        raise RuntimeError(f"The kernels of robustframe failed to compile:\n{compiler.stderr}")
