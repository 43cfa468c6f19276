"""Finding the header among a file's first rows, and the user's columns in the header."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from robustframe.errors import RobustFrameError, suggest

# The rows searched for a header. Agencies put up to a few dozen lines of notes above theirs.
SEARCHED_ROWS = 200


class Header(NamedTuple):
    """A row that may be the header. Of two, the greater is the likelier one."""

    found: int  # how many of the user's columns it holds
    words: int  # a title or a line of metadata may hold a name too, but has fewer cells
    earliness: int
    cells: list[str]

    @property
    def row(self) -> int:
        return -self.earliness


def fold(name: str) -> str:
    """A name without what people do not see or mean: case, spacing, byte-order marks, Unicode's variants."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def likeliest_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header:
    """The row that holds most of the wanted names; else two rows that hold them all between them."""
    best = max((_rate(row, at, wanted) for at, row in enumerate(rows)), default=Header(0, 0, 0, []))
    if best.found < len(wanted):
        for at in range(1, len(rows)):
            stacked = [low.strip() or high for low, high in zip_longest(rows[at], rows[at - 1], fillvalue="")]
            if (header := _rate(stacked, at, wanted)).found == len(wanted):
                return header
    return best


def _rate(row: Sequence[str], at: int, wanted: Sequence[str]) -> Header:
    cells = [cell.strip() for cell in row]
    names = {fold(name) for name in _filled(cells)}
    words = sum(any(map(str.isalpha, cell)) for cell in cells)
    return Header(sum(fold(name) in names for name in wanted), words, -at, cells)


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell or f"column{number}" for number, cell in enumerate(cells, 1)]


def locate(name: str, cells: Sequence[str]) -> int:
    """The position of a column. Exact spelling settles a tie, as between `D` and `d`."""
    names = _filled(cells)
    matches = [at for at, cell in enumerate(names) if fold(cell) == fold(name)]
    if not matches:
        raise RobustFrameError(f"There is no column {name!r}. {_advice(name, cells)}")
    exact = [at for at in matches if names[at] == name]
    if len(exact or matches) > 1:
        raise RobustFrameError(
            f"Columns {matches[0] + 1} and {matches[1] + 1} are both named {name!r}. Rename one of them."
        )
    return (exact or matches)[0]


def _advice(name: str, cells: Sequence[str]) -> str:
    if "," in name and {*map(fold, name.split(","))} <= {*map(fold, cells)}:
        return "Name each column on its own: repeat the option, or in a config write a list."
    holders = [cell for cell in cells if fold(name) in fold(cell).split()]
    return f"Did you mean {holders[0]!r}?" if holders else suggest(name, filter(None, cells))


def column_names(cells: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """A name for every column, distinct even without case, as SQL needs. Wanted columns keep theirs."""
    names, taken = _filled(cells), set()
    for at in dict.fromkeys([*(locate(name, cells) for name in wanted), *range(len(names))]):
        while fold(names[at]) in taken:
            names[at] += f"_{at + 1}"
        taken.add(fold(names[at]))
    return names
