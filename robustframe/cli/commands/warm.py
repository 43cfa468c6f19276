"""robustframe warm"""

from robustframe.cli.exits import Exit
from robustframe.cli.options import Quiet
from robustframe.cli.terminal import say, working
from robustframe.kernels import jit
from robustframe.kernels.native import processors


def warm(quiet: Quiet = False) -> Exit:
    """Check that the compiled kernels load on this machine, as when building a container image."""
    with working("Loading", quiet):
        kernels = jit.all_kernels()
        for kernel in kernels:
            kernel.load()
    if not quiet:
        say(f"All {len(kernels)} kernels load, compiled for {processors.own_class()} processors.")
    return Exit.OK
