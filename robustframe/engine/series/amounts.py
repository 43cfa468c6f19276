"""The scale on which series are compared: logarithms, or shares of the usual size where values have signs."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.series.cells import TimeCells
from robustframe.kernels.views import Bools, Floats, Ints

# Added before the logarithm, as a share of the usual value, so that a zero is far off but not infinitely so.
_OFFSET = 0.02

# A series has signs where more than this share of it, and more than one value, is negative.
_OFTEN_NEGATIVE = 0.02

# A series shows its step once it has moved this often, and in this share of its slots.
_FEWEST_MOVES, _OFTEN_MOVES = 3, 0.05

# A smaller move than this share of the usual value is the rounding of arithmetic.
_LEAST_MOVE = 1e-9

# Infinities count as this many units, which leaves room to add and square them.
FARTHEST = 1e100


class AmountScale(NamedTuple):
    """For each cell, how its series' values are put on the scale of the model."""

    unit: Floats
    signed: Bools
    step: Floats  # the least amount by which the series' values differ, or 0

    def take(self, cells: Ints) -> "AmountScale":
        return AmountScale._make(each[cells] for each in self)

    def transform(self, y: Floats) -> Floats:
        """log(1 + y/unit), mirrored for a stray negative value; y/unit in a series with signs."""
        shares = np.clip(y / self.unit, -FARTHEST, FARTHEST)
        logs = np.copysign(np.log1p(np.abs(shares)), shares)
        return np.where(self.signed, shares, logs) if self.signed.any() else logs

    def restore(self, values: Floats) -> Floats:
        """The inverse of `transform`, which is never negative in a series without signs."""
        shares = np.expm1(np.maximum(values, 0.0))
        return self.unit * (np.where(self.signed, values, shares) if self.signed.any() else shares)

    def stretch(self, y: Floats) -> Floats:
        """How far y moves for a move of 1 on this scale."""
        return self.unit + (np.where(self.signed, 0.0, y) if self.signed.any() else y)


class Amounts:
    """What the history of each series says about the size and the step of its values."""

    def __init__(self, cells: TimeCells) -> None:
        self.series = series = cells.series
        self.y = cells.medians(np.nan_to_num(cells.y, posinf=1e300, neginf=-1e300))
        history = cells.history(self.y)
        count, zeros = series.count(~np.isnan(history)), history == 0.0
        self.typical = np.nan_to_num(series.median(np.where(zeros, np.nan, np.abs(history))), nan=1.0)
        self.signed = series.count(history < 0.0) > np.maximum(_OFTEN_NEGATIVE * count, 1)
        self.mostly_zero = 2 * series.count(zeros) > count

        moves = series.moves(history)
        moved = moves > series.spread(_LEAST_MOVE * self.typical)
        shown = series.count(moved) >= np.maximum(_FEWEST_MOVES, _OFTEN_MOVES * count)
        self.steps = np.where(shown, series.least(np.where(moved, moves, np.nan)), np.nan)

    @property
    def common_step(self) -> float:
        """The step of most series that show one; or 0."""
        steps = np.sort(self.steps[~np.isnan(self.steps)])
        if len(steps) < 2:
            return 0.0
        step = steps[(len(steps) - 1) // 2]
        return float(step) if 2 * np.isclose(steps, step, atol=0.0).sum() > len(steps) else 0.0

    def scale(self, common_step: float) -> AmountScale:
        """A series that seldom moves has the table's step if that divides it, and among zeros a step of 1."""
        multiple = self.typical / common_step
        is_whole = np.isclose(multiple, np.rint(multiple), rtol=_LEAST_MOVE, atol=0.0)
        shares_step = is_whole & (common_step > 0.0)
        unseen = np.where(self.mostly_zero, np.minimum(self.typical, 1.0), 0.0)
        step = np.where(np.isnan(self.steps), np.where(shares_step, common_step, unseen), self.steps)
        unit = np.where(self.signed, self.typical, np.maximum(step, _OFFSET * self.typical))
        return AmountScale(*map(self.series.spread, (unit, self.signed, step)))
