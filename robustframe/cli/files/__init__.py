"""Reading tables as people save them, and writing tables that are safe to open in a spreadsheet."""

from robustframe.cli.files.reading import find_files, read_files, read_query
from robustframe.cli.files.request import Columns, Loaded, ReadOptions
from robustframe.cli.files.writing import SPREADSHEET_SUFFIXES, write_spreadsheet

__all__ = [
    "SPREADSHEET_SUFFIXES",
    "Columns",
    "Loaded",
    "ReadOptions",
    "find_files",
    "read_files",
    "read_query",
    "write_spreadsheet",
]
