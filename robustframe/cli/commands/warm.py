"""robustframe warm"""

from typing import Any

from robustframe import api, datasets
from robustframe.cli.exits import Exit
from robustframe.cli.options import Quiet
from robustframe.cli.terminal import say, working
from robustframe.errors import RobustFrameError
from robustframe.kernels.estimators import fit_mm
from robustframe.model import fit
from robustframe.options import METHODS


def warm(quiet: Quiet = False) -> Exit:
    """Compile every kernel now, as when building a container image, so that no later run waits for it."""
    cache = fit_mm.stats.cache_path  # type: ignore[attr-defined]
    if cache is None:
        raise RobustFrameError(
            "No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that is writable."
        )
    with working("Compiling", quiet):
        _call_every_kernel()
    if not quiet:
        say(f"The compiled code is in {cache}")
    return Exit.OK


def _call_every_kernel() -> None:
    """A kernel has one signature, whatever the table. So a small table will do, if it takes every path."""
    votes = datasets.election(municipalities=20)
    variants: list[dict[str, Any]] = [{"method": method} for method in METHODS]
    for variant in [*variants, {"method": "fuzzy", "refit": False}]:
        api.audit(votes, "votes", "valid_votes", by="municipality", fallback=[], columns="all", **variant)
    fit(votes, "votes", "valid_votes", by="municipality").audit(votes)
