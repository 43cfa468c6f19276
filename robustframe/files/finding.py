"""The files that a path, a folder, a glob or a URI names."""

import glob
import operator
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pyarrow import fs

from robustframe.errors import RobustFrameError
from robustframe.files.storage import is_uri, resolve, shown

# Hidden files and folders, and the lock file that Excel keeps beside an open workbook.
_NOT_DATA = re.compile(r"(^|/)(\.|~\$)")
_FIXED_FOLDERS = re.compile(r"[^*?[]*/")


def list_files(source: str) -> tuple[fs.FileSystem, list[str]]:
    """The file system, and the paths in the order of their names. A folder means its Parquet files."""
    # A relative path stays so for the messages, unless pyarrow could take it for a URI.
    as_given = fs.LocalFileSystem(), Path(source).expanduser().as_posix()
    filesystem, path = resolve(source) if ":" in source else as_given
    kind = filesystem.get_file_info(path).type
    if kind == fs.FileType.File:
        return filesystem, [path]
    is_folder = kind == fs.FileType.Directory
    pattern = f"{glob.escape(path.rstrip('/'))}/**/*.parquet" if is_folder else path
    if paths := sorted(_matches(filesystem, pattern)):
        return filesystem, paths
    raise RobustFrameError(f"No file matches {shown(source)}{'/**/*.parquet' if is_folder else ''}.")


def is_among(destination: str, sources: Iterable[str]) -> bool:
    """Whether a file is one of those that these paths, folders, globs or URIs name."""
    filesystem, path = resolve(destination)
    is_local = isinstance(filesystem, fs.LocalFileSystem)
    if is_local and not os.access(path, os.F_OK):
        return False
    for source in sources:
        if _is_remote(source) == is_local:
            continue
        with suppress(RobustFrameError, OSError, ValueError):  # The reader will say what is wrong with it.
            theirs, paths = list_files(source)
            same = partial(os.path.samefile if is_local else operator.eq, path)
            if theirs.type_name == filesystem.type_name and any(map(same, paths)):
                return True
    return False


def _is_remote(source: str) -> bool:
    return is_uri(source) and not source.startswith("file:")


def _matches(filesystem: fs.FileSystem, pattern: str) -> list[str]:
    if isinstance(filesystem, fs.LocalFileSystem):
        found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
        return [path.as_posix() for path in found if path.is_file() and not _NOT_DATA.search(path.name)]
    from fsspec.implementations.arrow import ArrowFSWrapper  # type: ignore[import-untyped]

    given = len("".join(_FIXED_FOLDERS.findall(pattern)[:1]))
    entries = ArrowFSWrapper(filesystem, skip_instance_cache=True).glob(pattern, detail=True).items()
    return [path for path, entry in entries if entry["type"] == "file" and not _NOT_DATA.search(path[given:])]
