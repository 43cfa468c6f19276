"""pandas DataFrames."""

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.errors import RobustFrameError
from robustframe.hosts.memory import Library, require_distinct
from robustframe.hosts.table import Column, Labels
from robustframe.kernels.views import Ints

_NULLABLE: dict[pa.DataType, Any] = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
_TEXT: Any = pd.Series([""]).dtype  # `str` from pandas 3 on; before, `object`.
_NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, UnicodeError)


class Pandas(Library):
    name = "pandas"

    def source(self, frame: pd.DataFrame) -> Source:
        """The named levels of the index count as columns."""
        columns = frame.columns.tolist()
        if frame.columns.nlevels > 1:  # A column added under one label is padded with empty ones.
            columns = [label[0] if set(label[1:]) == {""} else label for label in columns]
        levels = [name for name in frame.index.names if name is not None and name not in columns]

        def convert(name: Hashable) -> pa.Array | pa.ChunkedArray:
            return _to_arrow(frame.index.get_level_values(name) if name in levels else frame[name], name)  # type: ignore[arg-type]

        return Source(columns + levels, len(frame), convert)

    def attach(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
        added = pd.DataFrame(
            {name: _from_column(column) for name, column in columns.items()}, frame.index, copy=False
        )
        if (depth := frame.columns.nlevels) > 1:
            added.columns = pd.MultiIndex.from_tuples([(name, *[""] * (depth - 1)) for name in columns])
        added.columns.names = frame.columns.names
        # As pandas's own methods do, carry over attrs and what a subclass keeps.
        return pd.concat([frame, added], axis=1).__finalize__(frame)  # type: ignore[no-any-return,operator]

    def take(self, frame: pd.DataFrame, positions: Ints) -> pd.DataFrame:
        return frame.take(positions)

    def export(self, frame: pd.DataFrame, positions: Ints) -> pa.Table:
        """The index becomes columns, which pandas turns back into the index when it reads them."""
        labels = [str(label) for label in self.source(frame).names[: frame.shape[1]]]
        require_distinct(labels)
        rows = frame.take(positions).set_axis(labels, axis=1)
        for j, dtype in enumerate(frame.dtypes):
            if _is_foreign(dtype):
                rows.isetitem(j, _typed(frame.iloc[:, j], positions))
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        taken = [
            _typed(level, positions) if _is_foreign(level.dtype) else level.take(positions)
            for level in levels
        ]
        rows.index = pd.MultiIndex.from_arrays(
            taken, names=[n if n is None else str(n) for n in frame.index.names]
        )
        table = pa.Table.from_pandas(rows, preserve_index=True)
        return _readable(table, [*frame.dtypes, *(level.dtype for level in levels)])

    def from_arrow(self, table: pa.Table, labels: Labels = ()) -> pd.DataFrame:
        # An integer or Boolean column with nulls would otherwise turn into floats or objects.
        columns = {
            name: column.to_pandas(types_mapper=_NULLABLE.get if column.null_count else None)
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        own = {name: label for name, label in zip(columns, labels, strict=False) if name == str(label)}
        return pd.DataFrame({own.get(name, name): column for name, column in columns.items()}, copy=False)

    def snapshot(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.copy(deep=False)

    def index(self, frame: pd.DataFrame) -> Any:
        return frame.index


PANDAS = Pandas()


def _to_arrow(values: "pd.Series[Any] | pd.Index[Any]", name: Hashable) -> pa.Array | pa.ChunkedArray:
    dtype = values.dtype
    try:
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            return pa.array(values.to_numpy().astype(dtype.newbyteorder("="), copy=False))
        return pa.array(values.to_numpy() if isinstance(dtype, pd.SparseDtype) else values, from_pandas=True)
    except _NOT_CONVERTIBLE as error:
        raise RobustFrameError(
            f"Column {name!r} mixes kinds of value, or holds a kind that cannot be read. "
            f"Convert it to numbers, dates or text. ({error})"
        ) from None


def _is_foreign(dtype: Any) -> bool:
    """Whether Arrow has no one type that is sure to hold a column of this dtype."""
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.inferred_type.startswith("mixed")
    return isinstance(dtype, pd.SparseDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "Oc")


def _typed(values: "pd.Series[Any] | pd.Index[Any]", positions: Ints) -> Any:
    """Some Python objects, in the type of their whole column; as text if that has none, or no values."""
    objects = np.asarray(values)
    try:
        column = pa.array(objects, from_pandas=True).take(positions)
    except _NOT_CONVERTIBLE:
        column = pa.array(pd.array(objects[positions], dtype="string"))
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    if pa.types.is_string(column.type):
        return pd.array(column.to_numpy(zero_copy_only=False), dtype="string")
    return pd.arrays.ArrowExtensionArray(column)


def _readable(table: pa.Table, dtypes: Sequence[Any]) -> pa.Table:
    """Have pandas read as objects what `_typed` converted, and nested dtypes, whose names it cannot parse."""
    described = table.schema.pandas_metadata
    for entry, kind, dtype in zip(described["columns"], table.schema.types, dtypes, strict=True):
        if entry["numpy_type"].endswith("[pyarrow]") and (_is_foreign(dtype) or pa.types.is_nested(kind)):
            entry["numpy_type"] = "Int64" if kind == pa.int64() else "object"  # Floats would round long ids.
    return table.replace_schema_metadata({"pandas": json.dumps(described)})


def _from_column(column: Column) -> Any:
    if isinstance(column, np.ndarray):
        return column
    if column.type in _NULLABLE:
        return _NULLABLE[column.type].__from_arrow__(column)
    if hasattr(_TEXT, "__from_arrow__"):
        return _TEXT.__from_arrow__(column)
    return column.to_pandas().to_numpy()
