"""Reading tables as people save them, and writing tables that are safe to open in a spreadsheet."""

from robustframe.cli.files.reading import read_files
from robustframe.cli.files.request import Columns, Loaded, ReadOptions
from robustframe.cli.files.writing import SPREADSHEET_SUFFIXES, write_spreadsheet

__all__ = ["SPREADSHEET_SUFFIXES", "Columns", "Loaded", "ReadOptions", "read_files", "write_spreadsheet"]
