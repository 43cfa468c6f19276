"""Two cells of a row that hold each other's values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustframe.findings.finding import Finding
from robustframe.findings.suspects import MIN_ROWS, Suspects
from robustframe.kernels.views import Ints


class SwappedColumns(NamedTuple):
    """Two columns, and in each the cells that were swapped with the other, row for row."""

    first: Suspects
    second: Suspects
    first_cells: Ints
    second_cells: Ints


def swap(columns: SwappedColumns) -> Iterator[Finding]:
    first, second, first_cells, second_cells = columns
    if len(first_cells) < MIN_ROWS:
        for at, cell in enumerate(first_cells.tolist()):
            text = f"In {first.row(cell)}, {_values(columns, at)}; the two are probably swapped."
            yield _joined(columns, text, np.array([at]))
        return
    cell = first.strongest(first_cells)
    text = (
        f"In {first.place(first_cells)}, {first.name} and {second.name} are probably swapped, as in "
        f"{first.row(cell)}: {_values(columns, int(np.argmax(first_cells == cell)))}."
    )
    yield _joined(columns, text, np.arange(len(second_cells)))


def _values(columns: SwappedColumns, at: int) -> str:
    first, second = columns.first, columns.second
    one, other = int(columns.first_cells[at]), int(columns.second_cells[at])
    return (
        f"{first.name} is {first.found(one)} and {second.name} is {second.found(other)}, "
        f"where about {first.wanted(one)} and {second.wanted(other)} are expected"
    )


def _joined(columns: SwappedColumns, text: str, swaps: Ints) -> Finding:
    """The columns may have different units, so the impact is the larger of their two."""
    one = columns.first.finding("swap", text, columns.first_cells[swaps])
    other = columns.second.finding("swap", text, columns.second_cells[swaps])
    return one._replace(
        impact=max(one.impact or 0.0, other.impact or 0.0) or None,
        strength=max(one.strength, other.strength),
        cells=np.concatenate([one.cells, other.cells]),
    )
