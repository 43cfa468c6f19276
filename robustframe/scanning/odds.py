"""A cell's score: the log odds that its value comes from a slip, and not from its model's noise."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from robustframe.engine.slips import FACTORS
from robustframe.kernels.views import Floats
from robustframe.scanning.columns import on_grid
from robustframe.scanning.customs import Customs
from robustframe.scanning.matrix import Matrix
from robustframe.scanning.models import Cells, Guess, Models

# The share of each kind among slips. They are guesses, and were not fitted to any table.
_FACTOR_SHARES = {"x10": 0.1, "/10": 0.1, "x1000": 0.1} | dict.fromkeys(
    ["x100", "/100", "/1000", "x2", "sign"], 0.025
)
_ZERO, _EXCHANGED_DIGITS, _ANOTHER_ROWS, _ANYTHING = 0.1, 0.05, 0.2, 0.2
# "Anything" is spread evenly over this range of logarithms.
_LOG_RANGE = 30.0
# This share of tenfold values was multiplied after it was rounded, and so ends in 0.
_AFTER_ROUNDING = 0.8
_EXCHANGES = 3


class Rates(NamedTuple):
    """The chance that a cell holds a slip, and that it was swapped with another of its row."""

    slip: float
    swap: float


class Evidence:
    """What the models and the customs of the columns say of the cells of one matrix."""

    def __init__(self, matrix: Matrix, models: Models, customs: Mapping[int, Customs], rates: Rates) -> None:
        self.matrix, self.models, self.customs, self.rates = matrix, models, customs, rates
        self.known = np.zeros(matrix.values.shape, np.bool_)
        self.known[matrix.judged] = np.isfinite(matrix.values[matrix.judged])
        self.cells = Cells(*np.nonzero(self.known))
        self._lifts, self.habits, self._marginal = np.zeros((3, *matrix.values.shape))
        self._rests = np.ones(len(matrix.columns))
        for column, custom in customs.items():
            self._lifts[column], self.habits[column] = custom.look_up(matrix.values[column])
            self._rests[column] = custom.rest
        self.alone = models.guess(matrix, self.cells, start=models.last[self.cells.columns])
        self._marginal[self.cells] = self.sound(self.cells, self.alone)

    def sound(self, cells: Cells, guess: Guess) -> Floats:
        """The density of each cell's value if it is sound."""
        values, units = self.matrix.values[cells], self.matrix.units[cells.columns]
        return _with_customs(guess.density(values), self._lifts[cells], self.habits[cells], units)

    def sound_if(self, cells: Cells, guess: Guess, values: Floats) -> Floats:
        """The same, had the cells held these values."""
        lifts, habits = np.empty((2, len(values)))
        for column in np.unique(cells.columns):
            own = cells.columns == column
            lifts[own], habits[own] = self.customs[column].look_up(values[own])
        return _with_customs(guess.density(values), lifts, habits, self.matrix.units[cells.columns])

    def odds(self, cells: Cells, guess: Guess) -> Floats:
        slipped = sum(density for _, density in self.slips(cells, guess))
        return np.asarray(np.log(self.rates.slip * slipped) - np.log(self.sound(cells, guess)))

    def slips(self, cells: Cells, guess: Guess) -> Iterator[tuple[str | None, Floats]]:
        """For each kind of slip: its name if it has one, and its share times the value's density."""
        values, units = self.matrix.values[cells], self.matrix.units[cells.columns]
        rests, is_zero = self._rests[cells.columns], values == 0
        yield "zero", is_zero * _ZERO / units
        yield None, _ANOTHER_ROWS * self._marginal[cells] + _ANYTHING / _LOG_RANGE / (np.abs(values) + units)
        for name, share in _FACTOR_SHARES.items():
            yield name, ~is_zero * share * rests * _multiplied(values, FACTORS[name], guess, units)
        for original in _exchanged(values, units):
            yield None, _EXCHANGED_DIGITS * rests * np.where(original != values, guess.density(original), 0.0)


def _with_customs(density: Floats, lifts: Floats, habits: Floats, units: Floats) -> Floats:
    return np.asarray(np.minimum(density * lifts + habits / units, 1 / units))


def _multiplied(values: Floats, factor: float, guess: Guess, units: Floats) -> Floats:
    """The density of the values, if each is a sound value times the factor."""
    original = values / factor
    if abs(factor) >= 1:
        return guess.density(original) * (
            (1 - _AFTER_ROUNDING) / abs(factor) + _AFTER_ROUNDING * on_grid(original, units)
        )
    # Digits were lost, so the original may be anywhere in a wider interval. Take the part nearest the line.
    reach = units / factor / 3
    nearest = np.clip(guess.expected, original - reach, original + reach)
    return np.minimum(guess.density(nearest) / factor, 1 / units)


def _exchanged(values: Floats, units: Floats) -> Iterator[Floats]:
    """The values with two neighbouring digits exchanged, for each of their first few pairs."""
    whole = np.rint(np.abs(values) / units)
    place = 10.0 ** np.floor(np.log10(np.maximum(whole, 1)))
    left, step = np.floor(whole / place), np.sign(values) * units
    for _ in range(_EXCHANGES):
        whole, place = whole - left * place, place / 10
        right = np.floor(whole / place)
        yield values + (place >= 1) * (right - left) * 9 * place * step
        left = right
