"""What a column of text holds, and how to read it in each role."""

import re
from collections.abc import Sequence
from typing import Literal

from duckdb import DuckDBPyRelation

from robustframe.errors import RobustFrameError
from robustframe.files.dates import MONTH_AND_YEAR, like_date, read_dates
from robustframe.files.labels import refuse_unordered
from robustframe.files.numbers import Context, Numbers
from robustframe.files.plain import PROBED_CELLS
from robustframe.files.request import ReadOptions
from robustframe.files.sql import count, first, matches, measure

Kind = Literal["number", "date", "boolean", "text"]

_TRUE = r"(?i)true|t|yes|y|wahr|ja|vrai|oui|1([.,]0+)?"
_FALSE = r"(?i)false|f|no|n|falsch|nein|faux|non|0([.,]0+)?"
# The ways of writing "no value", which say nothing of what a column holds.
_ABSENT = (
    r"(?i)n[./]?[ad]\.?|nan|nat|null|none|missing|unknown|[-+]?inf(inity)?|\\N|#[A-Z/0]+[!?]?|[-–—.…?*:/]+"
)
# A spelling that a number gives back: no leading zeros, no more digits than are kept, and not 1.10.
_LOSSLESS = r"0|-?[1-9]\d{0,17}|-?(0|[1-9]\d{0,14})\.(0|\d{0,19}[1-9])(e[-+]\d\d)?"
_DECIMAL = r"-?\d+([.,]\d{3})?[.,]\d+"
# 31122023, which as a number is later than 01012024.
_YEAR_LAST_DIGITS = r"[0-3]?\d[0-3]\d(19|20)\d\d"
# DuckDB's time to plan a query grows with the square of its aggregates.
_COLUMNS_PER_PASS = 32
# Beyond this many labels, text that is mostly distinct is numbers or dates in a spelling unknown here.
MANY_CATEGORIES = 50


