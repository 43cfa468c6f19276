"""pyarrow Tables."""

from collections.abc import Mapping

import pyarrow as pa

from robustframe.columns.source import Source
from robustframe.columns.values import to_arrow, workable
from robustframe.hosts.memory import Library, require_distinct
from robustframe.hosts.table import Column, Labels
from robustframe.kernels.views import Ints


class Arrow(Library):
    name = "pyarrow"

    def source(self, frame: pa.Table) -> Source:
        return Source.of(frame)

    def attach(self, frame: pa.Table, columns: Mapping[str, Column]) -> pa.Table:
        for name, column in columns.items():
            frame = frame.append_column(name, to_arrow(column))
        return frame

    def take(self, frame: pa.Table, positions: Ints) -> pa.Table:
        fields = [field.with_type(workable(field.type)) for field in frame.schema]
        return frame.cast(pa.schema(fields, frame.schema.metadata)).take(positions).cast(frame.schema)

    def export(self, frame: pa.Table, positions: Ints) -> pa.Table:
        require_distinct(frame.column_names)
        return self.take(frame, positions)

    def from_arrow(self, table: pa.Table, labels: Labels = ()) -> pa.Table:
        return table


ARROW = Arrow()
