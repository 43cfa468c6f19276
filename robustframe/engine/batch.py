"""Copying rows out of the table: whole groups in canonical order to be fitted, or any rows to be scored."""

from dataclasses import dataclass

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.rows import UNSEEN_LEVEL, Groups, Rows
from robustframe.engine.status import Status
from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.ordering import pack_keys, unpack_keys
from robustframe.kernels.views import Bools, Floats, Ints


@dataclass(frozen=True)
class Values:
    """Some rows of a table, with dummies and the intercept written out."""

    positions: Ints  # where each row stands in the table
    table: Floats  # table[j]: the predictors, then y; WIDTH spare floats follow each
    remainders: dict[int, Floats]  # by predictor, until `move_origins` adds them in
    weights: Floats | None
    status: np.ndarray  # OK, or what keeps a row from being scored under any model

    @property
    def y(self) -> Floats:
        return self.table[-1, : len(self.positions)]

    def move_origins(self, origins: Floats, groups: Ints) -> None:
        """Measure predictors from each group's origin, which makes room for their remainders."""
        count = len(self.positions)
        for j in {*self.remainders, *np.flatnonzero(origins.any(axis=0))}:
            self.table[j, :count] -= origins[groups, j]
            self.table[j, :count] += self.remainders.pop(j, 0.0)


@dataclass(frozen=True)
class Batch:
    """Whole groups. Each begins with its `sizes[g]` rows to fit, sorted by value; its other rows follow.

    The order makes every sum and every random draw independent of the order of the input.
    """

    values: Values
    offsets: Ints
    sizes: Ints
    intercept: bool

    @lazy
    def groups(self) -> Ints:
        """The group of each row."""
        if len(self.sizes) == 1:  # Zeros that are only read take no memory, and the group may be huge.
            return np.zeros(self.offsets[-1], np.int64)
        return np.arange(len(self.sizes)).repeat(self.offsets[1:] - self.offsets[:-1])

    @lazy
    def held_out(self) -> Bools | None:
        """The rows that are not fitted, if there are any."""
        if self.sizes.sum() == self.offsets[-1]:
            return None
        return np.arange(self.offsets[-1]) >= (self.offsets[:-1] + self.sizes)[self.groups]


def gather_rows(rows: Rows, positions: Ints) -> Values:
    columns = _take(rows, positions)
    return _write_out(rows, columns, _status(rows, columns), positions, np.arange(len(positions)))


def gather_groups(rows: Rows, groups: Groups) -> Batch:
    columns = _take(rows, groups.order)
    status = _status(rows, columns)
    fitted = status == Status.OK.value
    if rows.train is not None:
        fitted &= rows.train[groups.order]

    keys, sizes = (columns[0] + 0.0).view(np.uint64), np.empty(len(groups), np.int64)  # −0.0 + 0.0 is 0.0.
    row_bits = len(keys).bit_length()
    pack_keys(keys, fitted, groups.offsets, len(groups).bit_length(), row_bits, sizes)
    keys.sort()
    order = np.empty(len(keys), np.int64)
    unpack_keys(keys, row_bits, columns, order, np.empty_like(order))
    del keys
    return Batch(
        _write_out(rows, columns, status, groups.order, order), groups.offsets, sizes, rows.intercept
    )


def _take(rows: Rows, positions: Ints) -> Floats:
    """y, each predictor with its remainder, and the weights, as the rows of one array."""
    parts = [part for predictor in rows.predictors for part in (predictor.values, predictor.remainder)]
    sources = [source for source in (rows.y, *parts, rows.weights) if source is not None]
    columns = np.empty((len(sources), len(positions)))
    for source, column in zip(sources, columns, strict=True):
        source.take(positions, out=column, mode="clip")  # The default mode copies through a buffer.
    return columns


def _status(rows: Rows, columns: Floats) -> np.ndarray:
    status = np.zeros(columns.shape[1], np.int8)
    index = 1
    for predictor in rows.predictors:
        if predictor.dummies is not None:
            status[columns[index] == UNSEEN_LEVEL] = Status.UNIDENTIFIED
        index += 1 + (predictor.remainder is not None)
    status[~np.isfinite(columns).all(axis=0)] = Status.MISSING
    return status


def _write_out(rows: Rows, columns: Floats, status: np.ndarray, positions: Ints, order: Ints) -> Values:
    count, source = len(order), iter(columns)
    table = np.empty((rows.width + 1, count + WIDTH))
    table[:, count:] = 0.0
    next(source).take(order, out=table[-1, :count], mode="clip")
    j, remainders = int(rows.intercept), {}
    table[:j] = 1.0
    for predictor in rows.predictors:
        if predictor.dummies is None:
            next(source).take(order, out=table[j, :count], mode="clip")
        else:
            table[j : j + predictor.width, :count] = (
                next(source)[order] == np.array(predictor.dummies)[:, None]
            )
        if predictor.remainder is not None:
            remainders[j] = next(source)[order]
        j += predictor.width
    weights = None if rows.weights is None else next(source)[order]
    return Values(positions[order], table, remainders, weights, status[order] if status.any() else status)
