"""Writing to a terminal, a log or a pipe. Users' text is never markup or a control character."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from robustframe.text import printable

STATUS_STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red", "error": "bold red"}
# A log has no width, and a wrapped cell cannot be found with grep.
_UNBOUNDED = 10_000


def say(*lines: str, style: str = "") -> None:
    _print(Console(), lines, style)


def alert(*lines: str) -> None:
    _print(Console(stderr=True), lines, "red")


def _print(console: Console, lines: Iterable[str], style: str) -> None:
    for line in lines:
        console.print(Text(printable(line), style), soft_wrap=True)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value), flush=True)


def print_table(
    labels: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]], status: int | None = None
) -> None:
    """Columns of labels, then columns of numbers. The column at `status` holds verdicts, and is coloured."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in labels:
        table.add_column(Text(printable(heading)), overflow="fold")
    for heading in numbers:
        table.add_column(Text(printable(heading)), justify="right", overflow="fold")
    for row in rows:
        styles = [STATUS_STYLES.get(cell, "") if at == status else "" for at, cell in enumerate(row)]
        table.add_row(*map(Text, map(printable, row), styles))
    console = Console()
    (console if console.is_terminal else Console(width=_UNBOUNDED)).print(table)


@contextmanager
def working(activity: str, quiet: bool) -> Iterator[None]:
    """A spinner on a terminal, for the steps whose length is not known."""
    console = Console(stderr=True)
    with console.status(Text(printable(activity))) if console.is_terminal and not quiet else nullcontext():
        yield


class _Pipe(io.FileIO):
    """Drops all output after a failure, which Python would else meet again as it exits, with code 120."""

    failed = False

    def write(self, data: Any, /) -> int:
        try:
            return len(data) if self.failed else super().write(data)
        except OSError as error:
            self.failed = True
            if isinstance(error, BrokenPipeError):
                return len(data)
            raise


def outlast_readers() -> None:
    """Let the exit code survive a reader that leaves, as `head` does, or that lacks a character."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            continue
        if not stream.isatty():
            pipe = _Pipe(stream.fileno(), "w", closefd=False)
            stream = io.TextIOWrapper(io.BufferedWriter(pipe), stream.encoding, line_buffering=True)
            setattr(sys, name, stream)
        stream.reconfigure(errors="backslashreplace")
