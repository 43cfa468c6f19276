"""What a scan's models expect of single cells, and the density of a value with and without a slip.

A model works on the scale T(v) = asinh(v/c), or on v itself where its knee c is NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Floats, FloatTable, Ints, IntTable

NO_COLUMN = -1

# A value is on a grid if it is this close to it, relative to its size: the rounding of a 32-bit float.
GRID_ERROR = 2e-7
# This share of tenfold values was multiplied after it was rounded, and so ends in 0.
_AFTER_ROUNDING = 0.8
# Digits are exchanged among so many leading pairs.
_EXCHANGES = 3
# A floor comes from few rows, so it counts only if it is this many times the model's own width.
_CLEARLY_WIDER = 1.5


class Ladders(NamedTuple):
    """A row for each model, but the three fields after `start` have one for each model and group."""

    is_last: Ints  # of its column's ladder
    key: Ints
    key_column: Ints  # the column that its key is, or NO_COLUMN
    x: IntTable  # its predictors, then NO_COLUMN
    origin: Ints  # the row of `scaled` that holds column 0 on its scale
    knee: Floats
    unit: Floats
    start: Ints  # the row of its first group
    coefficients: FloatTable  # the intercept, then the slopes
    doubt: Floats
    floors: Floats
    growth: FloatTable  # these five are those of scanning.noise.Scatter
    scales: FloatTable
    dofs: FloatTable
    extras: IntTable
    extra_floors: FloatTable
    areas: FloatTable  # under each side of a t whose peak and width are 1


class Guesses(NamedTuple):
    """The distribution of a sound value in each of some cells: a t on each side of the fitted value."""

    model: Ints
    knee: Floats
    fitted: Floats  # on the model's scale, as the widths are
    expected: Floats  # the same as a value
    low_width: Floats
    high_width: Floats
    low_dof: Floats
    high_dof: Floats
    peak: Floats  # the density at the fitted value


@routine
def _fitted(ladders: Ladders, model: int, line: int, scaled: FloatTable, row: int, hidden: int) -> float:
    """NaN if the model lacks a predictor in this row, or uses the hidden column."""
    if hidden != NO_COLUMN and ladders.key_column[model] == hidden:
        return np.nan
    fitted = ladders.coefficients[line, 0]
    for place in range(ladders.x.shape[1]):
        column = ladders.x[model, place]
        if column == NO_COLUMN:
            break
        if column == hidden:
            return np.nan
        fitted += ladders.coefficients[line, place + 1] * scaled[ladders.origin[model] + column, row]
    return float(fitted)


@routine
def _width(ladders: Ladders, model: int, expected: float) -> float:
    """As scanning.noise.Growth has it."""
    power, size = ladders.growth[model, 0], expected / ladders.growth[model, 1]
    return math.exp(power / 2 * math.log(1 + size * size)) if power else 1.0


@routine
def _floor(ladders: Ladders, model: int, line: int, scaled: FloatTable, row: int) -> float:
    """The least width of the noise in this row: that of its group, and of each extra that it may have."""
    floor = ladders.floors[line]
    for place in range(ladders.extras.shape[1]):
        column = ladders.extras[model, place]
        if column != NO_COLUMN and scaled[column, row] != 0:
            floor = max(floor, ladders.extra_floors[model, place])
    return float(floor)


@kernel
def expect(
    ladders: Ladders, scaled: FloatTable, groups: IntTable, rows: Ints, hidden: Ints, out: Guesses
) -> None:
    """For each cell, go down its ladder from `out.model` to the first model that can predict it."""
    for i in range(rows.size):
        model, fitted, line = out.model[i] - 1, np.nan, 0
        while True:
            model += 1
            group = groups[ladders.key[model], rows[i]]
            if group >= 0:
                line = ladders.start[model] + group
                fitted = _fitted(ladders, model, line, scaled, rows[i], hidden[i])
            if abs(fitted) < np.inf or ladders.is_last[model]:
                break
        knee, expected, stretch = ladders.knee[model], fitted, 1.0
        if knee == knee:
            grown = math.exp(fitted)
            expected, stretch = knee * (grown - 1 / grown) / 2, knee * (grown + 1 / grown) / 2
        width = _width(ladders, model, expected) * ladders.doubt[line]
        rounding = ladders.unit[model] / 2 / stretch
        low = math.sqrt((ladders.scales[model, 0] * width) ** 2 + rounding**2)
        high = math.sqrt((ladders.scales[model, 1] * width) ** 2 + rounding**2)
        floor = _floor(ladders, model, line, scaled, rows[i])
        if floor > _CLEARLY_WIDER * max(low, high):
            low = high = floor
        out.model[i], out.knee[i], out.fitted[i], out.expected[i] = model, knee, fitted, expected
        out.low_width[i], out.low_dof[i] = low, ladders.dofs[model, 0]
        out.high_width[i], out.high_dof[i] = high, ladders.dofs[model, 1]
        out.peak[i] = 1 / (low * ladders.areas[model, 0] + high * ladders.areas[model, 1])


@routine
def _surprise(guesses: Guesses, i: int, value: float) -> tuple[float, float]:
    """(ν + 1)/2 · log(1 + z²/ν), by which the log density of T(v) lies below its peak; and dv/dT."""
    knee, scaled, stretch = guesses.knee[i], value, 1.0
    if knee == knee:
        stretch = math.sqrt(value * value + knee * knee)
        scaled = math.log((abs(value) + stretch) / knee) * (-1.0 if value < 0 else 1.0)
    gap = scaled - guesses.fitted[i]
    z = gap / (guesses.low_width[i] if gap < 0 else guesses.high_width[i])
    dof = guesses.low_dof[i] if gap < 0 else guesses.high_dof[i]
    return (dof + 1) / 2 * math.log(1 + z * z / dof), stretch


@routine
def _density(guesses: Guesses, i: int, value: float) -> float:
    surprise, stretch = _surprise(guesses, i, value)
    return float(guesses.peak[i] * math.exp(-surprise) / stretch)


@kernel
def weigh(guesses: Guesses, values: Floats, surprises: Floats, densities: Floats) -> None:
    for i in range(values.size):
        surprises[i], stretch = _surprise(guesses, i, values[i])
        densities[i] = guesses.peak[i] * math.exp(-surprises[i]) / stretch


@routine
def _multiplied(guesses: Guesses, i: int, value: float, unit: float, factor: float) -> float:
    """The density of the value, if it is a sound value times the factor."""
    original = value / factor
    if abs(factor) >= 1:
        steps = original / unit
        on_grid = abs(steps - np.rint(steps)) <= GRID_ERROR * abs(steps)
        weight = (1 - _AFTER_ROUNDING) / abs(factor) + _AFTER_ROUNDING * on_grid
        return float(_density(guesses, i, original) * weight)
    # Digits were lost, so the original may be anywhere in a wider interval. Take the part nearest the line.
    reach = unit / factor / 3
    nearest = min(max(guesses.expected[i], original - reach), original + reach)
    return min(_density(guesses, i, nearest) / factor, 1 / unit)


@routine
def _exchanged(guesses: Guesses, i: int, value: float, unit: float) -> float:
    """The summed density of the values that two neighbouring digits, exchanged, would turn into this one."""
    whole, place, total = np.rint(abs(value) / unit), 1.0, 0.0
    while place * 10 <= whole < np.inf:
        place *= 10
    left = np.floor(whole / place)
    for _ in range(_EXCHANGES):
        whole, place = whole - left * place, place / 10
        right = np.floor(whole / place)
        if place >= 1 and right != left:
            total += _density(guesses, i, value + (right - left) * 9 * place * (-unit if value < 0 else unit))
        left = right
    return total


@kernel
def weigh_slips(
    guesses: Guesses,
    values: Floats,
    units: Floats,
    factors: Floats,
    shares: Floats,
    digits: float,
    out: Floats,
) -> None:
    """Σ share · density, over the slips that multiply by a factor and the one that exchanges digits."""
    for i in range(values.size):
        total = digits * _exchanged(guesses, i, values[i], units[i])
        for k in range(factors.size if values[i] else 0):
            total += shares[k] * _multiplied(guesses, i, values[i], units[i], factors[k])
        out[i] = total
