"""The files that a command writes, none of which may take the place of one that it reads."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa
from pyarrow import fs

from robustframe.checks import CheckResult
from robustframe.checks.store import run_path
from robustframe.cli.jobs import Job
from robustframe.errors import RobustFrameError, require
from robustframe.files.parquet import write_findings
from robustframe.files.storage import atomic_output, resolve
from robustframe.files.writing import SPREADSHEET_SUFFIXES, write_spreadsheet
from robustframe.hosts.duckdb import batches

ROW_SUFFIXES = (".parquet", *SPREADSHEET_SUFFIXES)
REPORT_SUFFIXES = (".html", ".htm")


def check_destination(option: str, destination: str, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    """Refuse before the work what would fail after it, or would destroy an input."""
    filesystem, path = resolve(destination)
    exists = isinstance(filesystem, fs.LocalFileSystem) and os.access(path, os.F_OK)
    if exists and any(each.exists() and each.samefile(path) for each in inputs):
        raise RobustFrameError(f"{option} {destination} would overwrite an input file. Choose another name.")
    if _suffix(destination) not in suffixes:
        raise RobustFrameError(f"{option} {destination}: the name must end in {' or '.join(suffixes)}.")
    if _suffix(destination) == ".xlsx":
        require("xlsxwriter", "excel")


def check_store(job: Job) -> None:
    """Refuse on the first night a source that would read the stored runs on the second."""
    if job.is_query or job.rules.store is None or "://" in job.rules.store:
        return
    run = Path(run_path(job.rules.store, job.rules.name, str(job.rules.run_id))).expanduser().resolve()
    source = Path(job.source).expanduser().resolve()
    top, is_deep, _ = str(source / "**/*" if source.is_dir() else source).partition("**")
    if run.is_relative_to(top) and (source.is_dir() or run.match(source.name)) if is_deep else run.match(top):
        raise RobustFrameError(
            f"The source {job.source} would take in the runs of the store {job.rules.store}. Move the store."
        )


def write_rows(result: CheckResult[Any], destination: str, columns: Sequence[str], all_rows: bool) -> None:
    """The flagged rows or all of them, with the result columns in `columns` alone."""
    unwanted = [result.options.prefix + name for name in result.options.columns if name not in columns]
    flagged = result.findings.flagged.drop_columns(unwanted)
    is_parquet = _suffix(destination) == ".parquet"
    if is_parquet and not all_rows:
        write_findings(result.findings._replace(flagged=flagged), destination, _footer(result, columns))
        return
    rows = result.audited if all_rows else flagged
    with rows.to_reader() if isinstance(rows, pa.Table) else batches(rows) as reader:
        schema = pa.schema(field for field in reader.schema if field.name not in unwanted)
        kept = pa.RecordBatchReader.from_batches(schema, (batch.select(schema.names) for batch in reader))
        (_write_parquet if is_parquet else write_spreadsheet)(kept, destination)


def _footer(result: CheckResult[Any], columns: Sequence[str]) -> dict[str, Any]:
    """How the rows were found. Without a verdict and a run id, no store takes the file for a run."""
    footer = result.footer()
    options = footer["options"] | {"columns": list(columns)}
    return {name: footer[name] for name in ("prefix", "time", "learned")} | {"options": options}


def _write_parquet(rows: pa.RecordBatchReader, destination: str) -> None:
    import pyarrow.parquet as pq

    with atomic_output(destination) as stream, pq.ParquetWriter(stream, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)


def _suffix(destination: str) -> str:
    return PurePath(resolve(destination)[1] if "://" in destination else destination).suffix.lower()
