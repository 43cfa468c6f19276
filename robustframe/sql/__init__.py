"""The table functions of DuckDB. duckdb itself is imported only on use.

`macros` gives them to a connection, `functions` says what each returns, `query` writes the SQL behind a
call, and `calls` is the Python that this SQL calls.
"""

from robustframe.sql.macros import register

__all__ = ["register"]
