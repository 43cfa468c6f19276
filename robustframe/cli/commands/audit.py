"""robustframe audit"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Annotated, Any

import typer

from robustframe.checks import CheckResult
from robustframe.cli.exits import Exit
from robustframe.cli.jobs import Job, perform
from robustframe.cli.options import Json, MemoryLimit, Quiet, given, with_audit_options
from robustframe.cli.outputs import REPORT_SUFFIXES, ROW_SUFFIXES, check_destination, write_rows
from robustframe.cli.terminal import alert, print_json, print_table, say, working
from robustframe.engine.status import CHECKED_STATUSES, STATUS_MEANINGS
from robustframe.errors import RobustFrameError
from robustframe.files.reading import find_files
from robustframe.options import Options
from robustframe.redaction import without_secrets
from robustframe.report import html
from robustframe.report.html.listing import list_flags
from robustframe.text import counted, model, percent

# With the summary, these fit on one screen.
_SHOWN_ROWS = 10


@with_audit_options
def audit(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Parquet, CSV, xlsx or JSON Lines; or a quoted glob.")
    ],
    y: Annotated[str, typer.Option("--y", metavar="COLUMN", help="The column to check, or a formula.")],
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the flagged rows: .parquet, .csv or .xlsx.")
    ] = None,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Write every row to --out.")] = False,
    report: Annotated[str | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
    as_json: Json = False,
    quiet: Quiet = False,
    memory_limit: MemoryLimit = None,
    **keywords: Any,
) -> Exit:
    """Audit a file and show the rows to check.

    Exits with 0 once it was audited, and with 1 only if too little of it could be checked.
    """
    chosen = {"y": y, "name": PurePath(file).name or file, "scope": Options.scope, **given(keywords)}
    job = replace(Job.parse(file, chosen), keeps_unread=all_rows)
    columns = Options.parse(y, columns=chosen.get("columns", Options.columns)).columns
    _check_outputs(file, out, report, all_rows)
    if report is not None:
        job = job.with_columns(html.REPORT_COLUMNS)
    with perform(job, memory_limit, quiet) as (result, notes), working("Writing", quiet):
        if out is not None:
            write_rows(result, out, columns, all_rows)
        if report is not None:
            result.write_report(report, notes=notes, verdict=False)

    out, report = (place and without_secrets(place) for place in (out, report))
    if not (quiet or as_json):
        _show(result, notes, out is not None)
        _show_files(result, out, report, all_rows)
    too_little = "too_little_checked" in result.failures
    if too_little:
        alert(result.reasons[0])  # What could be checked is judged first.
    if as_json:
        print_json(_summary(result, notes) | {"out": out, "report": report})
    return Exit.FAILED if too_little else Exit.OK


def _check_outputs(file: str, out: str | None, report: str | None, all_rows: bool) -> None:
    inputs = find_files(file)
    if out is not None:
        check_destination("--out", out, ROW_SUFFIXES, inputs)
    elif all_rows:
        raise RobustFrameError("--all-rows needs --out, the file to write them to.")
    if report is not None:
        check_destination("--report", report, REPORT_SUFFIXES, inputs)
        html.require_extra()


def _summary(result: CheckResult[Any], notes: Sequence[str]) -> dict[str, Any]:
    summary = result.summary()
    return {name: summary[name] for name in ("rows", "checked", "flagged", "status_counts")} | {
        "notes": notes
    }


def _show(result: CheckResult[Any], notes: Sequence[str], is_written: bool) -> None:
    flagged, counts = result.findings
    say(f"{result.name}: {model(result.options)}", *notes)
    share = f" ({percent(len(flagged), result.checked)})" if len(flagged) else ""
    say(
        f"{result.checked:,} of {counted(result.rows, 'row')} checked, {len(flagged):,} flagged{share}.",
        style="bold",
    )
    say(*_unchecked(counts))
    if not len(flagged):
        return
    listing = list_flags(flagged, result.options, _SHOWN_ROWS)
    say("", "Rows to check, strongest evidence first:")
    print_table(
        listing.labels,
        [*listing.predictors, listing.response, "expected", "score", "p-value"],
        (
            [*each.labels, *each.predictors, each.found, each.expected, each.score, each.p_value]
            for each in listing.lines
        ),
    )
    if len(flagged) > _SHOWN_ROWS:
        say(f"... and {len(flagged) - _SHOWN_ROWS:,} more{'' if is_written else '; --out writes them all'}.")


def _unchecked(counts: Mapping[str, int]) -> list[str]:
    return [
        f"{counted(counts[status], 'row')} not checked ({status}). {meaning}"
        for status, meaning in STATUS_MEANINGS.items()
        if counts.get(status) and status not in CHECKED_STATUSES
    ]


def _show_files(result: CheckResult[Any], out: str | None, report: str | None, all_rows: bool) -> None:
    if out is not None:
        rows = (
            counted(result.rows, "row") if all_rows else counted(len(result.findings.flagged), "flagged row")
        )
        say(f"Wrote {rows} to {out}")
    if report is not None:
        say(f"Wrote the report to {report}")
