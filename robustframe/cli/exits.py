"""Exit codes, and how an exception becomes one, so that a crash never looks like bad data."""

import enum
import functools
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple, NoReturn, ParamSpec

import typer

from robustframe.cli.terminal import alert, print_json
from robustframe.errors import RobustFrameError
from robustframe.redaction import redact

Parameters = ParamSpec("Parameters")


class Exit(enum.IntEnum):
    """Of several outcomes, the greatest is the command's."""

    OK = 0
    FAILED = 1
    WRONG_INPUT = 2
    CRASHED = 3
    # As a shell reports these signals.
    INTERRUPTED = 130
    TERMINATED = 143


class Trouble(NamedTuple):
    code: Exit
    message: str


def announce(error: Exception, subject: str = "robustframe", reword: Callable[[str], str] = str) -> Trouble:
    """Tell the user of an error, and classify it."""
    cause: BaseException | None = error
    while isinstance(cause, Exception):
        cause = cause.__cause__ or cause.__context__
    if cause is not None:  # DuckDB wraps a Ctrl-C in an error of its own.
        raise cause
    if isinstance(error, RobustFrameError):
        trouble = Trouble(Exit.WRONG_INPUT, reword(redact(error)))
    else:
        alert(*redact("".join(traceback.format_exception(error))).splitlines())
        trouble = Trouble(Exit.CRASHED, f"stopped by an unexpected {type(error).__name__}: {redact(error)}")
    alert(f"{subject}: {trouble.message}")
    return trouble


def command(function: Callable[Parameters, Exit]) -> Callable[Parameters, NoReturn]:
    """Exit with the code that `function` returns. Under --json, an error too ends in one line of JSON."""

    @functools.wraps(function)
    def guarded(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> NoReturn:
        try:
            code = function(*arguments, **keywords)
            if sys.stdout is not None:
                sys.stdout.flush()
        except Exception as error:
            code, message = announce(error)
            if keywords.get("as_json"):
                print_json({"status": "error", "error": message})
        raise typer.Exit(code)

    return guarded
