"""Adapters between the engine and its hosts: pandas, polars, Arrow, DuckDB and Spark."""
