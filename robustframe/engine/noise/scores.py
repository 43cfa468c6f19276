"""Rows judged under the table's noise: their p-values, and whether they may be flagged.

Regressions and series share this rule. The first look is at the residual, under the tail of its side. The few
rows that are several times off get a second look, at their ratio. Neither excuses a row that is impossible,
or beyond anything else in the table. A usual zero is never rarer than its chance.
"""

from typing import NamedTuple

import numpy as np

from robustframe.engine import flags, student
from robustframe.engine.lazy import lazy
from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.ratios import (
    LEAST_FACTOR,
    NO_ROWS,
    WIDE,
    SecondLook,
    too_large,
    too_small,
)
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options

# A tail takes at most this factor off the evidence that a row stands out from its group.
_MOST_DISCOUNT = 10.0

# Under a learned tail, a flagged row is also among the table's rarest: its p-value is this share of alpha.
# For a row that is this many times off, so much is at stake that alpha itself will do.
_RARE, _GROSS_FACTOR = 0.4, 4.999

# A value that is this many times too small has all but vanished, and stands out this much sooner.
_VANISHED, _SOONER = 99.99, 30.0

# A ratio lowers a p-value by at most a power of half the row's factor, since a heavy tail gets that far
# now and then. This is the power where noise is wide or skewed. Elsewhere the ratio adds little: it is 1.
_POWER_OF_AMOUNTS = 4.0

# Noise that does not stop at zero gets there from within so many deviations, and this often from farther.
ZERO_REACH, _CROSSES_FROM_AFAR = 4.5, 2e-5

# An impossible row has this p-value, which a table of any size flags.
_IMPOSSIBLE = 1e-12

# Up to this share of the expected size, a value of the other sign counts as a badly rounded zero.
_ALL_BUT_ZERO = 1e-3


class Cap(NamedTuple):
    """Some rows, and the most that their two-sided p-values can be."""

    rows: Ints
    p_values: Floats


