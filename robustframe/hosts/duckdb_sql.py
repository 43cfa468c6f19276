"""Pieces of SQL that the table functions and the host of relations share. Users' text is always quoted."""

from collections.abc import Hashable

from robustframe.options import Options
from robustframe.pipeline.pieces import OWN, needs_threshold
from robustframe.quoting import identifier


def double(number: float) -> str:
    """A bare literal would be a decimal."""
    return f"'{number!r}'::DOUBLE"


def own(name: str) -> str:
    """The name of a column or a step of ours, which no user's is taken to share."""
    return identifier(OWN + name)


ROW = own("row")


def key(name: Hashable) -> str:
    """A key of any type, with NaN as null. DuckDB already takes the two zeros for one."""
    column = identifier(name)
    is_nan = f"typeof({column}) IN ('FLOAT', 'DOUBLE') AND isnan(TRY_CAST({column} AS DOUBLE))"
    return f"CASE WHEN {is_nan} THEN NULL ELSE {column} END"


def spelling(name: Hashable) -> str:
    """The bytes of a text key. Grouping by them too keeps apart what a collation would join."""
    column = identifier(name)
    return f"CASE WHEN starts_with(typeof({column}), 'VARCHAR') THEN encode({column}::VARCHAR) END"


def final_columns(options: Options, threshold: str) -> str:
    """The third stage: the result columns from the provisional ones. `threshold` is an expression."""
    columns = {name: own(name) for name in options.columns}
    p_value = own("p_value")
    if needs_threshold(options):
        columns["outlier"] += f" AND {p_value} <= {threshold}"
    if "rank" in columns:
        evidence = f"{p_value} ASC NULLS LAST, abs({own('score')}) DESC"
        columns["rank"] = f"CASE WHEN {p_value} IS NOT NULL THEN rank() OVER (ORDER BY {evidence}) END"
    return ", ".join(f"{value} AS {identifier(options.prefix + name)}" for name, value in columns.items())
