"""robustframe history"""

import datetime
from typing import Annotated, Any

import typer

from robustframe.checks.runs import read_runs
from robustframe.cli.exits import Exit
from robustframe.cli.options import Json
from robustframe.cli.terminal import print_json, print_table, say
from robustframe.files.storage import shown
from robustframe.text import label, number, printable, utc

_COUNTS = ("rows", "checked", "flagged")
# These have a column only where some run has any.
_RARE_COUNTS = ("accepted", "new")


def history(
    store: Annotated[str, typer.Argument(metavar="STORE", help="The folder that holds the runs.")],
    as_json: Json = False,
) -> Exit:
    """List the runs in a store, oldest first, and what was accepted."""
    runs = read_runs(store)
    if as_json:
        print_json({"runs": runs})
    elif not runs:
        say(f"There are no runs in {shown(store)}.")
    else:
        counts = [*_COUNTS, *(name for name in _RARE_COUNTS if any(run[name] for run in runs))]
        loads = ["load"] if any(run["load"] for run in runs) else []
        rows = (
            [run["name"], run["run_id"], utc(datetime.datetime.fromisoformat(run["time"])), run["status"]]
            + ([_load(run)] if loads else [])
            + [number(run[name]) for name in counts]
            for run in runs
        )
        print_table(["check", "run", "time", "status", *loads], counts, rows, status=3)
        say(*(_acceptance(run) for run in runs if run["accepted_at"]))
    return Exit.OK


def _load(run: dict[str, Any]) -> str:
    return (run["load"] or "") + (" (backfill)" if run["backfill"] else "")


def _acceptance(run: dict[str, Any]) -> str:
    when = utc(datetime.datetime.fromisoformat(run["accepted_at"]))
    text = f"Run {label(run['run_id'])} of {label(run['name'])} was accepted on {when}"
    return f"{text}: {printable(run['note'])}" if run["note"] else f"{text}."
