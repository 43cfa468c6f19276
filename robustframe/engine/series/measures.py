"""Scales on which series are compared: logarithms, or shares of the usual size for values with signs."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from robustframe.kernels.views import Bools, Floats, Ints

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
        """log(1 + y/unit); but y/unit for a negative value, and in a series with signs."""
        shares = np.clip(y / self.unit, -FARTHEST, FARTHEST)
        return np.log1p(shares, out=shares, where=(shares > 0.0) & ~self.signed)

    def amounts(self, values: Floats) -> Floats:
        """The inverse of `transform`."""
        return self.unit * np.expm1(values, out=values.copy(), where=(values > 0.0) & ~self.signed)

    def expectations(self, values: Floats) -> Floats:
        """As `amounts`, but never negative in a series without signs."""
        shares = np.expm1(np.maximum(values, 0.0))
        return self.unit * (np.where(self.signed, values, shares) if self.signed.any() else shares)

    def wrong_sign(self, values: Floats) -> Bools:
        return (values < 0.0) & ~self.signed

    def slope(self, y: Floats) -> Floats:
        """How far y moves for a move of 1 on this scale."""
        return self.unit + (np.where(self.signed, 0.0, y) if self.signed.any() else y)

    def ticks(self, values: Floats) -> Floats:
        """The step of the amounts, as a move from these values."""
        return self.step / self.slope(self.expectations(values))


class RatioScale(NamedTuple):
    """Logarithms of rows' ratios to a line; or where they have signs, relative differences from it."""

    signed: Bools
    step: Floats

    @classmethod
    def of(cls, count: int, additive: bool) -> "RatioScale":
        """For so many cells. Ratios have no step."""
        return cls(np.full(count, additive), np.zeros(count))

    def take(self, cells: Ints) -> "RatioScale":
        return RatioScale._make(each[cells] for each in self)

    def amounts(self, values: Floats) -> Floats:
        return np.where(self.signed, 1.0 + values, np.exp(values))

    def expectations(self, values: Floats) -> Floats:
        return self.amounts(values)

    def wrong_sign(self, values: Floats) -> Bools:
        """A negative ratio has no logarithm, and so is absent already."""
        return np.zeros(len(values), np.bool_)

    def slope(self, y: Floats) -> Floats:
        return np.where(self.signed, 1.0, y)

    def ticks(self, values: Floats) -> Floats:
        return self.step


Measure: TypeAlias = AmountScale | RatioScale


def is_slight(measure: Measure, values: Floats) -> Bools:
    """Whether each value is under the offset that is added before the logarithm, and so nearly zero."""
    if isinstance(measure, RatioScale):
        return np.zeros(len(values), np.bool_)
    return np.asarray(~measure.signed & (values < math.log(2.0)))
