"""The noise around one model: a Student t on each side, with a width that follows the expected value."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.kernels.cells import NO_COLUMN
from robustframe.kernels.views import Floats, Ints
from robustframe.scanning.columns import FEWEST_VALUES
from robustframe.scanning.lines import Lines
from robustframe.scanning.matrix import Matrix, capped_mean

# Real columns always have some tail, and with under 3 degrees of freedom a tail would excuse any slip.
_DOFS = np.array([3.0, 3.5, 4.0, 5.0, 6.0, 8.0])
# The tail is read from the ratio of a high quantile of the absolute residuals to this one.
_BODY = 0.6

# The width is measured at up to _KNOTS expected values, each from at least _KNOT_ROWS rows.
_KNOTS, _KNOT_ROWS = 6, 100
# No knot is narrower than this share of the widest. Rows that happen to be exact promise too much.
_NARROWEST_KNOT = 0.02
# A side with _SIDE_ROWS rows has a t of its own, which has _SIDE_WEIGHT against the t of both sides.
_SIDE_ROWS, _SIDE_WEIGHT = 100, 0.7
# Rows that tie at a ceiling leave no noise above it, though other rows have some. So a side has a floor.
_NARROWEST_SIDE = 0.4
# A model that has residuals in under this share of some rows is better learned from more rows.
_LEAST_SHARE = 0.02

# An extra is a column that is often 0, such as a bonus. A model heeds at most this many of them.
_EXTRAS = 3
# It must be other than 0 in _EXTRA_ROWS rows, most of which are _UPSET times as far off as a typical row.
_EXTRA_ROWS, _UPSET = 5, 3.0


class Scatter(NamedTuple):
    knots: Floats  # [_KNOTS] expected values on the model's scale, ascending
    widths: Floats  # [_KNOTS] the relative width at each, which is linear between them
    scales: Floats  # [2] below and above the line
    dofs: Floats  # [2]
    extras: Ints  # [_EXTRAS] columns that are often 0, and upset the model where they are not; or NO_COLUMN
    extra_floors: Floats  # [_EXTRAS] the least width of the noise in those rows


def learn_scatter(lines: Lines, matrices: Sequence[Matrix], reach: float) -> Scatter:
    """From the residuals up to the quantile `reach`, in the first matrix that has enough of them."""
    form = lines.form
    for matrix in matrices:
        fitted = lines.predict(matrix)
        residuals = form.response(matrix) - fitted
        known = np.isfinite(residuals)
        if np.count_nonzero(known) >= max(_LEAST_SHARE * len(matrix), FEWEST_VALUES / 2):
            break
    fitted, residuals = fitted[known], residuals[known]
    # Rounding leaves a quarter of a unit on average, even in a row that is exactly on the line.
    stretches = form.knee(matrix) * np.cosh(fitted) if form.logged else 1.0
    rounding = matrix.units[form.y] / 4 / stretches
    sizes = np.sqrt(residuals**2 + rounding**2)
    knots, widths = _widths(fitted, sizes)
    sizes /= np.interp(fitted, knots, widths)
    both = _student(sizes, reach)
    sides = [_side(side, both, reach) for side in (sizes[residuals <= 0], sizes[residuals >= 0])]
    scales, dofs = np.transpose(sides)
    return Scatter(knots, widths, scales, dofs, *_extras(lines, matrices[-1]))


def _extras(lines: Lines, matrix: Matrix) -> tuple[Ints, Floats]:
    """The extras that upset the model most, and the median size of its residuals where each is not 0.

    Pay is hours times rate, but for the rows with a bonus. Slips would not keep to those rows.
    """
    extras, floors = np.full(_EXTRAS, NO_COLUMN), np.zeros(_EXTRAS)
    candidates = np.setdiff1d(np.flatnonzero(matrix.aparts == 0), lines.form.y)
    if not len(candidates):
        return extras, floors
    sizes = np.abs(lines.form.response(matrix) - lines.predict(matrix))
    has_extra = (np.abs(matrix.values[candidates]) > 0) & np.isfinite(sizes)
    is_far = sizes > _UPSET * np.nanmedian(sizes)
    rows, far_rows = has_extra.sum(axis=1), has_extra[:, is_far].sum(axis=1)
    upsetting = np.flatnonzero((rows >= _EXTRA_ROWS) & (far_rows > rows / 2))
    medians = np.array([np.median(sizes[has_extra[each]]) for each in upsetting])
    worst = np.argsort(-medians)[:_EXTRAS]
    extras[: len(worst)], floors[: len(worst)] = candidates[upsetting[worst]], medians[worst]
    return extras, floors


def _side(sizes: Floats, both: Floats, reach: float) -> Floats:
    """The t of one side of the line, drawn towards that of `both` sides."""
    if len(sizes) < _SIDE_ROWS:
        return both
    ratios = np.maximum(_student(sizes, reach) / both, _NARROWEST_SIDE)
    return np.asarray(both * ratios**_SIDE_WEIGHT)


def _widths(fitted: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The knots, and the relative size of the residuals in a bin of rows around each."""
    bins = min(_KNOTS, len(fitted) // _KNOT_ROWS)
    if bins < 2:
        return np.zeros(_KNOTS), np.ones(_KNOTS)
    size = len(fitted) // bins
    rows = fitted.argsort()[np.linspace(0, len(fitted) - 1, size * bins).astype(np.int64)]
    rows = rows.reshape(bins, size)
    # Bins with the same expected value are one.
    knots, merged = np.unique(fitted[rows[:, size // 2]], return_inverse=True)
    if len(knots) == 1:
        return np.zeros(_KNOTS), np.ones(_KNOTS)
    widths = np.bincount(merged, capped_mean(sizes[rows], 0.95)) / np.bincount(merged)
    logs = np.log(np.maximum(widths, _NARROWEST_KNOT * widths.max()))
    logs -= logs.mean()
    # Chance alone gives the logarithm of a bin's width a variance of about 1.5 over its rows.
    logs *= max(0.0, 1 - 1.5 / size / logs.var(ddof=1))
    padded = np.minimum(np.arange(_KNOTS), len(knots) - 1)
    return knots[padded], np.exp(logs[padded])


def _student(sizes: Floats, reach: float) -> Floats:
    """The scale and the degrees of freedom of the t whose quantiles these absolute residuals match."""
    body, tail = np.sort(sizes)[[int(_BODY * len(sizes)), int(reach * len(sizes))]]
    bodies, tails = _quantiles(reach)
    best = np.abs(tails / bodies - tail / body).argmin()
    return np.array([tail / tails[best], _DOFS[best]])


@functools.cache
def _quantiles(reach: float) -> Floats:
    return np.asarray(special.stdtrit(_DOFS, (1 + np.array([[_BODY], [reach]])) / 2))
