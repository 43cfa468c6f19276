"""The user's SQL condition, over columns that are still text.

One column may be meant both ways, as in `code <> 'Total' AND code < 900`. So each mention of a column is
pointed at its text or at its values, according to the words around it. DuckDB parses the rest.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import duckdb
from duckdb import DuckDBPyRelation

from robustframe.errors import RobustFrameError
from robustframe.files.cells import Cells
from robustframe.files.expressions import count, first, identifier, measure
from robustframe.files.header import fold, locate

# A column is used as text, as a value, or in an equality of values.
Use = Literal["text", "value", "equality"]

_TOKEN = re.compile(
    r"""--.*|/\*[\s\S]*?\*/|('(?:[^']|'')*'|"(?:[^"]|"")*"|[^\s!-/:-@[-^`{-~]+|[<>=!~|:]+|\S)"""
)
_ISO_DATE = re.compile(r"'\d{4}-\d\d-\d\d([ T][\d:.]+)?'")
_BETWEEN_COMPARISONS = {"and", "or", "when", "then", "else", ","}
_ORDERINGS = {"<", "<=", ">", ">=", "between"}
_EQUALITIES = {"=", "==", "<>", "!=", "in", "distinct"}
_ARITHMETIC = {"+", "-", "*", "/", "%", "^"}
_ON_TEXT = {"like", "ilike", "similar", "glob", "~", "!~", "~~", "||", "::", "[", "null", "collate"}
_ON_VALUES = {"abs", "round", "floor", "ceil", "sqrt", "ln", "log", "least", "greatest", "strftime"}
_ON_VALUES |= {"year", "quarter", "month", "day", "hour", "week", "dayofweek", "dayofyear", "isodow"}
_ON_VALUES |= {"date_part", "date_trunc", "date_diff", "extract", "pow", "power", "exp", "log10", "sign"}
# Words that are no column unless quoted, and no function before a bracket.
_KEYWORDS = _BETWEEN_COMPARISONS | {"not", "in", "is", "from", "between", "case", "end", "like", "null"}
_KEYWORDS |= {"true", "false", "coalesce", "ifnull", "distinct"}


class _Token(NamedTuple):
    text: str  # in lower case
    found: re.Match[str]
    inside: list["_Token"]  # what an opening bracket encloses


def keep_rows(cells: Cells, condition: str) -> tuple[DuckDBPyRelation, list[str]]:
    """The rows that meet the condition, and a sentence on those that do not."""
    relation, test = cells.relation, condition
    known = set(map(fold, relation.columns))
    try:
        for found, use in reversed(list(_mentions(_tokens(condition), "value"))):
            name = found[0].removeprefix('"').removesuffix('"').replace('""', '"')
            if fold(name) in known or found[0].startswith('"'):
                view = _view(cells, relation.columns[locate(name, relation.columns)], use)
                test = f"{test[: found.start()]}({view}){test[found.end() :]}"
        test = f"({test}\n)"
        rows, kept, unknown = measure(relation, "count(*)", count(test), count(f"{test} IS NULL"))
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError, RobustFrameError) as error:
        raise RobustFrameError(
            f"--where {condition!r} failed: {str(error).splitlines()[0]} "
            "(Text goes in single quotes, and names with spaces or signs in double quotes.)"
        ) from None
    note = f"--where left out {rows - kept:,} of {rows:,} rows"
    note += f", {unknown:,} of them for a cell that is empty or cannot be compared." if unknown else "."
    return relation.filter(test), [note]


def _tokens(condition: str) -> list[_Token]:
    """The words and signs, nested by their brackets, without comments."""
    levels: list[list[_Token]] = [[]]
    for found in _TOKEN.finditer(condition):
        if found[1] == ")":
            levels.pop()
        elif found[1]:
            levels[-1].append(_Token(found[1].lower(), found, []))
            if found[1] == "(":
                levels.append(levels[-1][-1].inside)
        if not levels:
            raise RobustFrameError("it closes a bracket that it did not open.")
    return levels[0]


def _mentions(tokens: Sequence[_Token], inherited: Use) -> Iterator[tuple[re.Match[str], Use]]:
    """Each word that may name a column, and its use. A subquery has columns of its own."""
    if tokens and tokens[0].text in ("select", "from", "with"):
        return
    for _, group in groupby(tokens, lambda token: token.text in _BETWEEN_COMPARISONS):
        comparison = list(group)
        words, compared = ["", *(token.text for token in comparison), ""], _use(comparison) or inherited
        for before, token, after in zip(words, comparison, words[2:], strict=False):
            use: Use = "value" if {before, after} & _ARITHMETIC else compared
            if token.text == "(":
                if before.isidentifier() and before not in _KEYWORDS:
                    use = "value" if before in _ON_VALUES else "text"
                yield from _mentions(token.inside, use)
            elif _may_be_column(before, token.text, after):
                yield token.found, use


def _use(comparison: Sequence[_Token]) -> Use | None:
    words = {token.text for token in comparison}
    if words & _ORDERINGS and not words & {"||", "::", "["}:
        return "value"
    if words & _ON_TEXT:
        return "text"
    if not words & _EQUALITIES:
        return "text" if "case" in words else None
    listed = {each.text for token in comparison if "in" in words for each in token.inside}
    quoted = [word for word in words | listed if word.startswith("'")]
    return "equality" if all(map(_ISO_DATE.fullmatch, quoted)) else "text"


def _may_be_column(before: str, word: str, after: str) -> bool:
    """`day` is no column in `day(d)` or `INTERVAL 1 day`, nor `date` in `date '2024-01-31'` or `d::date`."""
    if before in ("::", "as", ".") or before[:1].isdigit() or before.startswith("'"):
        return False
    if after in ("(", "from") or after.startswith("'"):
        return False
    return word not in _KEYWORDS and (word[0].isalpha() or word[0] in '"_')


def _view(cells: Cells, name: str, use: Use) -> str:
    text, relation = identifier(name), cells.relation
    if str(relation.types[relation.columns.index(name)]) != "VARCHAR":
        return text
    if use == "text" or (kind := cells.kind(text)) == "text":
        return cells.label(text)
    value = cells.read(text, kind)
    unreadable = f"{text} IS NOT NULL AND {value} IS NULL"
    # The code B152 is unequal to 19, where a null would be neither equal nor unequal.
    if use == "equality" and kind == "number" and first(relation, text, unreadable):
        stand_in = f"-9223372036854775807 + (hash({text}) >> 2)::BIGINT"  # Another for each text.
        return f"if({unreadable}, {stand_in}, {value})"
    return value
