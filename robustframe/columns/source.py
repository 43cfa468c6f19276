"""A frame as the stages see it: Arrow columns by name, converted only when asked for."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from robustframe.errors import RobustFrameError, suggest


@dataclass(frozen=True)
class Source:
    names: Sequence[Hashable]
    length: int
    convert: Callable[[Hashable], pa.Array | pa.ChunkedArray]

    @classmethod
    def of(cls, table: pa.Table | pa.RecordBatch) -> "Source":
        return cls(table.column_names, table.num_rows, table.column)

    def column(self, name: Hashable, role: str) -> pa.Array:
        """The column that the option `role` names."""
        require_column(name, self.names, role)
        column = self.convert(name)
        if not isinstance(column, pa.ChunkedArray):
            return column
        if column.num_chunks == 1:
            return column.chunk(0)
        # Joined, the text may be more than 32-bit offsets can address.
        return (column.cast(pa.large_string()) if column.type == pa.string() else column).combine_chunks()


def require_column(name: Hashable, names: Sequence[Hashable], role: str) -> None:
    count = names.count(name)
    if count == 0:
        raise RobustFrameError(f"{role}: there is no column {name!r}. {suggest(name, names)}")
    if count > 1:
        raise RobustFrameError(f"{role}: {count} columns are named {name!r}. Rename all but one.")
