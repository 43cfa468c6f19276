"""The hosts that behavioural tests run on. To add one, subclass `Engine` and list it in `ENGINES`."""

from abc import ABC, abstractmethod

import pandas as pd
import polars as pl
import pyarrow as pa

import robustframe as rf

# What a test may ask for with `pytest.mark.needs(...)`.
FEATURES = {
    "eager": "a frame in memory, as rf.fit takes",
    "frames": "a frame that rf.flagged and rf.write_flagged take",
    "text predictors": "text, categorical and Boolean predictors, and formulas",
}


class Engine(ABC):
    name: str
    lacks: frozenset[str] = frozenset()

    @abstractmethod
    def from_arrow(self, table):
        """The host's frame of a pyarrow Table."""

    @abstractmethod
    def to_arrow(self, frame):
        """A pyarrow Table of the host's frame."""

    def frame(self, data):
        """The host's frame of a pyarrow Table, a dict of columns or a plain pandas frame."""
        return self.from_arrow(pa.table(data))

    def to_pandas(self, frame):
        return self.to_arrow(frame).to_pandas(
            ignore_metadata=True, types_mapper={pa.bool_(): pd.BooleanDtype()}.get
        )

    def audit(self, data, *args, **options):
        """The audit of `data` on this host, as pandas in input order. A host with no order overrides this."""
        return self.to_pandas(rf.audit(self.frame(data), *args, **options))


class Pandas(Engine):
    name = "pandas"

    def from_arrow(self, table):
        return table.to_pandas(ignore_metadata=True, date_as_object=False)

    def to_arrow(self, frame):
        return pa.Table.from_pandas(frame, preserve_index=False)


class Polars(Engine):
    name = "polars"

    def from_arrow(self, table):
        return pl.from_arrow(table)

    def to_arrow(self, frame):
        return frame.to_arrow()


class Arrow(Engine):
    name = "arrow"

    def from_arrow(self, table):
        # Two chunks, as a table read from a file has several.
        middle = len(table) // 2
        return pa.concat_tables([table[:middle], table[middle:]])

    def to_arrow(self, frame):
        return frame


ENGINES = {engine.name: engine for engine in [Pandas(), Polars(), Arrow()]}
