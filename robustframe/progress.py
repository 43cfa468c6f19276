"""A progress bar that appears only once work has proved long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from robustframe.engine.threads import Progress

_PATIENCE_SECONDS = 1.5


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Progress | None]:
    """`wanted=None` shows it on a terminal or in a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        yield None
        return

    due = time.monotonic() + (0.0 if wanted else _PATIENCE_SECONDS)
    with ExitStack() as stack:
        shown: list[Progress] = []

        def report(share: float) -> None:
            if not shown and time.monotonic() >= due:
                shown.append(_open_bar(stack))
            for bar in shown:
                bar(share)

        yield report
        if wanted or shown:
            report(1.0)


def _open_bar(stack: ExitStack) -> Progress:
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    bar = rich.progress.Progress(console=console, transient=console.is_terminal, redirect_stdout=False)
    task = stack.enter_context(bar).add_task("robustframe: fitting", total=1.0)
    return lambda share: bar.update(task, completed=share)
