"""The runs of a store as a table, with what was accepted of each."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

from robustframe.files.storage import address
from robustframe.formats import store
from robustframe.formats.acceptance_file import Acceptance, read_acceptances

# The columns of `history` and their types. The last three are not entries of a run's footer.
_COLUMNS = {
    "name": "string",
    "run_id": "string",
    "time": "datetime64[us, UTC]",
    "status": "string",
    "rows": "int64",
    "checked": "int64",
    "flagged": "int64",
    "accepted": "int64",
    "new": "Int64",
    "load": "string",
    "backfill": "boolean",
    "digest": "string",
    "path": "string",
    "accepted_at": "datetime64[us, UTC]",
    "note": "string",
}


def history(store: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each run in the store, oldest first. Only the files' footers are read.

    `accepted_at` and `note` are null, unless the run's findings were accepted.
    """
    return pd.DataFrame(read_runs(store), columns=list(_COLUMNS)).astype(_COLUMNS)


def read_runs(folder: str | os.PathLike[str], name: str | None = None) -> list[dict[str, Any]]:
    """The rows of `history` as JSON would hold them: of the whole store, or of the check of that name."""
    files = store.list_files(folder, name)
    with ThreadPoolExecutor() as pool:  # A remote store answers slowly.
        runs = [run for run in pool.map(store.File.run, files) if run and name in (None, run.footer["name"])]
    latest = {(each.name, each.run_id): each for each in read_acceptances(files)}
    runs.sort(key=lambda run: (run.footer["time"], run.footer["run_id"]))
    return [_row(run, latest.get((run.footer["name"], run.footer["run_id"]))) for run in runs]


def _row(run: store.StoredRun, accepted: Acceptance | None) -> dict[str, Any]:
    row = {column: run.footer.get(column) for column in _COLUMNS} | {"path": address(run.file.location)}
    if accepted is None or not accepted.is_of(run.footer):
        return row
    return row | {"accepted_at": accepted.time.isoformat(timespec="microseconds"), "note": accepted.note}
