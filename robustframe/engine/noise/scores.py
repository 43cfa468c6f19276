"""Rows judged under the table's noise: their p-values, whether they may be flagged, and their ranges.

The first look is at the residual, under the tail of its side. The few rows that are several times off get a
second look, at their ratio. Neither excuses a row that is beyond anything else in the table, in its score or
by its sign. A usual zero is never rarer than its chance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from robustframe.engine import flags, student
from robustframe.engine.deviations import Deviations
from robustframe.engine.lazy import lazy
from robustframe.engine.noise.ratios import (
    LEAST_FACTOR,
    NO_ROWS,
    WIDE,
    SecondLook,
    is_small_count,
    too_large,
    too_small,
)
from robustframe.engine.noise.skew import bend_back
from robustframe.engine.slips import name_slips
from robustframe.kernels.views import Bools, Floats, Ints

# The columns that need no leverages and no null distribution, and so hold for unidentified rows too.
PLAIN_COLUMNS = frozenset({"fitted", "residual", "scale", "fuzzy_cooks_d", "fuzzy_distance", "membership"})

# A tail takes at most this factor off the evidence that a row stands out from its group.
_MOST_DISCOUNT = 10.0

# Under a learned tail, a flagged row is also among the table's rarest: its p-value is this share of alpha.
# For a row that is this many times off, so much is at stake that alpha itself will do.
_RARE, _GROSS_FACTOR = 0.4, 4.999

# A value that is this many times too small has all but vanished, and stands out this much sooner.
_VANISHED, _SOONER = 99.99, 30.0

# The second look lowers a p-value by at most a power of half the row's factor, since a heavy tail gets that
# far now and then. This is the power where noise is wide or skewed. Elsewhere the ratio adds little: it is 1.
_POWER_OF_AMOUNTS = 4.0

# Noise that does not stop at zero crosses it from within so many deviations, and this often from farther.
_CROSSES_ZERO, _CROSSES_FROM_AFAR = 3.5, 2e-5

# Where noise stops at zero, the other sign has this p-value, which a table of any size flags. Up to this
# share of the expected size, such a value may be a zero that was rounded badly.
_WRONG_SIGN, _ALL_BUT_ZERO = 1e-12, 1e-3


class Cap(NamedTuple):
    """Some rows, and the most that their two-sided p-values can be."""

    rows: Ints
    p_values: Floats


class Scores(Deviations):
    """Rows that took no part in the fit. `FittedScores` is for those that did."""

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
        crosses = (expected < _CROSSES_ZERO * deviation) & ((y < 0.0) | self.noise.often_crosses_zero)
        spared = (y <= 0.0) & ratios.spares_zeros
        ratio.factors[crosses | spared | ~ratios.small.covers(ratio.widths)] = 1.0
        return ratios.small.look(rows, ratio)

    @lazy
    def unheard_of(self) -> list[Cap]:
        """The rows beyond a horizon, and those of a sign that no sound value has."""
        noise, caps = self.noise, []
        for horizon, side in zip(noise.horizons, (-1.0, 1.0), strict=True):
            if horizon is not None and len(rows := np.flatnonzero(side * self.score > horizon.start)):
                # A score may also be far out because its group is too small to know its scale.
                sizes, (stretch, dof, normaliser) = np.abs(self.score[rows]), self.null[:, rows]
                by_chance = student.two_sided(sizes / stretch, dof, normaliser)
                caps.append(Cap(rows, np.maximum(horizon.p_values(sizes), by_chance)))
        if noise.stops_at_zero:
            rows = np.flatnonzero(self.y < 0.0 if noise.sign > 0 else self.y > 0.0)
            rows = rows[np.abs(self.y[rows]) > _ALL_BUT_ZERO * self.size[rows]]
            caps.append(Cap(rows, np.full(len(rows), _WRONG_SIGN)))
        return caps

    @lazy
    def zero_chance(self) -> Floats | float:
        """The chance that a row of this size is zero, where zeros are usual; else 0."""
        zeros = self.noise.zeros
        return 0.0 if zeros is None else zeros.chance(self.size) * self.models.usual_zeros.take(self.groups)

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
        first, above, below = self.tail_p_value, self.far_above, self.far_below
        if above is below is NO_ROWS:
            return self._combined(first)
        crossed = self.noise.sign * self.y[below.rows] < 0.0
        least_below = np.where(crossed, _CROSSES_FROM_AFAR, self._least_p_values(below))
        return self._combined(first, above.at_least(self._least_p_values(above)), below.at_least(least_below))

    def _least_p_values(self, look: SecondLook) -> Floats:
        """The least to which the second look may lower its rows' p-values of the first."""
        wide = self.deviation[look.rows] > WIDE * self.size[look.rows]
        powers = np.where(wide | (self.noise.skew < 1.0), _POWER_OF_AMOUNTS, 1.0)
        return np.asarray(self.tail_p_value[look.rows] * (2.0 / look.factors) ** powers)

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
        fitted, residual = (self.fitted, self.residual) if options.refit else (self.expected, self.gap)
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

    @lazy
    def slip(self) -> NDArray[np.int8]:
        """The code of the slip that would explain a row that may be flagged."""
        codes, rows = np.zeros(len(self.y), np.int8), np.flatnonzero(self.outlier)
        if len(rows):
            codes[rows] = name_slips(self.y[rows], self.expected[rows], self.lower[rows], self.upper[rows])
        return codes

    @lazy
    def lower(self) -> Floats:
        return self._bound(-1)

    @lazy
    def upper(self) -> Floats:
        return self._bound(1)

    def _bound(self, sign: int) -> Floats:
        """The value on that side of the line whose two-sided p-value is alpha."""
        noise = self.noise
        outward = np.minimum(self._first_bound(sign), self._second_bound(sign))
        horizon = noise.horizons.high if sign > 0 else noise.horizons.low
        if horizon is not None:
            reach = np.maximum(horizon.reach(self.options.alpha), self._normal_reach * self.null[0])
            outward = np.minimum(outward, self._bound_at(sign, sign * reach * self.deviation))
        if noise.zeros is not None:
            outward = np.where(self.zero_chance > self.options.alpha, np.maximum(outward, 0.0), outward)
        bound = sign * outward
        return np.where(noise.sign * bound < 0.0, 0.0, bound + 0.0)  # The sum turns −0 into 0.

    def _first_bound(self, sign: int) -> Floats:
        """Times `sign`: where the first look at the residual reaches alpha."""
        tail, reach = self.noise.tails.high if sign > 0 else self.noise.tails.low, self._normal_reach
        if tail is not None:
            reach = np.maximum(reach, tail.reach(self.options.alpha))
        gap = self._reshaped(bend_back, sign * reach * self.null[0] * self.deviation) + sign * self.forgiven
        return self._bound_at(sign, gap)

    def _bound_at(self, sign: int, gap: Floats) -> Floats:
        """Times `sign`. The range is that of the other rows, so a row's own pull on the line is undone."""
        pull = np.where(self.leverage > 0.0, self.gap * self.leverage, 0.0)
        return sign * self.expected + np.maximum(sign * (gap - pull) / self.freedom, 0.0)

    def _second_bound(self, sign: int) -> Floats | float:
        """Times `sign`: where the second look at the ratio reaches alpha."""
        ratios, alpha = self.noise.ratios, self.options.alpha
        small, large = ratios.small, ratios.large
        if sign == -self.noise.sign:
            if small is None:
                return np.inf
            expected = self.noise.sign * self.expected
            widths = np.log1p(self.deviation / self.size)
            looked_at = small.covers(widths) & ~is_small_count(expected, ratios.step)
            if self.noise.often_crosses_zero:
                looked_at &= expected >= _CROSSES_ZERO * self.deviation
            return np.where(looked_at, -expected / small.reach(alpha, widths), 0.0)
        if large is None:
            return np.inf
        factors = large.reach(alpha, too_large(self.y, self.size, self.deviation).widths)
        return np.asarray(factors * np.maximum(self.size, self.deviation))

    @lazy
    def _normal_reach(self) -> Floats:
        """The quantile of each row's t, which is slow enough to compute once for each degree of freedom."""
        by_group = 2 * len(self.models) < len(self.y)
        dof = self.models.null[:, :, 1].ravel() if by_group else self.null[1]
        distinct, index = np.unique(dof, return_inverse=True)
        reach = np.asarray(special.stdtrit(distinct, 1.0 - 0.5 * self.options.alpha), np.float64)[index]
        return reach.take(self.null_index) if by_group else reach
