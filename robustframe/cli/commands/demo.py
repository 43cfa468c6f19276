"""robustframe demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from robustframe import datasets
from robustframe.cli.commands.audit import audit
from robustframe.cli.exits import Exit
from robustframe.cli.options import Quiet
from robustframe.cli.terminal import alert, say
from robustframe.errors import MissingExtraError
from robustframe.files.storage import atomic_output
from robustframe.report.html import require_extra

_Y, _X, _BY = "votes", "valid_votes", "municipality"


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path(
        "robustframe-demo"
    ),
    quiet: Quiet = False,
) -> Exit:
    """Audit a generated election; write its flagged rows and a report."""
    votes = datasets.election()
    table, flagged, report = (str(out / name) for name in ("election.csv", "flagged.parquet", "report.html"))
    with atomic_output(table) as stream:
        stream.write(votes.drop(columns="planted").to_csv(index=False).encode())
    if not quiet:
        say(
            f"Generated an election in which {votes['planted'].sum()} counts were spoiled. Now running:",
            "  " + shlex.join(["robustframe", "audit", table, "--y", _Y, "--x", _X, "--by", _BY]),
            "",
        )
    try:
        require_extra()
    except MissingExtraError as error:
        code = audit(table, y=_Y, x=[_X], by=[_BY], out=flagged, quiet=quiet)
        alert(f"No report was written. {error}")
        return code
    return audit(table, y=_Y, x=[_X], by=[_BY], out=flagged, report=report, quiet=quiet)
