"""The range in which a sound value lies, and the slip that would bring a value back into it."""

import abc

import numpy as np
from numpy.typing import NDArray
from scipy import special

from robustframe.engine.lazy import lazy
from robustframe.engine.noise.ratios import is_small_count, too_large
from robustframe.engine.noise.scores import ZERO_REACH, Scores
from robustframe.engine.slips import name_slips
from robustframe.kernels.views import Floats


class ScoresWithRanges(Scores, abc.ABC):
    """A range inverts the p-value, so a subclass must also say which value has a given score."""

    @abc.abstractmethod
    def value_at_statistic(self, sign: int, size: Floats) -> Floats:
        """The value on that side whose statistic has this size."""

    @abc.abstractmethod
    def value_at_score(self, sign: int, size: Floats) -> Floats:
        """The value on that side whose score has this size."""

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
        """The value on that side of the expected one whose two-sided p-value is alpha."""
        noise, alpha, side = self.noise, self.options.alpha, int(sign > 0)
        tail, horizon = noise.tails[side], noise.horizons[side]
        reach = self.normal_reach if tail is None else np.maximum(self.normal_reach, tail.reach(alpha))
        outward = np.minimum(sign * self.value_at_statistic(sign, reach), self._second_bound(sign))
        if horizon is not None:
            reach = np.maximum(horizon.reach(alpha), self.normal_reach * self.null[0])
            outward = np.minimum(outward, sign * self.value_at_score(sign, reach))
        if noise.zeros is not None:
            outward = np.where(self.zero_chance > alpha, np.maximum(outward, 0.0), outward)
        bound = sign * outward
        # A range stops at zero, unless both the line and the row may rightly have crossed it.
        crossed = (noise.sign * self.fitted < 0.0) & (noise.sign * self.y < 0.0) & (not noise.stops_at_zero)
        stops = (noise.sign * bound < 0.0) & ~crossed
        return np.where(stops, 0.0, bound + 0.0)  # The sum turns −0 into 0.

    def _second_bound(self, sign: int) -> Floats | float:
        """Times `sign`: where the second look at the ratio reaches alpha."""
        ratios, alpha = self.noise.ratios, self.options.alpha
        small, large = ratios.small, ratios.large
        if sign == -self.noise.sign:
            if small is None:
                return np.inf
            expected = self.noise.sign * self.expected
            spared = is_small_count(expected, ratios.step) | self.is_near_zero(slice(None))
            if self.noise.crosses_zero:
                spared |= expected < ZERO_REACH * self.deviation
            widths = np.log1p(self.deviation / self.size)
            return np.where(spared, np.inf, -expected / small.reach(alpha, widths))
        if large is None:
            return np.inf
        factors = large.reach(alpha, too_large(self.y, self.size, self.deviation).widths)
        return np.asarray(factors * np.maximum(self.size, self.deviation))

    @lazy
    def normal_reach(self) -> Floats:
        """The size of a statistic whose p-value is alpha, if the noise were normal."""
        return self._t_quantiles(self.null[1])

    def _t_quantiles(self, dof: Floats) -> Floats:
        """They are slow enough to compute once for each degree of freedom."""
        distinct, index = np.unique(dof, return_inverse=True)
        return np.asarray(special.stdtrit(distinct, 1.0 - 0.5 * self.options.alpha), np.float64)[index]
