"""pyarrow Tables."""

from collections.abc import Sequence

import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.values import workable
from robustframe.hosts.host import EagerHost, require_distinct
from robustframe.kernels.views import Ints
from robustframe.pipeline.results import Column, to_arrow


class ArrowHost(EagerHost):
    name = "pyarrow"

    def source(self, frame: pa.Table) -> Source:
        return Source.of(frame)

    def attach(self, frame: pa.Table, columns: dict[str, Column]) -> pa.Table:
        for name, column in columns.items():
            frame = frame.append_column(name, to_arrow(column))
        return frame

    def without(self, frame: pa.Table, names: Sequence[str]) -> pa.Table:
        return frame.drop_columns(list(names))

    def take(self, frame: pa.Table, positions: Ints) -> pa.Table:
        fields = [field.with_type(workable(field.type)) for field in frame.schema]
        return frame.cast(pa.schema(fields, frame.schema.metadata)).take(positions).cast(frame.schema)

    def export(self, frame: pa.Table, positions: Ints) -> pa.Table:
        require_distinct(frame.column_names)
        return self.take(frame, positions)

    def from_arrow(self, table: pa.Table) -> pa.Table:
        return table
