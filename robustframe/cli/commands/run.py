"""robustframe run"""

import contextlib
import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from robustframe.checks import CheckResult
from robustframe.checks.store import new_run_id
from robustframe.cli.config import parse_check, read_config, with_keys
from robustframe.cli.exits import Exit, announce
from robustframe.cli.jobs import perform
from robustframe.cli.options import Json, Quiet
from robustframe.cli.outputs import REPORT_SUFFIXES, check_destination, check_store
from robustframe.cli.terminal import STATUS_STYLES, alert, print_json, print_table, say, working
from robustframe.files.reading import find_files
from robustframe.redaction import without_secrets
from robustframe.report.html import REPORT_COLUMNS, withdraw_report
from robustframe.text import number

_BY_GRAVITY = ("pass", "warn", "fail", "error")
_COUNTS = ("rows", "checked", "flagged")


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file of checks.")],
    run_id: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Names this run in the store. A retry with the same id replaces it."),
    ] = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> Exit:
    """Run the checks of a config file, for a scheduler.

    Exits with 0 if all pass or warn, 1 if one failed, 2 for a wrong config or input, 3 for other errors.
    """
    checks, memory_limit = read_config(config)
    if run_id is None:
        run_id = new_run_id(datetime.datetime.now(datetime.UTC))
    codes, summaries = [], []
    # All paths are relative to the config, those inside a query too.
    with contextlib.chdir(config.parent):
        for name, table in checks.items():
            code, summary = _run_check(name, table, run_id, memory_limit, quiet, quiet or as_json)
            codes.append(code)
            summaries.append(summary)
    if as_json:
        status = max((summary["status"] for summary in summaries), key=_BY_GRAVITY.index)
        print_json({"status": status, "run_id": run_id, "checks": summaries})
    elif not quiet and len(summaries) > 1:
        rows = (
            [each["name"], each["status"], *(number(each.get(count)) for count in _COUNTS)]
            for each in summaries
        )
        print_table(["check", "status"], _COUNTS, rows, status=1)
    return max(codes)


def _run_check(
    name: str, table: Mapping[str, Any], run_id: str, memory_limit: str | None, quiet: bool, terse: bool
) -> tuple[Exit, dict[str, Any]]:
    """A verdict that was reached is told and stored even if its report then cannot be written."""
    summary: dict[str, Any] = {"name": name}
    report = table.get("report")
    try:
        job = parse_check(table, run_id)
        check_store(job)
        if report is not None:
            check_destination(
                "report", report, REPORT_SUFFIXES, [] if job.is_query else find_files(job.source)
            )
            job = job.with_columns(REPORT_COLUMNS)
        with perform(job, memory_limit, quiet) as (result, remarks):
            notes = list(map(with_keys, remarks))
            summary = result.summary() | {"notes": [*notes, *result.notes]}
            _tell(result, notes, terse)
            if report is not None:
                with working("Writing the report", quiet):
                    result.write_report(report, notes=notes)
                place = report if "://" in report else str(Path(report).expanduser().resolve())
                summary["report"] = without_secrets(place)
                if not terse:
                    say(f"Wrote the report to {summary['report']}")
    except Exception as error:
        code, message = announce(error, f"Check {name!r}", with_keys)
        if isinstance(report, str) and report.lower().endswith(REPORT_SUFFIXES):
            withdraw_report(report, f"Check {name!r}, run {run_id}: {message}")
        return code, summary | {"status": "error", "error": message}
    return Exit.OK if result.passed else Exit.FAILED, summary


def _tell(result: CheckResult[Any], notes: list[str], terse: bool) -> None:
    headline, *details = str(result).split("\n")
    if not terse:
        say(headline, style=STATUS_STYLES[result.status])
        say(*(f"  {line}" for line in [*notes, *details]))
    elif result.status != "pass":
        alert(headline, *(f"  {line}" for line in [*notes, *details]))
