"""From a path or a glob to one relation, in which each named column has the type that its role needs."""

import csv
import glob
import gzip
import os
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from pyarrow import fs

from robustframe.errors import RobustFrameError
from robustframe.files.header import fold, locate
from robustframe.files.request import Columns, Loaded, ReadOptions
from robustframe.files.roles import read_saved, read_typed
from robustframe.files.sheet import Sheet, stack
from robustframe.files.sql import literal
from robustframe.files.storage import resolve
from robustframe.files.text import read_delimited, read_json_lines, to_utf8
from robustframe.files.workbook import read_workbook

_PARQUET, _GZIP, _WORKBOOKS = b"PAR1", b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
# Hidden files, and the lock file that Excel keeps beside an open workbook.
_NOT_DATA = (".", "~$")


def read_files(
    con: DuckDBPyConnection,
    source: str | os.PathLike[str],
    columns: Columns,
    options: ReadOptions | None = None,
) -> Loaded:
    """Read a file, a glob or a folder of Parquet files.

    Parquet stays on disk until the relation is run. Keep `con` open for as long as the relation is used.
    """
    options = options or ReadOptions()
    try:
        paths = find_files(os.fspath(source))
        parquet = [_is_parquet(path) for path in paths]
        if all(parquet):
            return _read_parquet(con, paths, columns, options)
        if any(parquet):
            raise RobustFrameError(f"{source} matches {paths[parquet.index(False)]} among Parquet files.")
        return _read_sheets(con, paths, columns, options)
    except (OSError, duckdb.IOException, duckdb.InvalidInputException) as error:
        raise RobustFrameError(f"Cannot read {source}: {str(error).splitlines()[0]}") from None


def read_query(con: DuckDBPyConnection, query: str, columns: Columns, options: ReadOptions) -> Loaded:
    """The rows of a query. Statements before it, such as ATTACH, are run first."""
    relation = con.sql(query)
    if relation is None:
        raise RobustFrameError("sql must end in a query, such as SELECT ... FROM ...")
    return read_typed(con, relation, columns, options)


def find_files(source: str) -> list[Path]:
    """The files that `source` names, in the order of their names."""
    if "://" in source:
        filesystem, source = resolve(source) if source.startswith("file:") else (None, source)
        if not isinstance(filesystem, fs.LocalFileSystem):
            raise RobustFrameError("Only local files can be read. Copy the file here first.")
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    pattern = f"{glob.escape(str(path))}/**/*.parquet" if path.is_dir() else str(path)
    found = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
    paths = [match for match in found if match.is_file() and not match.name.startswith(_NOT_DATA)]
    if not paths:
        raise RobustFrameError(f"No file matches {pattern}.")
    return paths


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PARQUET)) == _PARQUET or path.suffix.lower() == ".parquet"


def _read_parquet(
    con: DuckDBPyConnection, paths: Sequence[Path], columns: Columns, options: ReadOptions
) -> Loaded:
    files = ", ".join(literal(glob.escape(str(path.absolute()))) for path in paths)
    _refuse_gaps(con, files, columns.names)
    loaded = read_typed(con, _scan_parquet(con, paths, files), columns, options)
    empty = con.sql(f"SELECT file_name FROM parquet_file_metadata([{files}]) WHERE num_rows = 0").fetchall()
    return replace(loaded, notes=_note_empty([Path(file) for (file,) in empty]) + loaded.notes)


def _note_empty(paths: Sequence[Path]) -> list[str]:
    """The last by name is the likeliest to be tonight's export."""
    return [f"Files without rows: {len(paths):,}, such as {max(paths)}."] if paths else []


