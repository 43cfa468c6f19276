"""DuckDB: table functions for SQL, and a host for relations. duckdb itself is imported only on use."""

from robustframe.sql.macros import register

__all__ = ["register"]
