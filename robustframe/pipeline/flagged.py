"""The flagged rows of an audited table, and the orders in which people read them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.arguments import one_of, text
from robustframe.columns.source import Source
from robustframe.columns.values import decoded, read_marks
from robustframe.errors import RobustFrameError
from robustframe.hosts.memory import sorting
from robustframe.hosts.table import Order, Picked, Table
from robustframe.kernels.views import Ints

# For each order: the result columns that decide it, and whether the largest absolute value comes first.
# The score settles p-values that are too small to tell apart.
ORDERS = {
    "evidence": [Order("p_value"), Order("score", largest=True)],
    "amount": [Order("residual", largest=True), Order("p_value")],
}


class FlaggedRows(NamedTuple):
    """An audited frame, reduced to what its file holds."""

    flagged: pa.Table  # strongest evidence first
    status_counts: dict[str, int]


class Flagged(NamedTuple):
    rows: Picked  # strongest evidence first
    status_counts: dict[str, int]  # of all rows, flagged or not

    @property
    def file_rows(self) -> FlaggedRows:
        """As an audit file holds them."""
        return FlaggedRows(self.rows.arrow, self.status_counts)


def orders(order: str, prefix: str) -> list[Order]:
    return [each._replace(name=prefix + each.name) for each in ORDERS[one_of(*ORDERS)("order", order)]]


def by_evidence(prefix: str) -> list[Order]:
    return orders("evidence", prefix)


def in_order(rows: Picked, order: str, prefix: str) -> Picked:
    return rows.take(sorting(rows.whole, orders(order, prefix)))


def require_results(names: Sequence[Hashable], prefix: str, needed: Sequence[str]) -> None:
    text("prefix", prefix)
    for name in needed:
        if prefix + name not in names:
            raise RobustFrameError(
                f"The table has no column {prefix + name!r}. Run audit first, with {name!r} among its "
                "columns, and give the same prefix here."
            )


def find_flagged(table: Table, prefix: str, only: str | None = None) -> Flagged:
    """Among all rows of an audited table, or among those where the column `only` is true."""
    require_results(table.names, prefix, ("outlier", "p_value", "score", "status"))
    rows, counts = table.pick(partial(_flagged_in, prefix, only), without=[only] if only else [])
    return Flagged(in_order(rows, "evidence", prefix), dict(sum(counts, Counter())))


def _flagged_in(prefix: str, only: str | None, source: Source) -> tuple[Ints, Counter[str]]:
    flagged = read_marks(source.column(prefix + "outlier"), prefix + "outlier")
    status = source.column(prefix + "status")
    if only is not None:
        wanted = read_marks(source.column(only), only)
        flagged, status = flagged & wanted, status.filter(wanted)
    counts = pc.value_counts(decoded(status).cast(pa.large_string())).to_pylist()
    return np.flatnonzero(flagged), Counter({entry["values"]: entry["counts"] for entry in counts})
