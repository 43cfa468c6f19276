"""The scores of rows that took part in the fit: their leverage, weight and Cook's distances."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from robustframe.engine.fitting import FittedBatch
from robustframe.engine.lazy import carry_over, lazy
from robustframe.engine.line_scores import LineScores
from robustframe.engine.methods import Family, family_of
from robustframe.engine.models import Models
from robustframe.engine.noise.model import Noise
from robustframe.engine.status import Status
from robustframe.kernels.views import Bools, Floats, Ints

# Where this share of a group and so many rows have no logarithm, the formula is at fault and not the rows.
_WITHOUT_LOGARITHM, _FEWEST_WITHOUT = 0.333, 3

# These attributes follow from the line, and so stay the same under another pool or skew.
_OF_THE_LINE = (
    "fitted",
    "residual",
    "gap",
    "unit",
    "fit_error",
    "leverage",
    "freedom",
    "null_index",
    "unusable",
)
# These follow from the scale too. They stay the same under other tails, horizons and ratios.
_OF_THE_SCALE = ("size", "scale", "null", "deviation", "score", "statistic", "normal_p_value", "status")


class ScoredBatch:
    """A fitted batch with its models, from which `rows` gives the scores of any stretch."""

    def __init__(self, fit: FittedBatch, for_scores: bool = True, models: Models | None = None) -> None:
        self.fit, self.models = fit, fit.models(for_scores) if models is None else models

    def rows(self, part: slice | None = None) -> "FittedScores":
        return FittedScores(self, part or slice(0, len(self.fit.batch.groups)))

    def finish_kernels(self, columns: Iterable[str]) -> None:
        """Run now the kernels that these columns need, and free the memory that only kernels use."""
        # Kernels run on the whole batch when a column first asks for them, even a column of no rows.
        no_rows = self.rows(slice(0, 0))
        for name in ("status", *columns):
            getattr(no_rows, name)
        self.fit.release()

    @lazy
    def often_minus_infinity(self) -> Bools:
        batch = self.fit.batch
        counts = np.bincount(batch.groups[np.isneginf(batch.values.y)], minlength=len(batch.sizes))
        return np.asarray(counts >= np.maximum(_WITHOUT_LOGARITHM * np.diff(batch.offsets), _FEWEST_WITHOUT))

    @lazy
    def least_squares(self) -> "ScoredBatch":
        options = dataclasses.replace(self.fit.options, method="ols")
        return ScoredBatch(FittedBatch(self.fit.lines, options, Noise()))


class FittedScores(LineScores):
    """A stretch of a fitted batch. Rows that `train` held out are among them, scored as new rows."""

    def __init__(self, scored: ScoredBatch, part: slice) -> None:
        self.scored, self.fit = scored, scored.fit
        batch, models = self.fit.batch, scored.models
        super().__init__(batch.values, part, batch.groups[part], models, self.fit.noise, self.fit.options)
        self.held_out = None if batch.held_out is None else batch.held_out[part]

    def under(self, noise: Noise) -> "FittedScores":
        """The same rows under other noise, as `FittedBatch.under`. What still holds is not computed again."""
        same_line = (noise.step, noise.zeros) == (self.noise.step, self.noise.zeros)
        same_models = same_line and noise.prior == self.noise.prior
        same_scale = same_models and noise.skew == self.noise.skew
        scored = ScoredBatch(self.fit.under(noise), models=self.models if same_models else None)
        scores = scored.rows(self.part)
        carry_over(self, scores, *(_OF_THE_LINE if same_line else ()), *(_OF_THE_SCALE if same_scale else ()))
        return scores

    def rows_of(self, groups: Bools) -> Ints | slice:
        """The rows of these groups that were fitted and checked. All rows are a slice, to save a copy."""
        used = (self.status == Status.OK.value) & (groups & ~self.fit.sparse)[self.groups]
        if self.held_out is not None:
            used &= ~self.held_out
        return slice(None) if used.all() else np.flatnonzero(used)

    def _of_fitted(self, values: Floats) -> Floats:
        return values if self.held_out is None else np.where(self.held_out, np.nan, values)

    @lazy
    def expected(self) -> Floats:
        return self.fit.expected[self.part]

    @lazy
    def leverage(self) -> Floats:
        weight, roots = self.fit.estimates.weight[self.part], self.fit.roots
        error = np.minimum(self.fit_error * roots[self.part] if roots.size else self.fit_error, 1e100)
        leverage: Floats = weight * error
        leverage *= error
        leverage[self.fit.whitened.alone[self.part] | (leverage >= 1.0)] = np.nan
        return leverage

    @lazy
    def null_index(self) -> Ints:
        return 2 * self.groups if self.held_out is None else 2 * self.groups + self.held_out

    @lazy
    def judging_scale(self) -> Floats:
        if family_of(self.options) is not Family.SQUARES:
            return self.scale
        borrowed = self.fit.pooled * self.noise.prior.dof if self.noise.prior else 0.0
        dof = (self.models.rows - self.models.ranks - 1.0 + borrowed).take(self.groups)  # Without the row.
        remaining = (dof + 1.0 - (self.gap / self.scale) ** 2 / self.freedom) / dof
        deleted = np.maximum(self.scale * np.sqrt(np.maximum(remaining, 1e-15)), 0.5 * self.unit)
        return deleted if self.held_out is None else np.where(self.held_out, self.scale, deleted)

    @lazy
    def weight(self) -> Floats:
        return self._of_fitted(self.fit.estimates.weight[self.part])

    @lazy
    def fuzzy_distance(self) -> Floats:
        return self._of_fitted(self.fit.one_pass.distance[self.part])

    @lazy
    def fuzzy_cooks_d(self) -> Floats:
        spread = self.models.spreads[:, -1].take(self.groups)
        return self._of_fitted(self.fit.one_pass.cooks[self.part] / spread / spread)

    @lazy
    def membership(self) -> Floats:
        if family_of(self.options) is Family.MINIMAX:
            return super().membership
        one_pass, data = self.fit.one_pass, self.fit.data
        residual = self.y - self._predict(data.to_line(one_pass.line))
        return self._of_fitted(
            self._triangle(residual, (one_pass.envelope * data.spreads[:, -1]).take(self.groups))
        )

    @lazy
    def cooks_d(self) -> Floats:
        """r²h / (p·s²(1 − h)²) of the least-squares fit."""
        plain = self.scored.least_squares.rows(self.part)
        scale = plain.models.scale.take(self.groups) * plain.relative_noise
        standard = np.where(scale > 0.0, plain.gap / scale, 0.0) / plain.freedom
        distance = standard**2 * plain.leverage / self.models.ranks.take(self.groups)
        return self._of_fitted(np.fmin(distance, np.inf))  # It is NaN where the leverage is all but 1.

    @lazy
    def unusable(self) -> np.ndarray:
        """The logarithm of zero is no wrong value in a group that has many, but it cannot be scored."""
        unusable = super().unusable
        if self.held_out is None or not self.scored.often_minus_infinity.any():
            return unusable
        common = np.isneginf(self.y) & self.scored.often_minus_infinity[self.groups]
        return np.where(common, np.int8(Status.MISSING), unusable)

    @lazy
    def without_line(self) -> Bools:
        unusable = np.asarray(self.unusable > 0)
        return unusable if self.held_out is None else unusable | (self.held_out & (self.status > 0))
