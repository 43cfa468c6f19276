"""Tables in which zero is a usual value, as with claims or fees: whether there is any, and then how much.

Lines are fitted to the rows that are not zero. A zero is judged by how often rows of its expected size are.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine.batch import Batch, Values
from robustframe.engine.design import SPARE_ROWS
from robustframe.kernels.views import Bools, Floats, Ints

# Zeros are set apart from this share of the rows, if there are so many of them and of other values.
_USUAL_SHARE, _FEWEST = 0.1, 3

# Up to this share, zeros are rare. A group's are not usual if they are rare, and this unlikely to be so few.
_RARE_SHARE, _UNLIKELY = 0.02, 1e-3

# A weak normal prior on the curve keeps its slope finite where size alone tells the zeros.
_PRECISION = np.diag([1e-6, 0.1])

# The curve is fitted to bins of log size, within this reach of the typical size.
_BINS_PER_LOG, _REACH = 20, 20.0
_MOST_STEPS = 25

# No rate counts as more than this in the fit, so that one wrong zero cannot flatten the curve.
_MOST_RATE = 10.0


class Zeros(NamedTuple):
    """A row is zero with chance exp(−rate), as a count is. log rate = level + slope·log(expected/size)."""

    size: float  # the median size of the values that are not zero
    scale: float  # their scale about zero, for groups that have too few of their own
    level: float = 0.0
    slope: float = 0.0

    def chance(self, sizes: Floats) -> Floats:
        return np.asarray(np.exp(-np.exp(self.level) * (sizes / self.size) ** self.slope))

    def with_curve(self, sizes: Floats, is_zero: Bools) -> "Zeros":
        """With the curve that fits these rows. A zero is never likelier for being expected larger."""
        # Counts in narrow bins of size are quick to fit, and do not depend on the order of the rows.
        places = np.rint(np.clip(np.log(sizes / self.size), -_REACH, _REACH) * _BINS_PER_LOG).astype(np.int64)
        bins, index = np.unique(places, return_inverse=True)
        rows, zeros = np.bincount(index), np.bincount(index, is_zero)
        design = np.stack([np.ones(len(bins)), bins / _BINS_PER_LOG])
        curve = flat = np.array([np.log(-np.log((zeros.sum() + 0.5) / (rows.sum() + 1.0))), 0.0])
        for _ in range(_MOST_STEPS):  # Fisher's scoring
            rate = np.exp(np.clip(curve @ design, -_REACH, np.log(_MOST_RATE)))
            chance, pull = np.exp(-rate), rate / -np.expm1(-rate)
            information = (design * (rows * chance * rate * pull)) @ design.T + _PRECISION
            gradient = design @ ((rows * chance - zeros) * pull) - _PRECISION @ (curve - flat)
            step = np.linalg.solve(information, gradient)
            curve = curve + step / max(np.abs(step).max(), 1.0)
            if np.abs(step).max() < 1e-4:
                break
        level, slope = curve if curve[1] > 0.0 else flat
        return self._replace(level=float(level), slope=float(slope))


def are_usual(zeros: Ints | int, rows: Ints | int) -> Bools:
    return np.asarray(zeros >= np.maximum(_USUAL_SHARE * rows, _FEWEST))


def are_rare(zeros: Ints | int, rows: Ints | int) -> Bools:
    return np.asarray(zeros < np.maximum(_RARE_SHARE * rows, _FEWEST))


def find_zeros(y: Floats) -> Zeros | None:
    """If zeros are usual among these values, the size of the others."""
    others = y[y != 0.0]
    if len(others) < _FEWEST or not are_usual(len(y) - len(others), len(y)):
        return None
    logs = np.log(np.abs(others))
    centre = np.median(logs)
    # A value that is two standard deviations large, in logarithms, gets a score of 2.
    large = centre + 2.0 * np.median(np.abs(logs - centre)) / special.ndtri(0.75)
    return Zeros(float(np.exp(centre)), float(np.exp(large) / 2.0))


@dataclasses.dataclass(frozen=True)
class BatchWithZeros(Batch):
    """A batch whose zeros follow the rows to fit. A group with too few other rows keeps them in its fit."""

    counted: Bools  # the rows that would be fitted if zeros were not set apart
    zeros: Ints  # how many of those are zero, in each group
    sparse: Bools  # the groups whose line rests on zeros, and so tells nothing of the other values

    def usual_zeros(self, chances: Floats) -> Bools:
        """Whether each group has about as many zeros as its rows' chances suggest, or more."""
        count = len(self.sizes)
        rows = np.bincount(self.groups[self.counted], minlength=count)
        expected = np.bincount(self.groups, np.where(self.counted, chances, 0.0), count)
        return np.asarray(~are_rare(self.zeros, rows) | (special.pdtr(self.zeros, expected) > _UNLIKELY))


def set_apart(batch: Batch) -> BatchWithZeros:
    values, groups = batch.values, batch.groups
    counted = np.ones(len(groups), np.bool_) if batch.held_out is None else ~batch.held_out
    is_zero = counted & (values.y == 0.0)
    zeros = np.bincount(groups[is_zero], minlength=len(batch.sizes))
    enough = batch.sizes - zeros > len(values.table) - 1 + SPARE_ROWS
    order = np.argsort(2 * groups + (~counted | (is_zero & enough[groups])), kind="stable")
    sizes, sparse = batch.sizes - zeros * enough, ~enough & (zeros > 1)
    return BatchWithZeros(
        _reordered(values, order), batch.offsets, sizes, batch.intercept, counted[order], zeros, sparse
    )


def _reordered(values: Values, order: Ints) -> Values:
    spare = np.arange(len(order), values.table.shape[1])
    return Values(
        values.positions[order],
        values.table.take(np.concatenate([order, spare]), axis=1),
        {j: remainder[order] for j, remainder in values.remainders.items()},
        None if values.weights is None else values.weights[order],
        values.status[order],
    )
