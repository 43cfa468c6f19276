"""robustframe scan"""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from robustframe import scanning
from robustframe.cli.exits import Exit
from robustframe.cli.options import Json, MemoryLimit, Quiet, Sql, Table, given, with_reading_options
from robustframe.cli.outputs import ROW_SUFFIXES, check_destination, check_report
from robustframe.cli.scan_config import ScanConfig
from robustframe.cli.sources import Origin, read_source
from robustframe.cli.summaries import SHOWN_ROWS, json_rows
from robustframe.cli.terminal import alert, print_json, say, working
from robustframe.files.header import locate
from robustframe.files.request import Columns, ReadOptions
from robustframe.files.storage import shown
from robustframe.scanning.findings import ScanFindings
from robustframe.text import counted, named


def _columns(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"{meaning} Repeat it for more.")


@with_reading_options
def scan(
    location: Annotated[
        str | None,
        typer.Argument(metavar="SOURCE", help="A file, a quoted glob or a URI; or a database, with --table."),
    ] = None,
    *,
    y: Annotated[list[str] | None, _columns("Judge only this column. The others still predict it.")] = None,
    by: Annotated[list[str] | None, _columns("Group the rows by this, in place of a search.")] = None,
    key: Annotated[list[str] | None, _columns("A column that names a row.")] = None,
    exclude: Annotated[list[str] | None, _columns("A column to leave out altogether.")] = None,
    table: Table = None,
    sql: Sql = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the flagged cells: .parquet, .csv or .xlsx.")
    ] = None,
    report: Annotated[str | None, typer.Option(metavar="FILE", help="Write an HTML report.")] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the models as checks for `run`: .toml.")
    ] = None,
    as_json: Json = False,
    quiet: Quiet = False,
    memory_limit: MemoryLimit = None,
    **keywords: Any,
) -> Exit:
    """Find the suspect cells of a table, with no model given.

    Exits with 0 once it was scanned, and with 1 only if no column could be judged.
    """
    source, reading = Origin(location, table, sql), ReadOptions(**keywords)
    if out is not None:
        check_destination("--out", out, source.inputs, ROW_SUFFIXES)
    if report is not None:
        check_report(report, source)
    nightly = None if config is None else ScanConfig(config, source, reading, memory_limit)

    columns = Columns(y or (), by=by or (), key=key or (), infer=True)
    rows = read_source(source, lambda read: read(columns, reading), memory_limit, quiet=quiet)
    present = list(map(str, rows.table.names))
    roles = given({"y": y, "by": by, "key": key, "exclude": exclude})
    spelt = {role: [present[locate(name, present)] for name in names] for role, names in roles.items()}
    with working("Scanning", quiet):
        result = scanning.scan(rows.table, **spelt)
    findings, notes = result.findings, rows.notes

    with working("Writing", quiet):
        if out is not None:
            result.write_flagged(out)
        if report is not None:
            result.write_report(report, name=source.name, notes=notes)
        if not findings.judged:
            config = None  # A config without checks could never run.
        elif nightly is not None:
            notes = [*notes, *nightly.write(findings, rows.table)]

    files = {"out": out, "report": report, "config": config}
    files = {option: place and shown(place) for option, place in files.items()}
    if as_json:
        print_json(_summary(findings) | {"notes": notes} | files)
    elif not quiet:
        _show_summary(findings, source.name, notes)
        _show_cells(findings, out is not None)
        _show_files(findings, **files)
    if not findings.judged and (quiet or as_json):
        alert(findings.headline, *findings.caveats)
    return Exit.OK if findings.judged else Exit.FAILED


def _summary(findings: ScanFindings) -> dict[str, Any]:
    worst = findings.cells[:SHOWN_ROWS]
    return {
        "rows": findings.rows,
        "judged": sum(each.judged for each in findings.judged),
        "flagged": len(findings.cells),
        "worst": json_rows(dict(zip(worst.column_names, worst.columns, strict=True))),
        "models": findings.models.to_pylist(),
    }


def _show_summary(findings: ScanFindings, name: str, notes: Sequence[str]) -> None:
    say(f"{name}: {counted(findings.rows, 'row')}", *notes)
    say(findings.headline, style="bold")
    say(*findings.caveats)


def _show_cells(findings: ScanFindings, is_written: bool) -> None:
    cells, naming = findings.strongest(SHOWN_ROWS), findings.naming
    if cells:
        say("", "Cells to check, strongest evidence first (rows count from 0):")
    for cell in cells:
        row = findings.whole_row(cell.row)
        names = [name for name in naming if row[name] is not None]
        say(f"{cell.words} ({named(names, map(row.get, names))})" if names else cell.words)
    if omitted := len(findings.cells) - len(cells):
        say(f"... and {omitted:,} more{'' if is_written else '; --out writes them all'}.")


def _show_files(findings: ScanFindings, out: str | None, report: str | None, config: str | None) -> None:
    if out is not None:
        say(f"Wrote {counted(len(findings.cells), 'flagged cell')} to {out}")
    if report is not None:
        say(f"Wrote the report to {report}")
    if config is not None:
        say(f"Wrote {counted(len(findings.judged), 'check')} to {config}, for `robustframe run`")
