"""Labels: refusing those of batches that have no order, and noticing those that are layout."""

import re
from itertools import pairwise

from duckdb import DuckDBPyRelation

from robustframe.errors import RobustFrameError
from robustframe.files.sql import first, matches, measure
from robustframe.text import padded

_DIGITS = re.compile("([0-9]+)")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = (
    r"(?i)(.* )?((grand |sub-?)?total(s|e|es)?|sum|summe|(ins)?gesamt|totaal|итого|всего"
    r"|合計|合计|総数|全国)[:.]?"
)


def refuse_unordered(relation: DuckDBPyRelation, text: str) -> None:
    """Stop unless the labels show their order. A check then puts load9 before load10."""
    labels = [label for (label,) in relation.project(text).distinct().fetchall() if label is not None]
    for (_, earlier), (_, later) in pairwise(sorted(zip(padded(labels), labels, strict=True))):
        if not _in_evident_order(earlier, later):
            raise RobustFrameError(
                f"Batch column {text} does not show which of {earlier!r} and {later!r} is newer. Use dates, "
                "numbers, or labels such as 2024-Q1 or load7; leave out other rows with --where."
            )


def _in_evident_order(earlier: str, later: str) -> bool:
    """They first differ in a number, and no year stands behind it, as one does in `Q4 2023`."""
    if len(earlier) == len(later) == 1:
        return True
    parts = _DIGITS.split(earlier), _DIGITS.split(later)
    at = next((at for at, (a, b) in enumerate(zip(*parts, strict=False)) if a != b), 0)
    if at % 2 == 0:
        return False
    if len(parts[0][1]) >= len("2024"):
        return True
    same_words = parts[0][::2] == parts[1][::2]
    return same_words and not any(_YEAR.fullmatch(part) for part in parts[0][at + 2 :: 2])


def refuse_outline(relation: DuckDBPyRelation, text: str) -> None:
    """Stop where a group's label stands on its first row only, as merged cells leave it."""
    rows, filled = measure(relation, "count(*)", f"count({text})")
    if 2 * filled > rows or filled < 2 or (label := first(relation, text, "true")) is None:
        return
    if measure(relation, f"count(DISTINCT {text})") == (filled,):
        raise RobustFrameError(
            f"Column {text} gives each label, such as {label!r}, once and is empty below it, as merged cells "
            "are. Fill the labels down, so that every row names its group."
        )


def total_label(relation: DuckDBPyRelation, texts: list[str]) -> str | None:
    """A label that marks a row as a sum of others, if there is one."""
    labels = (first(relation.project(text).distinct(), text, matches(text, _TOTAL)) for text in texts)
    return next(filter(None, labels), None)
