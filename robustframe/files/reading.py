"""From a path, a glob or a URI to one relation, in which each named column has the type its role needs."""

import csv
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from pyarrow import fs

from robustframe.errors import RobustFrameError
from robustframe.files.finding import list_files
from robustframe.files.header import locate
from robustframe.files.request import Columns, Loaded, ReadOptions
from robustframe.files.roles import read_saved, read_typed
from robustframe.files.sheet import Sheet, note_empty, stack, tidy
from robustframe.files.storage import Location, cause_of, shown
from robustframe.files.streaming import read_parquet
from robustframe.files.text import read_delimited, read_json, to_utf8
from robustframe.files.workbook import read_workbook
from robustframe.files.writing import FORMULA_START

_PARQUET, _GZIP, _ZIP, _OLD_WORKBOOK = b"PAR1", b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNREADABLE = (OSError, pa.ArrowException, duckdb.IOException, duckdb.InvalidInputException)
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# A workbook of Excel or of OpenDocument is a zip archive with one of these members.
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}


def read_files(
    con: DuckDBPyConnection, source: Location, columns: Columns, options: ReadOptions | None = None
) -> Loaded:
    """Read a file, a glob or a folder of Parquet files, from this machine or from a URI.

    Parquet stays on disk until the relation is run. Keep `con` open for as long as the relation is used.
    It takes the time zone of the `time` or `batch` column.
    """
    with _reading(source):
        filesystem, paths = list_files(os.fspath(source))
        read = read_parquet if _are_parquet(filesystem, paths) else _read_sheets
        return read(con, filesystem, paths, columns, options or ReadOptions())


def read_query(con: DuckDBPyConnection, query: str, columns: Columns, options: ReadOptions) -> Loaded:
    """The rows of a query. Statements before it, such as ATTACH, are run first."""
    relation = con.sql(query)
    if relation is None:
        raise RobustFrameError("sql must end in a query, such as SELECT ... FROM ...")
    return read_typed(con, relation, columns, options, twins=False)  # A query may be slow to run twice.


def read_keys(source: Location, names: Sequence[str]) -> pa.Table:
    """These columns of a list of keys. Parquet keeps its types, and cells of text stay exactly as typed."""
    import pyarrow.parquet as pq

    with _reading(source):
        filesystem, paths = list_files(os.fspath(source))
        if _are_parquet(filesystem, paths):
            table = pq.read_table(paths, filesystem=filesystem, partitioning=None)
        else:
            table = stack([_read_cells(filesystem, path, names, ReadOptions()).table for path in paths])
            table = pa.table(list(map(_without_apostrophe, table.columns)), table.column_names)
    return pa.table({name: table[locate(name, table.column_names)] for name in names})


def _without_apostrophe(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Our CSV files have '-A9 for -A9, so that no spreadsheet runs it."""
    if cells.type != pa.string():
        return cells
    return pc.replace_substring_regex(cells, f"^'{FORMULA_START}", r"\1")


@contextmanager
def _reading(source: Location) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise RobustFrameError(f"Cannot read {shown(source)}: {cause_of(error)}") from None


def _are_parquet(filesystem: fs.FileSystem, paths: Sequence[str]) -> bool:
    others = [path for path in paths if not _is_parquet(filesystem, path)]
    if 0 < len(others) < len(paths):
        raise RobustFrameError(f"{others[0]} stands among Parquet files. Narrow the pattern.")
    return not others


def _is_parquet(filesystem: fs.FileSystem, path: str) -> bool:
    if path.lower().endswith(".parquet"):
        return True
    with filesystem.open_input_file(path) as file:
        return bool(file.read(len(_PARQUET)) == _PARQUET)


def _read_sheets(
    con: DuckDBPyConnection,
    filesystem: fs.FileSystem,
    paths: Sequence[str],
    columns: Columns,
    options: ReadOptions,
) -> Loaded:
    sheets = {path: _read_sheet(filesystem, path, columns.names, options) for path in paths}
    whole = Sheet(
        stack([sheet.table for sheet in sheets.values()]),
        point_is_usual=all(sheet.point_is_usual for sheet in sheets.values()),
        texts=[name for sheet in sheets.values() for name in sheet.texts],
    )
    loaded = read_saved(con, whole, columns, options)
    notes = [
        f"{PurePosixPath(path).name}: {note}" if len(paths) > 1 else note
        for path, sheet in sheets.items()
        for note in sheet.notes
    ]
    notes += note_empty([path for path, sheet in sheets.items() if not len(sheet.table)])
    places = list(_places(loaded.unread, sheets)) if len(paths) > 1 else []
    return replace(loaded, notes=notes + loaded.notes + places)


def _places(unread: dict[str, str], sheets: dict[str, Sheet]) -> Iterator[str]:
    """For each column's first cell that could not be read, the file that holds it."""
    for name, cell in unread.items():
        for path, sheet in sheets.items():
            column = sheet.table[name] if name in sheet.table.column_names else pa.nulls(0)
            if column.type == pa.string() and pc.index(column, cell).as_py() >= 0:
                yield f"The cell {cell!r} is in {path}."
                break


def _read_sheet(filesystem: fs.FileSystem, path: str, wanted: Sequence[str], options: ReadOptions) -> Sheet:
    sheet = _read_cells(filesystem, path, wanted, options)
    with _naming(path):
        return tidy(sheet, wanted)


def _read_cells(filesystem: fs.FileSystem, path: str, wanted: Sequence[str], options: ReadOptions) -> Sheet:
    with _naming(path), filesystem.open_input_file(path) as file:
        name, data = _unpacked(path.lower(), file.read())
        if data.startswith((_ZIP, _OLD_WORKBOOK)):
            return read_workbook(data, wanted, options)
        data, encoding = to_utf8(data, options.encoding)
    with _naming(f"{path} (read as {encoding}; --encoding sets another)" if encoding else path):
        if not data or data.isspace():
            raise RobustFrameError("The file is empty.")
        sheet = (read_json if name.endswith(_JSON_SUFFIXES) else read_delimited)(data, wanted)
    read_as = [f"Read as {encoding}; --encoding sets another."] if encoding else []
    return replace(sheet, notes=read_as + sheet.notes)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowInvalid) as error:
        raise RobustFrameError(f"{file} is cut short or damaged: {error}") from None
    except csv.Error as error:
        raise RobustFrameError(f"{file} has a stray quote, or a cell that is too long: {error}.") from None
    except RobustFrameError as error:
        raise type(error)(f"{file}: {error}") from None


def _unpacked(name: str, data: bytes) -> tuple[str, bytes]:
    """The name and the bytes of the file inside a gzip or zip archive, or else of the file itself."""
    if data.startswith(_GZIP):
        return name.removesuffix(".gz"), gzip.decompress(data)
    if not data.startswith(_ZIP):
        return name, data
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        return name, data
    # macOS adds hidden files of its own.
    members = [each for each in archive.namelist() if not each.endswith("/") and "/." not in f"/{each}"]
    if len(members) != 1:
        raise RobustFrameError(f"This archive holds {len(members)} files, not one. Unpack it first.")
    try:
        return members[0].lower(), archive.read(members[0])
    except RuntimeError as error:  # It is encrypted, or packed by a rare method.
        raise RobustFrameError(f"{error}. Unpack the archive first.") from None
