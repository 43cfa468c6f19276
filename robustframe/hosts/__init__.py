"""The libraries whose tables can be audited: pandas, polars, Arrow, DuckDB and Spark."""
