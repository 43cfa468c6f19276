"""The user's SQL condition, over columns that are still text.

One column may be meant both ways, as in `code <> 'Total' AND code < 900`. So DuckDB parses the condition,
and each mention of a column is pointed at its text or at its values, whichever it is compared with.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from robustframe.errors import RobustFrameError
from robustframe.files.cells import Cells
from robustframe.files.header import locate
from robustframe.files.sql import count, first, identifier, literal, measure

Node = dict[str, Any]

_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN"}
_EQUALITIES |= {"COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"}
_ON_VALUES = {"+", "-", "*", "/", "//", "%", "**", "^", "abs", "round", "floor", "ceil", "sqrt", "ln", "log"}
_ON_VALUES |= {"least", "greatest", "year", "quarter", "month", "day", "hour", "dayofweek", "isodow"}
_ON_VALUES |= {"date_part", "date_trunc", "strftime"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")


def keep_rows(con: DuckDBPyConnection, cells: Cells, condition: str) -> tuple[DuckDBPyRelation, str]:
    """The rows that meet the condition, and a sentence on those that do not."""
    relation, views = cells.relation, dict[str, str]()
    try:
        tree = _parse(con, condition)
        (root,) = tree["statements"][0]["node"]["select_list"]
        for mention, use in _mentions(root, "text"):
            name = relation.columns[locate(mention["column_names"][0], relation.columns)]
            view = _view(cells, name, use)
            mention["column_names"] = [views.setdefault(view, f"{name} (reading {len(views) + 1})")]
        ((query,),) = con.sql(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})").fetchall()
        test = f"({query.removeprefix('SELECT ')})"
        wide = relation.project(", ".join(["*", *(f"{sql} AS {identifier(v)}" for sql, v in views.items())]))
        rows, kept, unknown = measure(wide, "count(*)", count(test), count(f"{test} IS NULL"))
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError, RobustFrameError) as error:
        raise RobustFrameError(
            f"--where {condition!r} failed: {str(error).splitlines()[0]} "
            "(Text goes in single quotes, and names with spaces or signs in double quotes.)"
        ) from None
    note = f"--where left out {rows - kept:,} of {rows:,} rows"
    note += f", {unknown:,} of them for a cell that is empty or cannot be compared." if unknown else "."
    return wide.filter(test).project(", ".join(map(identifier, relation.columns))), note


def _parse(con: DuckDBPyConnection, condition: str) -> Node:
    ((text,),) = con.sql(f"SELECT json_serialize_sql({literal(f'SELECT ({condition})')})").fetchall()
    tree: Node = json.loads(text)
    if tree["error"]:
        raise RobustFrameError(f"{tree['error_message']}.")
    if [len(statement["node"].get("select_list", ())) for statement in tree["statements"]] != [1]:
        raise RobustFrameError("it must be one condition.")
    return tree


def _operands(holder: Any) -> Iterator[Node]:
    """The expressions directly below a node, but not those of a subquery, which has columns of its own."""
    for part in holder.values() if isinstance(holder, dict) else holder:
        if isinstance(part, dict) and "class" in part:
            yield part
        elif isinstance(part, list) or (isinstance(part, dict) and "node" not in part):
            yield from _operands(part)


def _mentions(node: Node, use: str) -> Iterator[tuple[Node, str]]:
    """Each mention of a column, and its use: as "text", as a "value", or in an "equality" of values."""
    if node["class"] == "COLUMN_REF":
        name, *fields = node["column_names"]
        if not fields and name.lower() not in ("current_date", "current_timestamp"):
            yield node, use
        return
    operands = list(_operands(node))
    if node["type"] in _EQUALITIES:
        quoted = [text for text in map(_quoted_text, operands) if text is not None]
        use = "equality" if all(map(_ISO_DATE.fullmatch, quoted)) else "text"
    elif node["type"].startswith(("COMPARE_", "SUBQUERY")) or node.get("function_name") in _ON_VALUES:
        use = "value"
    elif node["type"] != "OPERATOR_COALESCE":
        use = "text"
    for operand in operands:
        yield from _mentions(operand, use)


def _quoted_text(node: Node) -> str | None:
    if node["class"] != "CONSTANT":
        return None
    if "literal" in node:  # DuckDB 2
        return str(node["literal"]["text"]) if node["literal"]["kind"] == "STRING" else None
    return str(node["value"]["value"]) if node["value"]["type"]["id"] == "VARCHAR" else None


def _view(cells: Cells, name: str, use: str) -> str:
    text, relation = identifier(name), cells.relation
    if str(relation.types[relation.columns.index(name)]) != "VARCHAR":
        return text
    if use == "text" or (kind := cells.kind(text)) == "text":
        return cells.label(text)
    value = cells.read(text, kind)
    unreadable = f"{text} IS NOT NULL AND {value} IS NULL"
    # The code B152 is unequal to 19, where a null would be neither equal nor unequal.
    if use == "equality" and kind == "number" and first(relation, text, unreadable):
        return f"if({unreadable}, -9223372036854775807, {value})"
    return value
