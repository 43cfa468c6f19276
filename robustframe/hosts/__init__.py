"""The libraries whose frames can be audited. Each puts its frame behind the few operations of a `Table`.

`memory` does so for pandas, polars and Arrow, and `streamed` for DuckDB and Spark. No host holds any
statistics, and nothing outside this folder asks which host it has.
"""
