"""What a column of text holds, and how to read it in each role."""

from collections.abc import Sequence
from typing import Literal

from duckdb import DuckDBPyRelation

from robustframe.cli.files.dates import like_date, read_dates
from robustframe.cli.files.labels import sortable
from robustframe.cli.files.numbers import Numbers
from robustframe.cli.files.request import ReadOptions, Unreadable
from robustframe.cli.files.sql import count, first, matches, measure
from robustframe.errors import RobustFrameError

Kind = Literal["number", "date", "boolean", "text"]

_TRUE = r"(?i)true|t|yes|y|wahr|ja|vrai|oui|1([.,]0+)?"
_FALSE = r"(?i)false|f|no|n|falsch|nein|faux|non|0([.,]0+)?"
# The ways of writing "no value", which say nothing of what a column holds.
_ABSENT = (
    r"(?i)n[./]?[ad]\.?|nan|nat|null|none|missing|unknown|[-+]?inf(inity)?|\\N|#[A-Z/0]+[!?]?|[-–—.…?*:/]+"
)
# A spelling that a number gives back: no leading zeros, and no more digits than are kept.
_LOSSLESS = r"-?(0|[1-9]\d{0,17})|-?(0|[1-9]\d{0,14})\.\d+([eE][-+]?\d+)?"
# Beyond this many labels, text that is mostly distinct is numbers or dates in a spelling unknown here.
MANY_CATEGORIES = 50


class Cells:
    """Each method takes SQL for a column of text and returns SQL that reads it."""

    def __init__(
        self, relation: DuckDBPyRelation, options: ReadOptions, point_is_usual: bool, peers: Sequence[str]
    ) -> None:
        self.relation = relation
        self.options = options
        self.numbers = Numbers(relation, options.decimal, point_is_usual, peers)
        self.unreadable: dict[str, Unreadable] = {}
        self.notes: list[str] = []

    def kind(self, text: str) -> Kind:
        """What most of the column's values are, so that a few stray cells change nothing."""
        if self.numbers.is_plain(text):
            return "number"
        values = self.relation.aggregate(f"{text} AS cell, count(*) AS n", text)
        values = values.filter(f"NOT {matches('cell', _ABSENT)}")
        tests = "true", self.numbers.like("cell"), like_date("cell"), matches("cell", f"{_TRUE}|{_FALSE}")
        filled, numbers, dates, truths = measure(values, *(f"sum(if({test}, n, 0))" for test in tests))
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
        self.notes.append(f"Column {text} is read as {levels:,} categories, such as {example!r}.")
        return self.label(text)

    def batch(self, text: str) -> str:
        kind = self.kind(text)
        # As floats, ids this long would run together.
        if kind == "text" or (kind == "number" and first(self.relation, text, matches(text, r"\d{20,}"))):
            return sortable(self.relation, text)
        return self._strict(text, kind)

    def other(self, text: str) -> str:
        """A column that the user did not name is a number only where that is beyond doubt."""
        is_empty = first(self.relation, text, f"{text} IS NOT NULL") is None
        if is_empty or first(self.relation, text, f"NOT {matches(text, _LOSSLESS)}"):
            return text
        if not first(self.relation, text, f"contains({text}, '.')"):
            return f"CAST({text} AS BIGINT)"
        sure = first(self.relation, text, matches(text, r".*\.(\d\d?|\d{4,})|-?0\..*"))
        long = first(self.relation, text, f"length({text}) > 15 AND NOT contains({text}, '.')")
        return f"CAST({text} AS DOUBLE)" if sure and not long and self.options.decimal != "," else text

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
            self.unreadable[text] = Unreadable(cells, example)
            self.notes.append(
                f"Cells of {text} that are not {kind}s: {cells:,}, such as {example!r}. "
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
