"""The engine's input: a table's model columns as arrays, and its groups."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustframe.engine.lazy import lazy
from robustframe.engine.status import Status
from robustframe.engine.threads import in_parts, run_tasks
from robustframe.errors import RobustFrameError
from robustframe.kernels.ordering import concatenate_ranges, sort_by_code
from robustframe.kernels.views import Bools, Floats, Ints

# A fit's cost grows with the cube of its coefficients; at this many, a group takes up to a second.
MAX_COEFFICIENTS = 128

# A group is held twice as 8-byte numbers while it is fitted: 8 GB at this limit.
MAX_GROUP_CELLS = 500_000_000

# The code of a category that the model has not seen.
UNSEEN_LEVEL = -1.0

# Records are filled so many values at a time, so that they stay in the cache until they are complete.
_COPY_VALUES = 32_768


class Predictor(NamedTuple):
    """One column of x. NaN and infinity are missing."""

    values: Floats
    # What a float64 cannot hold of large integers and times: the column is values + remainder.
    remainder: Floats | None = None
    # For a category, whose values are codes: the codes that get a dummy.
    dummies: range | None = None

    @property
    def width(self) -> int:
        return 1 if self.dummies is None else len(self.dummies)


@dataclass(frozen=True)
class Rows:
    y: Floats
    predictors: tuple[Predictor, ...]
    intercept: bool
    weights: Floats | None = None
    train: Bools | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return self.intercept + sum(predictor.width for predictor in self.predictors)

    @property
    def _columns(self) -> list[Floats]:
        parts = [part for predictor in self.predictors for part in (predictor.values, predictor.remainder)]
        return [column for column in (self.y, *parts, self.weights) if column is not None]

    def prepare(self, threads: int | None = 1) -> None:
        """Compute the lazy attributes now, and not once in each thread."""
        run_tasks(lambda rows: (rows.records, rows.status, rows.fittable), [self], [1.0], threads)

    @lazy
    def records(self) -> Floats:
        """For each row: y, each predictor with its remainder, and the weight.

        A group's rows lie all over the table. Side by side, a row's values cost one cache miss, not one each.
        """
        columns = self._columns
        records = np.empty((len(self), len(columns)))
        step = _COPY_VALUES // len(columns) + 1

        def fill(part: slice) -> None:
            for start in range(part.start, part.stop, step):
                block = slice(start, min(start + step, part.stop))
                for j, column in enumerate(columns):
                    records[block, j] = column[block]

        in_parts(fill, len(self))
        return records

    @lazy
    def status(self) -> NDArray[np.int8] | None:
        """What keeps each row from being scored under any model; None where nothing does."""
        status = np.zeros(len(self), np.int8)
        for predictor in self.predictors:
            if predictor.dummies is not None:
                status[predictor.values == UNSEEN_LEVEL] = Status.UNIDENTIFIED
        status[np.isnan(self.y)] = Status.MISSING  # An infinite y is scored, though not fitted.
        for column in self._columns[1:]:
            finite = np.isfinite(column)
            if not finite.all():
                status[~finite] = Status.MISSING
        return status if status.any() else None

    @lazy
    def fittable(self) -> Bools | None:
        """The rows that may take part in a fit; None where all may."""
        fittable = np.isfinite(self.y)
        if self.train is not None:
            fittable &= self.train
        if self.status is not None:
            fittable &= self.status == Status.OK.value
        return None if fittable.all() else fittable


@dataclass(frozen=True)
class Groups:
    """Group g is the rows order[offsets[g]:offsets[g + 1]]."""

    order: Ints
    offsets: Ints

    @classmethod
    def from_codes(cls, codes: NDArray[np.int32], count: int) -> "Groups":
        order, offsets = np.empty(len(codes), np.int64), np.zeros(count + 2, np.int64)
        sort_by_code(np.ascontiguousarray(codes, np.int32), offsets, order)
        return cls(order, offsets[:-1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def between(self, start: int, stop: int) -> "Groups":
        offsets = self.offsets[start : stop + 1]
        return Groups(self.order[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, groups: Ints) -> "Groups":
        starts = self.offsets[groups]
        offsets = offsets_of(self.offsets[groups + 1] - starts)
        order = np.empty(offsets[-1], np.int64)
        concatenate_ranges(self.order, starts, offsets, order)
        return Groups(order, offsets)


def offsets_of(sizes: Ints) -> Ints:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def check_group_size(rows: int, width: int) -> None:
    if rows * width > MAX_GROUP_CELLS:
        raise RobustFrameError(
            f"A group has {rows:,} rows and {width} coefficients, and rows times coefficients is limited to "
            f"{MAX_GROUP_CELLS:,}, because a group is fitted in memory. "
            "Split it with by, or use fewer predictors."
        )
