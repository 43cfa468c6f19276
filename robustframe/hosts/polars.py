"""polars DataFrames."""

from collections.abc import Mapping
from typing import cast

import polars as pl
import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.values import to_arrow
from robustframe.errors import RobustFrameError
from robustframe.hosts.memory import Library
from robustframe.hosts.table import Column, Labels
from robustframe.kernels.views import Ints


class Polars(Library):
    name = "polars"

    def source(self, frame: pl.DataFrame) -> Source:
        return Source(frame.columns, frame.height, lambda name: _to_arrow(frame.get_column(cast(str, name))))

    def attach(self, frame: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
        return frame.hstack([pl.Series(name, to_arrow(column)) for name, column in columns.items()])

    def take(self, frame: pl.DataFrame, positions: Ints) -> pl.DataFrame:
        return frame[positions] if len(positions) else frame.clear()

    def export(self, frame: pl.DataFrame, positions: Ints) -> pa.Table:
        return pa.table({column.name: _to_arrow(column) for column in self.take(frame, positions)})

    def from_arrow(self, table: pa.Table, labels: Labels = ()) -> pl.DataFrame:
        return pl.DataFrame(table)

    def snapshot(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.clone()


POLARS = Polars()


def _to_arrow(column: pl.Series) -> pa.Array:
    if column.dtype == pl.Object:
        raise RobustFrameError(f"Column {column.name!r} holds Python objects. Convert it to text or numbers.")
    if column.dtype.is_integer() and str(column.dtype).endswith("128"):  # Arrow has no such types.
        integers, column = column, column.cast(pl.Decimal(38, 0), strict=False)
        if column.null_count() > integers.null_count():
            raise RobustFrameError(
                f"Column {column.name!r} holds integers past 38 digits. Convert it to text."
            )
    return column.rechunk().to_arrow()
