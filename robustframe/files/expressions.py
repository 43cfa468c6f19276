"""Small pieces of SQL, with the user's text quoted."""

from typing import Any

from duckdb import DuckDBPyRelation

from robustframe.quoting import identifier as identifier
from robustframe.quoting import literal as literal


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(pattern)})"


def substitute(text: str, pattern: str, replacement: str, flags: str = "") -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, '{flags}')"


def measure(relation: DuckDBPyRelation, *aggregates: str) -> tuple[Any, ...]:
    """The values of the aggregates, in one pass."""
    return tuple(relation.aggregate(", ".join(aggregates)).fetchall()[0])


def count(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)"


def first(relation: DuckDBPyRelation, value: str, condition: str) -> Any:
    """The value in the first row that meets the condition, or None. The scan ends there."""
    rows = relation.filter(condition).project(value).limit(1).fetchall()
    return rows[0][0] if rows else None


def any_match(relation: DuckDBPyRelation, text: str, pattern: str) -> bool:
    return first(relation, text, matches(text, pattern)) is not None


def all_match(relation: DuckDBPyRelation, text: str, pattern: str) -> bool:
    """Empty cells do not count."""
    return first(relation, text, f"NOT {matches(text, pattern)}") is None
