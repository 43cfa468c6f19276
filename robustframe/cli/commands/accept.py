"""robustframe accept"""

import contextlib
from typing import Annotated

import typer

from robustframe.checks.acceptance import accept_stored
from robustframe.cli.config import read_config
from robustframe.cli.exits import Exit
from robustframe.cli.options import ConfigFile
from robustframe.cli.terminal import say
from robustframe.cli.variables import expand
from robustframe.errors import RobustFrameError


def accept(
    config: ConfigFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name of a check in that file.")],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why its findings are right.")] = None,
    run_id: Annotated[
        str | None, typer.Option(metavar="ID", help="The run to accept, if not the latest.")
    ] = None,
) -> Exit:
    """Record that the findings of a check's latest run were looked into.

    Later runs no longer count those rows with those values, nor those events and changes.
    A backfill does not take the place of a regular run that has not passed.
    """
    checks = read_config(config)
    checks.select([name])
    # The source is not opened, so its variables need not be set.
    store = expand("store", checks.checks[name].get("store"))
    if not isinstance(store, str) or not store:
        raise RobustFrameError(f"An acceptance is kept in the store, and {config} gives {name!r} none.")
    with contextlib.chdir(config.parent):
        say(*str(accept_stored(store, name, note, run_id)).split("\n"))
    return Exit.OK
