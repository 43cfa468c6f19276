"""The loads of a table: the values of its `batch` column, oldest first, and the rows of each."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.checks.sizes import WITHIN_A_DAY
from robustframe.columns.values import is_text, python_values
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Table
from robustframe.kernels.views import Ints
from robustframe.text import padded

# Dates that do not begin with the year, such as 31/12/2025, 12-2025, Q4 2025, 31 Dec 2025 and December 2025.
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|(sep|oct|nov|dec)(t?[eo]m?ber)?)"
)
_PERIOD = r"(\d\d?|(q|h|[ck]?w|week) ?\d\d?)[-/., ]+(19|20)\d\d$"
_YEAR_LAST = rf"(?i)^\s*(\d\d?[-/.]\d\d?[-/.]\d\d|\d\d?[-/]\d{{4}}$|{_PERIOD}|(\d\d?[-/. ]+)?{_MONTH}\b)"

# Fewer times cannot be told from loads that were started by hand.
_FEWEST_EVENTS = 20


class Loads(NamedTuple):
    column: Hashable
    values: pa.Array
    sizes: Ints
    rows: int  # of the whole table
    unmarked: int  # rows whose value is null, and which so belong to no load

    @property
    def label(self) -> str | None:
        """The value that marks the newest load."""
        return str(python_values(self.values[-1:])[0]).removesuffix(" 00:00:00") if len(self.values) else None

    @property
    def times(self) -> pd.DatetimeIndex | None:
        """When each load was, if the values say."""
        values = self.values
        if is_text(values.type):
            times = pd.to_datetime(values.to_pandas(), format="ISO8601", errors="coerce", utc=True)
            return None if times.isna().any() else pd.DatetimeIndex(times)
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            return pd.DatetimeIndex(values.to_pandas(date_as_object=False))
        return None

    @property
    def are_events(self) -> bool:
        """Whether the values are the times of single rows: many in a day, at no regular step."""
        times = self.times if len(self.sizes) >= _FEWEST_EVENTS and np.median(self.sizes) <= 2 else None
        if times is None:
            return False
        steps = times.to_series().diff()
        return bool(steps.median() < WITHIN_A_DAY and steps.value_counts(normalize=True).max() < 0.5)


def find_loads(table: Table, column: Hashable) -> Loads:
    (values,), sizes, _ = table.count_by([column], "batch")
    marked = values.is_valid().to_numpy(zero_copy_only=False)
    rows, unmarked = int(sizes.sum()), int(sizes[~marked].sum())
    if pa.types.is_boolean(values.type):  # Only true marks a newest load, and null is as good as false.
        marked, unmarked = values.fill_null(False).to_numpy(zero_copy_only=False), 0
    values, sizes = values.filter(marked), sizes[marked]
    order = pc.sort_indices(_sortable(values, _ordered_levels(table, column), column)).to_numpy()
    return Loads(column, values.take(order), sizes[order], rows, unmarked)


def _ordered_levels(table: Table, name: Hashable) -> pa.Array | None:
    column = table.layout.column(name, "batch")
    return column.dictionary if pa.types.is_dictionary(column.type) and column.type.ordered else None


def _sortable(values: pa.Array, levels: pa.Array | None, name: Hashable) -> pa.Array:
    """Something that sorts as the loads followed each other."""
    if isinstance(values, pa.ExtensionArray):  # such as the periods of pandas
        return values.storage
    if pa.types.is_nested(values.type):
        raise RobustFrameError(f"batch: column {name!r} holds {values.type}, which has no greatest value.")
    if levels is not None:
        return pc.index_in(values, levels.cast(values.type))
    if not is_text(values.type):
        return values
    misleading = values.filter(pc.match_substring_regex(values, _YEAR_LAST))
    if len(misleading):
        raise RobustFrameError(
            f"batch: column {name!r} holds dates as text, such as {misleading[0].as_py()!r}, whose greatest "
            "is not the newest. Convert it to dates."
        )
    lengths, shapes = pc.utf8_length(values), pc.replace_substring_regex(values, r"\d+", "0")
    if not len(values) or len(pc.unique(lengths)) == 1 < len(pc.unique(shapes)):
        return values  # Ids of one width, such as hexadecimal ones, sort as they are.
    return pa.array(padded(values.to_pylist()))
