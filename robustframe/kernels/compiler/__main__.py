"""Run the compiler without importing the rest of robustframe, whose dependencies a build does not have."""

import gc
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    gc.disable()  # Nearly all that numba allocates stays in use, so looking for garbage only costs time.
    sys.tracebacklimit = 0  # numba's message names the line in the kernel, under hundreds of its own frames.
    # The code must not depend on the settings that the user keeps for their own numba.
    for variable in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[variable]
    package = sys.modules["robustframe"] = ModuleType("robustframe")
    package.__path__ = [str(Path(__file__).resolve().parents[2])]

    import numba  # noqa: F401 (first, so that it keeps its cached bytecode)

    # Cached bytecode can outlive an edit, and would then be compiled under the digest of the new source.
    with tempfile.TemporaryDirectory() as sys.pycache_prefix:
        from robustframe.kernels import jit
        from robustframe.kernels.compiler.build import main

        jit.all_kernels()
    sys.pycache_prefix = None
    main()
