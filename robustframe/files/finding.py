"""The files that a path, a folder, a glob or a URI names."""

import glob
import re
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


def local_files(source: str) -> list[Path]:
    """The files of `source` that lie on this machine."""
    if is_uri(source) and not source.startswith("file:"):
        return []
    return list(map(Path, list_files(source)[1]))


def _matches(filesystem: fs.FileSystem, pattern: str) -> list[str]:
    if isinstance(filesystem, fs.LocalFileSystem):
        found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207 (the pattern may be absolute)
        return [path.as_posix() for path in found if path.is_file() and not _NOT_DATA.search(path.name)]
    from fsspec.implementations.arrow import ArrowFSWrapper  # type: ignore[import-untyped]

    given = len("".join(_FIXED_FOLDERS.findall(pattern)[:1]))
    entries = ArrowFSWrapper(filesystem, skip_instance_cache=True).glob(pattern, detail=True).items()
    return [path for path, entry in entries if entry["type"] == "file" and not _NOT_DATA.search(path[given:])]
