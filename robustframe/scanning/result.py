"""What a scan found, in the library of the table that was scanned."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.engine.slips import NAMES
from robustframe.files.storage import atomic_output
from robustframe.files.writing import SPREADSHEET_SUFFIXES, write_spreadsheet
from robustframe.hosts.registry import LIBRARIES
from robustframe.hosts.table import Table
from robustframe.kernels.cells import NO_COLUMN
from robustframe.kernels.views import Floats
from robustframe.scanning.scoring import Flags
from robustframe.scanning.wording import Description
from robustframe.text import counted

# The columns of `cells`, after `row` and the key.
CELL_FIELDS = [
    pa.field("column", pa.string()),
    *(pa.field(name, pa.float64()) for name in ("value", "expected", "lower", "upper", "score")),
    pa.field("slip", pa.string()),
]
_MODEL_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "formula": pa.string(),
        "by": pa.list_(pa.string()),
        "reason": pa.string(),
        "habits": pa.list_(pa.float64()),
    }
)


class Found(NamedTuple):
    flags: Flags  # strongest first
    keys: Source  # for each flag
    shown: Source | None  # the whole rows of the strongest flags, with ROW


class Scan:
    """The result of `scan`. Its tables are frames of the scanned frame's library if that was in memory.

    For a lazy frame, a DuckDB relation or a Spark frame they are pyarrow Tables.
    """

    def __init__(
        self,
        table: Table,
        rows: int,
        descriptions: Sequence[Description],
        labels: Sequence[Hashable],
        found: Found,
        scores: Callable[[], Floats],
    ) -> None:
        """`labels` are the names of the columns by the numbers that the flags give them."""
        self._library, self._index = LIBRARIES[table.library], getattr(table, "index", None)
        self.rows, self.descriptions, self.found = rows, descriptions, found
        self._labels, self._scores = labels, scores

    def __repr__(self) -> str:
        return f"<Scan: {self.headline}>"

    @property
    def judged(self) -> list[Description]:
        return [each for each in self.descriptions if each.reason is None]

    @property
    def headline(self) -> str:
        if not self.judged:
            return "No column could be judged."
        cells, columns = sum(each.judged for each in self.judged), counted(len(self.judged), "column")
        return f"{counted(cells, 'cell')} judged in {columns}, {len(self.arrow):,} flagged."

    @cached_property
    def arrow(self) -> pa.Table:
        """`cells` as a pyarrow Table."""
        flags, keys, names = self.found.flags, self.found.keys, list(map(str, self._labels))
        slips = [
            NAMES[slip] if partner == NO_COLUMN else f"swap with {names[partner]}"
            for slip, partner in zip(flags.slips, flags.partners, strict=True)
        ]
        own = [
            [names[each] for each in flags.columns],
            flags.values,
            flags.expected,
            flags.lower,
            flags.upper,
        ]
        cells = pa.table([*own, flags.scores, slips], schema=pa.schema(CELL_FIELDS))
        return pa.table(
            [flags.rows, *map(keys.column, keys.names), *cells.columns],
            ["row", *map(str, keys.names), *cells.column_names],
        )

    @cached_property
    def cells(self) -> Any:
        """The flagged cells, strongest first.

        `row` is the position of the cell's row, from 0, and the key follows it. A sound value would lie
        between `lower` and `upper` with a chance of 99%. `slip` is a guess at what happened, or null.
        """
        return self._library.from_arrow(self.arrow, ["row", *self.found.keys.names])

    @cached_property
    def scores(self) -> Any:
        """The score of every cell: a row for each row, and a column for each judged column.

        Higher is more suspect, and null is not judged. A table that is not in memory is read again for this.
        """
        labels, scores = [each.column for each in self.judged], self._scores()
        columns = {
            str(label): pa.array(each, from_pandas=True) for label, each in zip(labels, scores, strict=True)
        }
        frame = self._library.from_arrow(pa.table(columns), labels)
        return frame if self._index is None else frame.reindex(range(self.rows)).set_axis(self._index)

    @cached_property
    def models(self) -> Any:
        """A row for each numeric column: `formula` and `by` as `audit` takes them, or a `reason`.

        `habits` are the values that would often stand out, but are too frequent to be slips.
        """
        return self._library.from_arrow(pa.Table.from_pylist(self.model_records(), _MODEL_SCHEMA))

    def model_records(self) -> list[dict[str, Any]]:
        return [
            {
                "column": str(each.column),
                "formula": each.formula,
                "by": None if each.reason else list(map(str, each.by)),
                "reason": each.reason,
                "habits": None if each.reason else list(each.habits),
            }
            for each in self.descriptions
        ]

    def write_flagged(self, path: str | os.PathLike[str]) -> None:
        """Write `cells`: as CSV or xlsx if the name ends so, and else as Parquet.

        `path` is local, or a URI that pyarrow's file systems take. The file appears whole or not at all.
        """
        if PurePath(path).suffix.lower() in SPREADSHEET_SUFFIXES:
            write_spreadsheet(self.arrow.to_reader(), path)
            return
        import pyarrow.parquet as pq  # Slow to import, and many scans write nothing.

        with atomic_output(path) as stream:
            pq.write_table(self.arrow, stream)
