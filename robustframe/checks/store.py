"""The audit store: STORE/NAME/RUN_ID.parquet, one file for each run, which its footer describes.

There is no index and no lock. Each file appears whole or not at all, so runs cannot disturb each other.
"""

import datetime
import hashlib
import json
import os
import re
import secrets
import warnings
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import fs

from robustframe.checks.identity import Keys, key_columns
from robustframe.columns.source import Source
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import FOOTER_KEY, FORMAT_VERSION
from robustframe.files.storage import resolve

# The entries of a footer that `history` shows, and their types there.
_HISTORY = {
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
    "digest": "string",
    "path": "string",
}

# What could lead out of a folder, is refused by some file system, or makes readers skip the file.
_UNSAFE = re.compile(r"[^\w. -]|^[._ ]|[. ]$")

# File systems allow 255 bytes in a name.
_LONGEST_NAME = 200


def new_run_id(time: datetime.datetime) -> str:
    return f"{time:%Y%m%dT%H%M%SZ}-{secrets.token_hex(4)}"


def run_path(store: str, name: str, run_id: str) -> str:
    """Where a run goes, as a path or a URI like `store`."""
    relative = f"{_file_name(name)}/{_file_name(run_id)}.parquet"
    if "://" not in store:
        return f"{store.rstrip('/')}/{relative}"
    base, mark, query = store.partition("?")
    return f"{base.rstrip('/')}/{_escaped(relative, re.compile('[^!-$&-~]'))}{mark}{query}"


def _file_name(label: str) -> str:
    """Different labels get different names."""
    name = _escaped(label, _UNSAFE).encode()
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME // 2] + b"~" + hashlib.sha256(name).hexdigest()[:32].encode()
    return name.decode(errors="ignore")


def _escaped(text: str, unsafe: re.Pattern[str]) -> str:
    return unsafe.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


def history(store: str | os.PathLike[str]) -> pd.DataFrame:
    """One row for each run in the store, oldest first. Only the files' footers are read."""
    return pd.DataFrame(read_runs(store), columns=list(_HISTORY)).astype(_HISTORY)


def read_runs(store: str | os.PathLike[str], name: str | None = None) -> list[dict[str, Any]]:
    """The rows of `history` as JSON would hold them: of the whole store, or of the check of that name."""
    filesystem, folder = resolve(store)
    if name is not None:
        folder = f"{folder}/{_file_name(name)}"
    if filesystem.get_file_info(folder).type != fs.FileType.Directory:
        if name is None:
            raise RobustFrameError(f"There is no store at {folder}. A check makes one when given store.")
        return []
    with ThreadPoolExecutor() as pool:  # A remote store answers slowly.
        runs = pool.map(partial(_read_run, filesystem), _files(filesystem, folder, name is None))
        return sorted(filter(None, runs), key=lambda run: (run["time"], run["run_id"]))


def _files(filesystem: fs.FileSystem, folder: str, descend: bool) -> list[str]:
    """Hidden folders are not entered: they hold the drafts of other runs, and may vanish at any moment."""
    files = []
    for entry in filesystem.get_file_info(fs.FileSelector(folder)):
        if entry.is_file and entry.extension == "parquet":
            files.append(entry.path)
        elif descend and entry.type == fs.FileType.Directory and not entry.base_name.startswith("."):
            files += _files(filesystem, entry.path, descend=False)
    return files


def _read_run(filesystem: fs.FileSystem, path: str) -> dict[str, Any] | None:
    """None for a file that is not a run. A damaged one must not stop tonight's check."""
    import pyarrow.parquet as pq  # Slow to import, and many checks store nothing.

    try:
        metadata = pq.read_metadata(path, filesystem=filesystem).metadata or {}
        footer = json.loads(metadata.get(FOOTER_KEY, "{}"))
    except (OSError, ValueError) as error:
        warnings.warn(f"{path} is left out, since it cannot be read: {error}", stacklevel=1)
        return None
    if footer.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise RobustFrameError(
            f"{path} has format version {footer['format_version']}, and this robustframe reads up to "
            f"{FORMAT_VERSION}. Upgrade it."
        )
    return {field: footer.get(field) for field in _HISTORY} | {"path": path} if "run_id" in footer else None


def flagged_keys(store: str, run: dict[str, Any], key: Sequence[Hashable]) -> Keys | None:
    """The keys of a stored run's flagged rows; None if it lacks those columns, or is damaged."""
    import pyarrow.parquet as pq

    names = [str(name) for name in key]
    try:
        with pq.ParquetFile(run["path"], filesystem=resolve(store)[0]) as file:
            table: pa.Table = file.read(names)
    except (OSError, ValueError) as error:
        # To raise would store no run, so every later check would meet the same file.
        warnings.warn(f"Every flag counts as new, since {run['path']} cannot be read: {error}", stacklevel=1)
        return None
    return key_columns(Source.of(table), names, "key") if set(names) <= set(table.column_names) else None
