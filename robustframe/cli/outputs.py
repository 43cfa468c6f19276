"""The files that a command writes, none of which may take the place of one that it reads."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from robustframe.checks import CheckResult
from robustframe.checks.rules import Rules
from robustframe.cli.sources import Origin
from robustframe.cli.variables import expand
from robustframe.errors import RobustFrameError, require
from robustframe.files.finding import is_among
from robustframe.files.storage import atomic_output, is_uri, resolve
from robustframe.files.writing import SPREADSHEET_SUFFIXES, write_spreadsheet
from robustframe.formats.audit_file import write_audit_file
from robustframe.formats.footer import without_verdict
from robustframe.formats.store import run_path
from robustframe.report import html

ROW_SUFFIXES = (".parquet", *SPREADSHEET_SUFFIXES)
_REPORT_SUFFIXES = (".html", ".htm")


def check_destination(option: str, destination: str, inputs: Iterable[str], suffixes: Sequence[str]) -> None:
    """Refuse a file that would destroy an input, or whose format is not one of `suffixes`."""
    if is_among(destination, inputs):
        raise RobustFrameError(f"{option} {destination} would overwrite an input file. Choose another name.")
    if suffix(destination) not in suffixes:
        raise RobustFrameError(
            f"{option} {destination}: the name must end in {' or '.join(filter(None, suffixes))}."
        )
    if suffix(destination) == ".xlsx":
        require("xlsxwriter", "excel")


def check_report(destination: str, source: Origin) -> None:
    check_destination("--report", destination, source.inputs, _REPORT_SUFFIXES)
    html.require_extra()


def check_store(rules: Rules, source: Origin) -> None:
    """Refuse on the first night a source that would read the stored runs on the second."""
    if not source.is_files or rules.store is None or is_uri(rules.store):
        return
    run = Path(resolve(run_path(rules.store, rules.name, str(rules.run_id)))[1])
    files = Path(str(source.location)).expanduser().resolve()
    top, is_deep, _ = str(files / "**/*" if files.is_dir() else files).partition("**")
    if run.is_relative_to(top) and (files.is_dir() or run.match(files.name)) if is_deep else run.match(top):
        raise RobustFrameError(
            f"The source {source.location} would take in the runs of the store {rules.store}. Move the store."
        )


def withdraw(report: object, reason: str) -> None:
    """Put the reason in the place of a check's earlier report. `report` is as the config has it."""
    with suppress(RobustFrameError):  # The error to tell is the check's own.
        destination = expand("report", report)
        if isinstance(destination, str) and suffix(destination) in _REPORT_SUFFIXES:
            html.withdraw_report(destination, reason)


def write_text(text: str, destination: str) -> None:
    with atomic_output(destination) as stream:
        stream.write(text.encode())


def write_rows(
    result: CheckResult[Any], flagged: pa.Table | None, destination: str, columns: Sequence[str]
) -> None:
    """These flagged rows, or else all rows, with the result columns in `columns` alone."""
    table, is_parquet = result.audit.table, suffix(destination) == ".parquet"
    unwanted = {result.options.prefix + name for name in result.options.columns if name not in columns}
    names = [name for name in table.names if name not in unwanted]
    if flagged is not None and is_parquet:
        narrowed = result.evidence.file_rows._replace(flagged=flagged.select(names))
        write_audit_file(narrowed, destination, without_verdict(result.footer(), columns))
        return
    with table.in_order(names) if flagged is None else flagged.select(names).to_reader() as rows:
        (_write_parquet if is_parquet else write_spreadsheet)(rows, destination)


def _write_parquet(rows: pa.RecordBatchReader, destination: str) -> None:
    import pyarrow.parquet as pq

    with atomic_output(destination) as stream, pq.ParquetWriter(stream, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def suffix(destination: str) -> str:
    return PurePath(resolve(destination)[1] if is_uri(destination) else destination).suffix.lower()
