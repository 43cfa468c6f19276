"""How the rows of each group or load came out, counted on any host."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.source import Source
from robustframe.columns.values import concatenate, decoded, python_values, read_marks, to_floats
from robustframe.engine.status import CHECKED_STATUSES, STATUS_NAMES
from robustframe.findings.periods import checked_in_run, judged_column
from robustframe.kernels.views import Floats, Ints
from robustframe.pipeline.audit import Audit
from robustframe.text import labels

_IS_CHECKED = np.isin(STATUS_NAMES, CHECKED_STATUSES)


class FlagTally(NamedTuple):
    """The rows of one group or load."""

    label: str
    rows: int
    checked: int
    flagged: int
    reason: str  # the commonest status among its unchecked rows, if it has any


class FlagTallies(NamedTuple):
    """An entry for each distinct key, in no order."""

    keys: list[pa.Array]
    statuses: Ints  # [key, status] the number of rows
    flagged: Ints
    least_p: Floats

    @property
    def rows(self) -> Ints:
        return np.asarray(self.statuses.sum(axis=1))

    @property
    def checked(self) -> Ints:
        return np.asarray(self.statuses @ _IS_CHECKED)

    @property
    def worst_first(self) -> Ints:
        """By the number of flagged rows, and then by the strongest evidence."""
        return np.lexsort((self.least_p, -self.flagged))

    def take(self, positions: Ints) -> "FlagTallies":
        keys = [key.take(positions) for key in self.keys]
        return FlagTallies(keys, self.statuses[positions], self.flagged[positions], self.least_p[positions])

    def listed(self) -> list[FlagTally]:
        keys, unchecked = list(map(python_values, self.keys)), self.statuses * ~_IS_CHECKED
        reasons = [STATUS_NAMES[counts.argmax()] if counts.any() else "" for counts in unchecked]
        counts = np.c_[self.rows, self.checked, self.flagged].tolist()
        return [
            FlagTally(labels(key[at] for key in keys), rows, checked, flagged, reasons[at])
            for at, (rows, checked, flagged) in enumerate(counts)
        ]


def tally(audit: Audit, keys: Sequence[Hashable], *, with_history: bool = False) -> FlagTallies:
    """Every key of the table has an entry. Where a check judges some rows, only those are counted."""
    prefix, only = audit.options.prefix, [] if with_history else judged_column(audit)
    names = [prefix + name for name in ("status", "outlier", "p_value")] + only
    parts = audit.table.fold_groups(names, keys, partial(_tally_piece, keys, prefix, only))
    columns, *counts = zip(*parts, strict=True)
    return FlagTallies([concatenate(key) for key in zip(*columns, strict=True)], *map(np.concatenate, counts))


def _tally_piece(keys: Sequence[Hashable], prefix: str, only: Sequence[str], source: Source) -> FlagTallies:
    grouping, rows = source.grouping(keys), checked_in_run(source, only)
    codes, width = grouping.codes[rows].astype(np.int64), len(STATUS_NAMES)
    status = pc.index_in(decoded(source.column(prefix + "status")), pa.array(STATUS_NAMES)).to_numpy()[rows]
    statuses = np.bincount(codes * width + status, minlength=grouping.count * width).reshape(-1, width)
    flagged = read_marks(source.column(prefix + "outlier"), "outlier")[rows]
    least_p = np.full(grouping.count, np.inf)
    np.fmin.at(least_p, codes, to_floats(source.column(prefix + "p_value"))[rows])
    return FlagTallies(
        grouping.keys, statuses, np.bincount(codes[flagged], minlength=grouping.count), least_p
    )