def _scan_parquet(con: DuckDBPyConnection, paths: Sequence[Path], files: str) -> DuckDBPyRelation:
    scan = f"FROM read_parquet([{files}], union_by_name=true"
    stored = con.sql(f"{scan}, hive_partitioning=false)")
    # DuckDB makes a column of a folder such as day=5, even where that replaces the files' own values.
    folders = {part for path in paths for part in path.absolute().parent.parts}
    keys = {fold(folder.partition("=")[0]) for folder in folders if "=" in folder}
    return con.sql(f"{scan})") if keys and keys.isdisjoint(map(fold, stored.columns)) else stored


def _refuse_gaps(con: DuckDBPyConnection, files: str, wanted: Sequence[str]) -> None:
    """A file would get nulls for a column that it lacks, and without its batch a new load would not count."""
    schemas = con.sql(f"SELECT file_name, list(name) FROM parquet_schema([{files}]) GROUP BY 1 ORDER BY 1")
    held = {file: set(map(fold, names)) for file, names in schemas.fetchall()}
    for name in wanted:
        lacking = [file for file, names in held.items() if fold(name) not in names]
        if 0 < len(lacking) < len(held):
            raise RobustFrameError(
                f"{lacking[0]} has no column {name!r}, as other files have. Add it, or leave the file out."
            )


def _read_sheets(
    con: DuckDBPyConnection, paths: Sequence[Path], columns: Columns, options: ReadOptions
) -> Loaded:
    sheets = [_read_sheet(path, columns.names, options) for path in paths]
    table = stack([sheet.table for sheet in sheets]) if len(sheets) > 1 else sheets[0].table
    usual = all(sheet.point_is_usual for sheet in sheets)
    texts = [name for sheet in sheets for name in sheet.texts]
    loaded = read_saved(con, Sheet(table, point_is_usual=usual, texts=texts), columns, options)
    notes = [
        f"{path.name}: {note}" if len(paths) > 1 else note
        for path, sheet in zip(paths, sheets, strict=True)
        for note in _notes(sheet)
    ]
    tables = {path: sheet.table for path, sheet in zip(paths, sheets, strict=True)}
    notes += _note_empty([path for path in paths if not len(tables[path])])
    places = _places(loaded.unread, tables) if len(paths) > 1 else []
    return replace(loaded, notes=notes + loaded.notes + places)


def _places(unread: dict[str, str], tables: dict[Path, pa.Table]) -> list[str]:
    """For each column's first cell that could not be read, the file that holds it."""
    places = []
    for name, cell in unread.items():
        for path, table in tables.items():
            column = table[locate(name, table.column_names)]
            if column.type == pa.string() and pc.index(column, cell).as_py() >= 0:
                places.append(f"The cell {cell!r} is in {path}.")
                break
    return places


def _notes(sheet: Sheet) -> list[str]:
    encoding = [f"Read as {sheet.encoding}; --encoding sets another."] if sheet.encoding else []
    header = [f"The header is on line {sheet.header_line}."] if (sheet.header_line or 1) > 1 else []
    return encoding + header + sheet.notes


def _read_sheet(path: Path, wanted: Sequence[str], options: ReadOptions) -> Sheet:
    encoding = None
    try:
        data = path.read_bytes()
        if data.startswith(_GZIP):
            data = gzip.decompress(data)
        if data.startswith(_WORKBOOKS):
            return read_workbook(data, wanted, options)
        data, encoding = to_utf8(data, options.encoding)
        if not data or data.isspace():
            raise RobustFrameError("The file is empty.")
        is_json = Path(path.name.lower().removesuffix(".gz")).suffix in _JSON_SUFFIXES
        return replace((read_json_lines if is_json else read_delimited)(data, wanted), encoding=encoding)
    except (EOFError, zlib.error, pa.ArrowInvalid) as error:
        raise RobustFrameError(f"{path} is cut short or damaged: {error}") from None
    except csv.Error as error:
        raise RobustFrameError(f"{path} has a stray quote, or a cell that is too long: {error}.") from None
    except RobustFrameError as error:
        read_as = f" (read as {encoding}; --encoding sets another)" if encoding else ""
        raise type(error)(f"{path}{read_as}: {error}") from None
