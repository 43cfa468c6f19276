"""Where files live, and writing them whole or not at all."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from robustframe.arguments import refuse
from robustframe.errors import RobustFrameError

# A scheme has two letters or more, so that a Windows drive is not taken for one.
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*:\S*@")


def resolve(location: str | os.PathLike[str]) -> tuple[fs.FileSystem, str]:
    """The file system of a local path or a URI, and the absolute path within it."""
    if not isinstance(location, str | os.PathLike):
        raise refuse("path", location, "a path or a URI")
    text = os.fspath(location)
    if not _URI.match(text):
        return fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix()
    with explained(f"Cannot open {text}"):
        filesystem, path = fs.FileSystem.from_uri(text)
    return resolve(path) if isinstance(filesystem, fs.LocalFileSystem) else (filesystem, path)


@contextmanager
def atomic_output(destination: str | os.PathLike[str]) -> Iterator[pa.NativeFile]:
    """A stream whose bytes take the place of `destination` once the block ends without an error.

    The draft is written inside a hidden folder beside the destination. A hidden file would not do:
    the `*` of polars and DuckDB matches it.
    """
    filesystem, path = resolve(destination)
    failure = f"Cannot write {shown(destination)}"
    local = isinstance(filesystem, fs.LocalFileSystem)
    scratch = f"{path.rpartition('/')[0]}/.robustframe-{uuid.uuid4().hex}"
    draft = f"{scratch}/.partial"
    with ExitStack() as cleanup:
        with explained(failure):
            kind = filesystem.get_file_info(path).type
            if kind not in (fs.FileType.File, fs.FileType.NotFound) or os.fspath(destination).endswith("/"):
                raise RobustFrameError(f"{failure}: it is a folder or a device. Give the name of a file.")
            filesystem.create_dir(scratch)
            cleanup.callback(_discard, filesystem, scratch)
            stream = cleanup.enter_context(filesystem.open_output_stream(draft, compression=None))
            if local and kind == fs.FileType.File:
                shutil.copymode(path, draft)  # a private file stays private
        yield stream
        with explained(failure):
            stream.close()
            if local:
                _sync(draft)
            filesystem.move(draft, path)


def shown(location: str | os.PathLike[str]) -> str:
    """A location for a message: without the password that a URI may hold."""
    return _CREDENTIALS.sub("", os.fspath(location))


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn a file system's complaint into ours, without the password that a URI may hold."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise RobustFrameError(shown(f"{failure}: {error}")) from None


def _sync(path: str) -> None:
    """Put the bytes on disk, or a power cut after the move could leave an empty file."""
    with Path(path).open("rb+") as file:
        os.fsync(file.fileno())


def _discard(filesystem: fs.FileSystem, folder: str) -> None:
    # Readers pass over the folder, so a failure here must not hide how the write went.
    with suppress(OSError):
        filesystem.delete_dir(folder)
