"""The flagged cells of one column, whoever flagged them, and the phrases that all kinds of finding share."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustframe.columns.keys import sort_order
from robustframe.columns.source import Source
from robustframe.columns.values import python_values
from robustframe.findings.finding import Finding, impact
from robustframe.findings.naming import Naming
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats, Ints
from robustframe.text import counted, estimate, label, labels, listed, named, number

# So many rows with something in common make a finding. Fewer are quicker to read one by one.
MIN_ROWS = 5
# A sentence has room for the names of so many groups.
_NAMED_GROUPS = 3


class Comparison(NamedTuple):
    """A column, and what its cells were compared with."""

    column: str
    predictors: Sequence[Hashable]
    by: Sequence[Hashable]
    group_count: int | None  # of the table, where it is known
    over_time: bool = False


class CheckedRows(NamedTuple):
    """The rows of a table that have a value in a column."""

    table: Table
    column: Hashable


@dataclasses.dataclass(frozen=True)
class Suspects:
    """Each array has an entry for each flagged cell, and the `cells` of a method are positions in them."""

    comparison: Comparison
    total: float  # the sum of the column's absolute finite values
    flags: Ints  # positions in the list of all flags, which may be of several columns
    values: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    strengths: Floats  # about the log odds that the cell is more than chance
    rows: Source  # with the columns of `naming` and of the groups
    naming: Naming
    slip: Callable[[int], str | None]  # such as "x10"
    positions: Ints | None = None  # of the rows in the table, where people know them by those
    checked: CheckedRows | None = None  # None where flagged rows cannot have moved their group's line

    @cached_property
    def ratios(self) -> Floats:
        return self.values / self.expected

    def finding(self, kind: str, text: str, cells: Ints) -> Finding:
        """Its strength is that of its strongest cell, plus the logarithm of its size."""
        strength = float(self.strengths[cells].max()) + math.log(len(cells))
        return Finding(kind, text, len(cells), self.impact(cells), strength, self.flags[cells])

    def impact(self, cells: Ints) -> float | None:
        gaps = np.abs(self.values[cells] - self.expected[cells])
        return impact(float(gaps.sum(where=np.isfinite(gaps))), self.total)

    def strongest(self, cells: Ints) -> int:
        """Ties go by the cells' values and then their names, so that the order of the rows has no say."""
        for measure in (self.strengths, np.abs(self.values - self.expected), self.values):
            known = np.nan_to_num(measure[cells])
            cells = cells[known == known.max()]
        if names := self.naming.columns:
            tied = self.rows.take(cells, names)
            cells = cells[sort_order([tied.column(name) for name in names])]
        return int(cells[0])

    @property
    def name(self) -> str:
        return label(self.comparison.column)

    def row(self, cell: int) -> str:
        """Such as "row 7 (id=A7)" or "the row (product=tea, id=A7)"."""
        columns, is_unique = self.naming
        values = [python_values(self.rows.column(name)[cell : cell + 1])[0] for name in columns]
        names = f" ({named(columns, map(_shortened, values))})" if columns else ""
        if self.positions is not None:
            return f"row {self.positions[cell]}{names}"
        return f"{'the' if is_unique else 'a'} row{names}"

    def at(self, lead: str, cell: int) -> str:
        """The row after a `lead` such as " in ", or nothing if it has no name."""
        return lead + self.row(cell) if self.naming.columns or self.positions is not None else ""

    def place(self, cells: Ints) -> str:
        """Such as "412 rows of product tea", or "412 rows" where they lie in many groups."""
        groups = self.groups(cells)
        return counted(len(cells), "row") + (f" of {groups}" if groups else "")

    def groups(self, cells: Ints) -> str:
        """Such as "product coffee and tea", or nothing where they are many, or most of the table's."""
        by = self.comparison.by
        grouping = self.rows.grouping(by)
        codes = np.unique(grouping.codes[cells]).astype(np.int64)
        most = min(_NAMED_GROUPS, (self.comparison.group_count or math.inf) / 2)
        if not by or len(codes) > max(most, 1):
            return ""
        keys = zip(*map(python_values, grouping.keys_of(codes)), strict=True)
        return f"{labels(by)} {listed(sorted(map(labels, keys)), str)}"

    def basis(self, within_groups: bool = True) -> str:
        """Such as "from quantity within each product"."""
        _, predictors, by, _, over_time = self.comparison
        sources = [*predictors, "the values at other times"] if over_time else predictors
        groups = f" within each {listed(by)}" if by and within_groups else ""
        return f"from {listed(sources or ['the other rows'])}{groups}"

    def found(self, cell: int) -> str:
        return number(float(self.values[cell]) + 0.0)  # Adding 0 turns −0 into 0.

    def wanted(self, cell: int) -> str:
        """To two digits of the range's width, but finely enough to differ from the value found."""
        expected, width = float(self.expected[cell]), float(self.upper[cell] - self.lower[cell])
        gap = abs(float(self.values[cell]) - expected)
        # An exact model has a range of no width, and then a few digits are enough.
        return estimate(expected, max(min(gap, abs(expected)) / 1000, min(width / 10, gap)))

    def wanted_ends(self, cells: Ints) -> list[str]:
        """The least and the greatest expected value, or only one where they read the same."""
        expected = np.nan_to_num(self.expected[cells])
        ends = (self.strongest(cells[expected == end]) for end in (expected.min(), expected.max()))
        return list(dict.fromkeys(map(self.wanted, ends)))

    def example(self, cells: Ints) -> str:
        """Such as "such as 900 against 430 in row 7"."""
        cell = self.strongest(cells)
        return f"such as {self.found(cell)} against {self.wanted(cell)}{self.at(' in ', cell)}"


def _shortened(value: object) -> object:
    """A predictor that helps to name a row may have more digits than anybody reads."""
    return number(value) if isinstance(value, float) and value % 1 > 0 else value