class Cells:
    """Each method takes SQL for a column of text and returns SQL that reads it."""

    def __init__(self, relation: DuckDBPyRelation, options: ReadOptions, context: Context) -> None:
        self.relation = relation
        self.options = options
        self.numbers = Numbers(relation, options.decimal, context)
        self.notes: list[str] = []
        self.unread: dict[str, str] = {}  # for each column with cells that cannot be read, the first

    def kind(self, text: str) -> Kind:
        """What most of the column's values are, so that a few stray cells change nothing."""
        if self.numbers.is_plain(text):
            return "number"
        kinds = (
            f"CASE WHEN {text} IS NULL OR {matches(text, _ABSENT)} THEN NULL "
            f"WHEN {like_date(text)} THEN 'date' WHEN {self.numbers.like(text)} THEN 'number' "
            f"WHEN {matches(text, f'{_TRUE}|{_FALSE}')} THEN 'boolean' ELSE 'text' END AS kind"
        )
        tallies = (count(f"kind = '{kind}'") for kind in ("number", "date", "boolean"))
        filled, numbers, dates, truths = measure(self.relation.project(kinds), "count(kind)", *tallies)
        if not filled or 2 * numbers >= filled:
            return "number"
        return "date" if 2 * dates >= filled else "boolean" if truths == filled else "text"

    def read(self, text: str, kind: Kind) -> str:
        if kind == "number":
            return self.numbers.read(text)
        if kind == "date":
            return read_dates(self.relation, text, self.options.date_order)
        if kind == "boolean":
            return f"CASE WHEN {matches(text, _TRUE)} THEN true WHEN {matches(text, _FALSE)} THEN false END"
        return self.label(text)

    def label(self, text: str) -> str:
        # macOS stores é as two characters; both spellings are one group.
        return f"nfc_normalize({text})"

    def number(self, text: str) -> str:
        return self._counted(text, "number")

    def boolean(self, text: str) -> str:
        return self._strict(text, "boolean")

    def predictor(self, text: str) -> str:
        kind = self.kind(text)
        if kind != "text" and not (kind == "number" and self._is_code(text)):
            return self._counted(text, kind)
        levels, filled, example = measure(
            self.relation, f"count(DISTINCT {text})", f"count({text})", f"min({text})"
        )
        if levels > max(MANY_CATEGORIES, filled / 2):
            raise RobustFrameError(
                f"Column {text} holds text such as {example!r}, which is neither a number nor a date, and "
                f"with {levels:,} values in {filled:,} rows is no set of categories either."
            )
        self.notes.append(f"Column {text} is read as categories ({levels:,}), such as {example!r}.")
        return self.label(text)

    def batch(self, text: str) -> str:
        kind = self.kind(text)
        if kind == "number" and self._all_match(text, MONTH_AND_YEAR):
            kind = "date"
        if kind == "number" and self._all_match(text, _YEAR_LAST_DIGITS):
            raise RobustFrameError(
                f"Batch column {text} seems to end in the year. Write dates as 2024-01-31."
            )
        if kind == "text" or (kind == "number" and self._misorders_as_numbers(text)):
            refuse_unordered(self.relation, text)
            return text
        return self._strict(text, kind)

    def _any_match(self, text: str, pattern: str) -> bool:
        return first(self.relation, text, matches(text, pattern)) is not None

    def _all_match(self, text: str, pattern: str) -> bool:
        return not first(self.relation, text, f"NOT {matches(text, pattern)}") and self._any_match(
            text, pattern
        )

    def _misorders_as_numbers(self, text: str) -> bool:
        """Ids too long for a float to tell apart, or 2024.10 after 2024.9."""
        versions = self._any_match(text, r"\d+\.\d") and self._any_match(text, r"\d+\.[1-9]0")
        return versions or self._any_match(text, r"9\d{18}|\d{20,}")

    def others(self, texts: Sequence[str]) -> dict[str, str]:
        """Columns that the user did not name are numbers only where that is beyond doubt."""
        kinds: dict[str, str | None] = {}
        for at in range(0, len(texts), _COLUMNS_PER_PASS):
            some = texts[at : at + _COLUMNS_PER_PASS]
            # Most text shows itself in the first rows, which spares it the full pass.
            top = self.relation.limit(PROBED_CELLS)
            fits = measure(top, *(f"bool_and({matches(text, _LOSSLESS)})" for text in some))
            if some := [text for text, fit in zip(some, fits, strict=True) if fit is not False]:
                kinds |= zip(some, measure(self.relation, *map(self._lossless_type, some)), strict=True)
        return {text: f"CAST({text} AS {kind})" for text, kind in kinds.items() if kind}

    def _lossless_type(self, text: str) -> str:
        point = f"strpos({text}, '.')"
        whole = f"bool_and({point} = 0)"
        not_thousands = f"bool_or({point} > 0 AND (length({text}) - {point} <> 3 OR {text} LIKE '0.%'))"
        exact = f"bool_and({point} > 0 OR length({text}) <= 15)"
        distinct = f"(bool_and({point} > 0) OR NOT bool_or(ends_with({text}, '.0')))"  # 1 beside 1.0
        decimal = "false" if self.options.decimal == "," else f"{not_thousands} AND {exact} AND {distinct}"
        kind = f"CASE WHEN {whole} THEN 'BIGINT' WHEN {decimal} THEN 'DOUBLE' END"
        return f"CASE WHEN bool_and({matches(text, _LOSSLESS)}) THEN {kind} END"

    def _is_code(self, text: str) -> bool:
        """Digits of one width, padded with zeros, such as 007."""
        code = first(self.relation, text, f"starts_with({text}, '0') AND {matches(text, '0[0-9]+')}")
        if code is None:
            return False
        unlike = f"{self.numbers.like(text)} AND NOT {matches(text, f'[0-9]{{{len(code)}}}')}"
        return not first(self.relation, text, unlike)

    def _counted(self, text: str, kind: Kind) -> str:
        """Cells that cannot be read are null, and on record."""
        value = self.read(text, kind)
        if kind == "number" and self.numbers.is_plain(text) and self.options.decimal != ",":
            return value
        lost = f"{text} IS NOT NULL AND {value} IS NULL"
        if example := first(self.relation, text, lost):
            cells, filled = measure(self.relation, count(lost), f"count({text})")
            if cells == filled and (word := first(self.relation, text, f"NOT {matches(text, _ABSENT)}")):
                hint = " Is --decimal right?" if self.options.decimal else ""
                raise RobustFrameError(f"Column {text} holds no {kind}s, only text such as {word!r}.{hint}")
            self.unread[text] = example
            marked = kind == "number" and re.fullmatch(_DECIMAL, example)
            cause = ", whose decimal mark is not the column's" if marked else ""
            self.notes.append(
                f"Cells of {text} that are not {kind}s: {cells:,}, such as {example!r}{cause}. "
                "Their rows count as missing."
            )
        return value

    def _strict(self, text: str, kind: Kind) -> str:
        """For columns that decide which rows are judged, where a null would hide a row."""
        value = self.read(text, kind)
        if example := first(self.relation, text, f"{value} IS NULL AND NOT {matches(text, _ABSENT)}"):
            raise RobustFrameError(
                f"Column {text} holds {example!r}, which is not a {kind}. "
                "Correct the cell, or leave out its row with --where."
            )
        return value
