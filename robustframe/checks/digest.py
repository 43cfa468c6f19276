"""A fingerprint of a table's model columns, which tells whether two runs saw the same data."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from robustframe.columns.keys import Grouping, digests
from robustframe.columns.levels import is_category
from robustframe.columns.roles import columns_read
from robustframe.columns.source import Source
from robustframe.hosts.table import Table
from robustframe.options import Options


def columns_used(options: Options, batch: Hashable | None, names: Sequence[Hashable]) -> list[Hashable]:
    """Those of the columns `names` on which the flags depend."""
    return list(dict.fromkeys([*columns_read(options, names), *(() if batch is None else [batch])]))


def digest_of(table: Table, options: Options, batch: Hashable | None) -> str:
    """The sum of a 64-bit hash of each row, so that neither their order nor how they are split matters."""
    columns = columns_used(options, batch, table.names)
    return f"{sum(table.fold(columns, partial(_sum_of_rows, columns))) % 2**64:016x}"


def _sum_of_rows(columns: Sequence[Hashable], source: Source) -> int:
    rows = np.zeros(source.length, np.uint64)
    for name in columns:
        rows = pd.util.hash_array(rows + _hashes(source.column(name, "digest")))
    return int(rows.sum())


def _hashes(column: pa.Array) -> NDArray[np.uint64]:
    if not is_category(column.type):
        return digests([column], len(column))
    grouping = Grouping([column], len(column))  # Text is slow to hash, and mostly repeats.
    return digests(grouping.keys, grouping.count).take(grouping.codes)
