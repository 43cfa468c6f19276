"""Run the compiler without importing the rest of robustframe, whose dependencies a build does not have."""

import gc
import os
import sys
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

    from robustframe.kernels.compiler.build import main

    main()
