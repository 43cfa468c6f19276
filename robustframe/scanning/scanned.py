"""All that a scan found, free of any host. The result, its page and the command only read it."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.values import python_values
from robustframe.findings import Findings
from robustframe.hosts.table import ROW, Labels
from robustframe.scanning.columns import GUESSED_REASONS
from robustframe.scanning.layout import Layout
from robustframe.scanning.scoring import SHOWN_CELLS, Flags
from robustframe.scanning.wording import ColumnModel, FlaggedCell, habit_words, slip_names, unjudged_words
from robustframe.text import counted

# The columns of `cells`, after `row` and the key, and before the number of the finding.
CELL_FIELDS = [
    pa.field("column", pa.string()),
    *(pa.field(name, pa.float64()) for name in ("value", "expected", "lower", "upper", "score")),
    pa.field("slip", pa.string()),
]
CELL_NAMES = ["row", *(field.name for field in CELL_FIELDS)]
_MODEL_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "formula": pa.string(),
        "by": pa.list_(pa.string()),
        "reason": pa.string(),
        "habits": pa.list_(pa.float64()),
        "words": pa.string(),
    }
)


def finding_column(key: Labels) -> str:
    """The name of the column `finding` in `cells`. It gives way to a key of that name, in any case."""
    name = "finding"
    while name in {str(each).lower() for each in key}:
        name = f"robust_{name}"
    return name


@dataclass(frozen=True)
class ScannedTable:
    rows: int  # of the table
    layout: Layout
    descriptions: Sequence[ColumnModel]  # in the table's order
    flags: Flags  # strongest first
    findings: Findings
    key: Labels
    labels: Source  # for each flag, with the columns of `key`
    shown: Source  # the whole rows of the strongest flags, with ROW

    @property
    def judged(self) -> list[ColumnModel]:
        return [each for each in self.descriptions if each.reason is None]

    @property
    def naming(self) -> Labels:
        """The columns by which a person finds a row again."""
        return self.key or self.layout.naming

    @property
    def headline(self) -> str:
        if not self.judged:
            return "No column could be judged."
        cells, columns = sum(each.judged for each in self.judged), counted(len(self.judged), "column")
        return f"{counted(cells, 'cell')} judged in {columns}, {len(self.flags.rows):,} flagged."

    @property
    def caveats(self) -> list[str]:
        """Sentences on what the scan has let pass: whole columns, and the habits of the others."""
        unjudged, habitual = defaultdict(list), defaultdict(list)
        for each in self.descriptions:
            if each.reason is not None:
                unjudged[each.reason].append(each.column)
            elif each.habits:
                habitual[tuple(each.habits)].append(each.column)
        sentences = [unjudged_words(names, reason) for reason, names in unjudged.items()]
        if not self.judged and unjudged.keys() & GUESSED_REASONS:
            sentences.append("If such a column holds amounts after all, name it in y.")
        return sentences + [habit_words(names, habits) for habits, names in habitual.items()]

    @cached_property
    def cells(self) -> pa.Table:
        flags, names = self.flags, np.array([str(column.name) for column in self.layout.columns], object)
        numbers = [flags.values, flags.expected, flags.lower, flags.upper, flags.scores]
        own = [names[flags.columns], *numbers, slip_names(flags, self.layout)]
        return pa.table(
            [
                flags.rows,
                *map(self.labels.column, self.key),
                *pa.table(own, schema=pa.schema(CELL_FIELDS)).columns,
                self.findings.numbers(len(flags.rows)),
            ],
            ["row", *map(str, self.key), *CELL_NAMES[1:], finding_column(self.key)],
        )

    @property
    def models(self) -> pa.Table:
        records = [
            {
                "column": str(each.column),
                "formula": each.formula,
                "by": None if each.reason else list(map(str, each.by)),
                "reason": each.reason,
                "habits": None if each.reason else list(each.habits),
                "words": each.words,
            }
            for each in self.descriptions
        ]
        return pa.Table.from_pylist(records, _MODEL_SCHEMA)

    def flags_in(self, names: Labels) -> Flags:
        numbers = [number for number, column in enumerate(self.layout.columns) if column.name in names]
        return self.flags.take(np.flatnonzero(np.isin(self.flags.columns, numbers)))

    def strongest(self, count: int = SHOWN_CELLS) -> list[FlaggedCell]:
        records = self.cells.select(CELL_NAMES)[:count].to_pylist()
        units = [self.layout.columns[number].unit for number in self.flags.columns[:count]]
        return [FlaggedCell(**record, unit=unit) for record, unit in zip(records, units, strict=True)]

    def whole_row(self, position: int) -> dict[Hashable, Any]:
        """The cells that were read in the row of one of the `strongest` flags."""
        names = [name for name in self.shown.names if name != ROW]
        row = self.shown.take(np.flatnonzero(self.shown.column(ROW).to_numpy() == position), names)
        return {name: python_values(row.column(name))[0] for name in names}
