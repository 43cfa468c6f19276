"""Adapters between the hosts (pandas, polars, Arrow, DuckDB, Spark) and the engine. They hold no statistics."""
