"""Databases as a source of rows and a place for flagged ones, through ADBC. A driver is imported on use."""

from robustframe.databases.transfer import is_database, read_database, write_results

__all__ = ["is_database", "read_database", "write_results"]