class Scores:
    """A subclass says what was expected of some rows: from a line, or from the other values of a series.

    Each result column is the attribute of the same name.
    """

    noise: Noise
    options: Options
    y: Floats
    positions: Ints  # where each row stands in the table
    status: lazy[np.ndarray]
    without_line: lazy[Bools]  # the rows for which even a fitted value would mean nothing
    fitted: lazy[Floats]
    scale: lazy[Floats]
    score: lazy[Floats]  # how far the row is off, in standard deviations
    statistic: lazy[Floats]  # the same with rounding forgiven and skew undone, which under normal noise is t
    null: lazy[Floats]  # rows of stretch, degrees of freedom and normaliser, for that t

    # Only ratios, signs and zeros need these.
    size: lazy[Floats]  # the expected value's, with a floor
    deviation: lazy[Floats]  # the standard deviation of the residual

    def is_near_zero(self, rows: Ints | slice) -> Bools:
        """Whether what is expected of these rows cannot be told from zero, so that they have no ratio."""
        return np.asarray(self.expected[rows] == 0.0)

    @lazy
    def residual(self) -> Floats:
        return self.y - self.fitted

    @lazy
    def expected(self) -> Floats:
        """The value against which the row is scored."""
        return self.fitted

    @lazy
    def zero_chance(self) -> Floats | float:
        """The chance that the row is zero, where zeros are usual; else 0."""
        return 0.0

    @lazy
    def normal_p_value(self) -> Floats:
        """Two-sided, if the noise were normal."""
        return student.two_sided(self.statistic, *self.null[1:])

    @lazy
    def tail_p_value(self) -> Floats:
        return self.noise.tails.widen(self.statistic, self.normal_p_value)

    @lazy
    def far_above(self) -> SecondLook:
        """The rows that are several times as large as expected, with either sign."""
        tail = self.noise.ratios.large
        if tail is None:
            return NO_ROWS
        rows = np.flatnonzero(np.abs(self.y) > LEAST_FACTOR * self.size)
        if not len(rows):
            return NO_ROWS
        return tail.look(rows, too_large(self.y[rows], self.size[rows], self.deviation[rows]))

    @lazy
    def far_below(self) -> SecondLook:
        """In a column of one sign, the rows that are several times nearer to zero, or beyond it."""
        ratios, sign = self.noise.ratios, self.noise.sign
        if ratios.small is None:
            return NO_ROWS
        nearer_to_zero = np.less if sign > 0 else np.greater
        rows = np.flatnonzero(nearer_to_zero(LEAST_FACTOR * self.y, self.expected))
        if not len(rows):
            return NO_ROWS
        y, expected, deviation = sign * self.y[rows], sign * self.expected[rows], self.deviation[rows]
        ratio = too_small(y, expected, self.size[rows], deviation, ratios.step)
        crosses = (expected < ZERO_REACH * deviation) & (self._has_other_sign(rows) | self.noise.crosses_zero)
        spared = (y <= 0.0) & ratios.spares_zeros
        ratio.factors[crosses | spared | self.is_near_zero(rows)] = 1.0
        return ratios.small.look(rows, ratio)

    @lazy
    def unheard_of(self) -> list[Cap]:
        """The rows beyond a horizon, and the impossible ones."""
        noise, caps = self.noise, []
        for horizon, side in zip(noise.horizons, (-1.0, 1.0), strict=True):
            if horizon is not None and len(rows := np.flatnonzero(side * self.score > horizon.start)):
                # A score may also be far out because its group is too small to know its scale.
                sizes, (stretch, dof, normaliser) = np.abs(self.score[rows]), self.null[:, rows]
                by_chance = student.two_sided(sizes / stretch, dof, normaliser)
                caps.append(Cap(rows, np.maximum(horizon.p_values(sizes), by_chance)))
        if len(self.impossible):
            caps.append(Cap(self.impossible, np.full(len(self.impossible), _IMPOSSIBLE)))
        return caps

    @lazy
    def impossible(self) -> Ints:
        """The rows that are wrong whatever their scores: here, those of a sign that no sound value has."""
        if not self.noise.stops_at_zero:
            return NO_ROWS.rows
        rows = np.flatnonzero(self.y < 0.0 if self.noise.sign > 0 else self.y > 0.0)
        return rows[self._has_other_sign(rows)]

    def _has_other_sign(self, rows: Ints) -> Bools:
        return np.asarray(-self.noise.sign * self.y[rows] > _ALL_BUT_ZERO * self.size[rows])

    def _combined(self, first: Floats, *looks: SecondLook) -> Floats:
        """Two-sided p-values after these looks and the chance of a zero, for the side that was asked for."""
        caps: list[Cap | SecondLook] = [*looks, *self.unheard_of]
        p_values = first.copy() if any(len(cap.rows) for cap in caps) else first
        for cap in caps:
            p_values[cap.rows] = np.minimum(p_values[cap.rows], cap.p_values)
        if self.noise.zeros is not None:
            p_values = np.maximum(p_values, np.where(self.y == 0.0, self.zero_chance, 0.0))
        if self.options.side == "both":
            return p_values
        beyond = self.statistic > 0 if self.options.side == "high" else self.statistic < 0
        return np.where(beyond, 0.5 * p_values, 1.0 - 0.5 * p_values)

    @lazy
    def p_value(self) -> Floats:
        """How rare the row is in the table."""
        return self._combined(self.tail_p_value, *map(self._limited, (self.far_above, self.far_below)))

    def _limited(self, look: SecondLook) -> SecondLook:
        """With no p-value lower than a ratio may make that of the first look."""
        if look is NO_ROWS:
            return look
        rows = look.rows
        wide = self.deviation[rows] > WIDE * self.size[rows]
        powers = np.where(wide | (self.noise.skew < 1.0), _POWER_OF_AMOUNTS, 1.0)
        least = self.tail_p_value[rows] * (2.0 / look.factors) ** powers
        if look is self.far_below:
            least[self._has_other_sign(rows)] = _CROSSES_FROM_AFAR
        return look._replace(p_values=np.maximum(look.p_values, least))

    @lazy
    def group_p_value(self) -> Floats:
        """How far the row stands out from its group, with little allowance for tails. At most `p_value`."""
        first, above, below = self.tail_p_value, self.far_above, self.far_below
        if self.noise.tails.heavy:
            first = np.minimum(first, _MOST_DISCOUNT * self.normal_p_value)
        elif above is below is NO_ROWS:
            return self.p_value
        sooner = np.where(below.factors >= _VANISHED, _SOONER, 1.0)
        return self._combined(first, above, below._replace(p_values=below.p_values / sooner))

    @lazy
    def outlier(self) -> Bools:
        """Whether the row may be flagged. Unless there is a cutoff, `flags` has the last word."""
        options = self.options
        # The paper's line through all rows is no measure of any of them.
        fitted = self.fitted if options.refit else self.expected
        residual = self.residual if options.refit else self.y - fitted
        if options.cutoff is None:
            possible = self._is_rare()
        else:
            usual_zero = (self.y == 0.0) & (self.zero_chance > options.alpha)
            possible = (np.abs(residual) > options.cutoff * self.scale) & ~usual_zero
        return possible & flags.matters(self.y, fitted, residual, options)

    def _is_rare(self) -> Bools:
        alpha = self.options.alpha
        if not self.noise.tails.heavy:
            return self.p_value <= alpha
        rare = self.p_value <= _RARE * alpha
        for look in (self.far_above, self.far_below):
            gross = look.rows[look.factors >= _GROSS_FACTOR]
            rare[gross] = self.p_value[gross] <= alpha
        return rare

    def flagged_alone(self, group_rows: Ints | float, table_rows: int) -> Bools:
        """With one discovery among n rows, Benjamini and Hochberg ask for a p-value of alpha/n."""
        options = self.options
        if options.cutoff is not None:
            return self.outlier
        if options.scope == "table":
            return np.asarray(self.outlier & (self.p_value <= options.alpha / table_rows))
        return np.asarray(self.outlier & (self.group_p_value <= options.alpha / group_rows))
