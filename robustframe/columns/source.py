"""Some rows of a table as Arrow columns by name, each converted when it is first asked for."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import pyarrow as pa

from robustframe.columns import values
from robustframe.columns.keys import Grouping
from robustframe.errors import RobustFrameError, suggest
from robustframe.kernels.views import Ints

# Begins the name of every column that robustframe adds for its own use.
OWN = "robustframe:"


class Source:
    """It remembers the columns that were read and the groupings that were made, so each is paid for once."""

    def __init__(
        self,
        names: Sequence[Hashable],
        length: int,
        convert: Callable[[Hashable], pa.Array | pa.ChunkedArray],
    ) -> None:
        self.names, self.length, self._convert = names, length, convert
        self._columns: dict[Hashable, pa.Array] = {}
        self._groupings: dict[tuple[Hashable, ...], Grouping] = {}

    @classmethod
    def of(cls, table: pa.Table | pa.RecordBatch) -> "Source":
        return cls(table.column_names, table.num_rows, table.column)

    @classmethod
    def holding(cls, columns: Mapping[Hashable, pa.Array], length: int) -> "Source":
        """Unlike an Arrow table, it takes pandas' labels of any type. It can be pickled."""
        return cls(list(columns), length, dict(columns).__getitem__)

    @classmethod
    def concatenate(cls, parts: Sequence["Source"]) -> "Source":
        first = parts[0]
        columns = {name: values.concatenate([part.column(name) for part in parts]) for name in first.names}
        return cls.holding(columns, sum(part.length for part in parts))

    def column(self, name: Hashable, role: str = "column") -> pa.Array:
        """The column that the option `role` names."""
        if name not in self._columns:
            require_column(name, self.names, role)
            self._columns[name] = _joined(self._convert(name))
        return self._columns[name]

    def grouping(self, keys: Sequence[Hashable], role: str = "by") -> Grouping:
        keys = tuple(keys)
        if keys not in self._groupings:
            self._groupings[keys] = Grouping([self.column(name, role) for name in keys], self.length)
        return self._groupings[keys]

    def take(self, positions: Ints, names: Iterable[Hashable]) -> "Source":
        """Some rows of some columns, with categories as their plain values."""
        columns = {name: values.take(self.column(name), positions) for name in names}
        return Source.holding(columns, len(positions))

    def forget(self) -> None:
        """Free what is remembered."""
        self._columns.clear()
        self._groupings.clear()


def _joined(column: pa.Array | pa.ChunkedArray) -> pa.Array:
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
