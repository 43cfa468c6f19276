"""What a fit reports about each group beyond its line: standard errors and R²."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustframe.engine.fitting import FittedBatch
from robustframe.engine.influence import ScoredBatch
from robustframe.engine.methods import Family, biweight_moments, family_of, tuning_of
from robustframe.engine.models import Models
from robustframe.engine.status import Status
from robustframe.kernels.biweight import S_TUNING
from robustframe.kernels.design import moments
from robustframe.kernels.linear import ALIASED
from robustframe.kernels.views import Bools, Floats, Ints

# What rounding may leave of a sum of squares that the predictors explain in full.
_UNEXPLAINED = 1e-10


class Statistics(NamedTuple):
    """Arrays with one row for each group. NaN is not known."""

    std_errors: Floats  # [p]
    r_squared: Floats
    own_noise: Floats  # the group's own evidence about its noise, before pooling ...
    noise_dof: Floats  # ... and its degrees of freedom
    at_floor: Bools  # whether that is only the rounding of y


@dataclasses.dataclass(frozen=True)
class GroupFits:
    """All that is kept of fitted groups."""

    models: Models
    statistics: Statistics

    @classmethod
    def of(cls, scored: ScoredBatch) -> "GroupFits":
        fit = scored.fit
        null, kinds = fit.shapes
        at_floor = fit.own_noise <= fit.least_noise
        statistics = Statistics(
            _std_errors(fit), _r_squared(scored), fit.own_noise, null.dof[kinds], at_floor
        )
        return cls(scored.models, statistics)

    @classmethod
    def concatenate(cls, parts: Sequence["GroupFits"]) -> "GroupFits":
        columns = zip(*(part.statistics for part in parts), strict=True)
        return cls(
            Models.concatenate([part.models for part in parts]), Statistics(*map(np.concatenate, columns))
        )

    def take(self, groups: Ints) -> "GroupFits":
        return GroupFits(
            self.models.take(groups), Statistics._make(array[groups] for array in self.statistics)
        )


def _estimated(models: Models) -> Bools:
    """[p] Whether the group has a line, and the term is not aliased in it."""
    ranks = np.where(models.status == Status.OK.value, models.ranks, 0)
    return models.columns.argsort(axis=1) < ranks[:, None]


def coefficients(models: Models, intercept: bool) -> Floats:
    """[p] The lines as people write them: the intercept is the value where every predictor is 0."""
    slopes = models.line[:, :-1].copy()
    if intercept:
        with np.errstate(all="ignore"):
            offsets = models.centres[:, :-1] + models.origins
            slopes[:, 0] += models.line[:, -1] - (slopes * offsets).sum(axis=1)
    return np.where(_estimated(models), slopes, np.nan)


# Below, the group is the last axis of vectors [p] and matrices [p, p], so that numpy's loops are long.
# They are in the units of the design, with each group's predictors in its own order.


def _std_errors(fit: FittedBatch) -> Floats:
    data = fit.data
    errors = np.full((data.count, data.width), np.nan)
    if family_of(fit.options) is Family.MINIMAX:
        return errors
    variances, known = (
        _least_squares_variances(fit) if family_of(fit.options) is Family.SQUARES else _mm_variances(fit)
    )
    np.put_along_axis(errors, data.columns, np.sqrt(np.where(known, variances, np.nan)).T, axis=1)
    errors[fit.scale == 0.0] = 0.0
    errors *= fit.estimates.scale[:, None] * data.spreads[:, -1:] / data.spreads[:, :-1]
    return errors


def _least_squares_variances(fit: FittedBatch) -> tuple[Floats, Bools]:
    """The diagonal of (XᵀX)⁻¹."""
    ones = np.ones(len(fit.batch.groups))
    inverse, known = _invert(_moments(fit, ones, ones)[0])
    contrasts = _contrasts(fit)
    return _dot(_product(contrasts, inverse), contrasts), known


def _mm_variances(fit: FittedBatch) -> tuple[Floats, Bools]:
    """The diagonal of Croux, Dhaene and Hoorelbeke's covariance, over s².

    With u the final residuals over s, u₀ those of the S-estimate, and A = (Xᵀ diag(ψ′(u)) X)⁻¹, that is

        A Xᵀ diag(ψ(u)²) X A − (a vᵀA + A v aᵀ)/n + mean(ρ(u₀)² − ¼)·a aᵀ/n

    where a = A Xᵀ(ψ′(u)·u) / mean(ρ′(u₀)·u₀) and v = Xᵀ(ψ(u)·ρ(u₀)).
    """
    rows, tuning = fit.data.sizes, tuning_of(fit.options)
    per_scale = (1.0 / fit.scale).take(fit.batch.groups) * (fit.roots if fit.roots.size else 1.0)
    u, t = _tapered((fit.batch.values.y - fit.expected) * per_scale, tuning)
    start = fit.lines.predict(fit.data.to_line(fit.estimates.start))
    _, t0 = _tapered((fit.batch.values.y - start) * per_scale, S_TUNING)
    psi, psi_slope, rho = u * t * t, t * (5.0 * t - 4.0), 1.0 - t0 * t0 * t0

    curvature, drift = _moments(fit, psi_slope, psi_slope * u)
    scatter, v = _moments(fit, psi * psi, psi * rho)
    inverse, known = _invert(curvature)
    bread = _product(_contrasts(fit), inverse)
    sandwich = _dot(_product(bread, scatter), bread)
    a = _dot(bread, drift) * rows / _sums(fit, 6.0 * t0 * t0 * (1.0 - t0))
    mixed = sandwich - 2.0 * a * _dot(bread, v) / rows
    variances = mixed + (_sums(fit, rho * rho) / rows - 0.25) * a * a / rows
    if (variances <= 0.0).any():
        # The formula takes mean(ρ) for ½, which in a small group it is not. This form is a sum of squares.
        squares = mixed + _sums(fit, (rho - 0.5) ** 2) * (a / rows) ** 2
        variances = np.where(variances > 0.0, variances, np.maximum(squares, 0.0))
    return variances, known


def _tapered(u: Floats, tuning: float) -> tuple[Floats, Floats]:
    """u held within ±c, and t = 1 − (u/c)²."""
    u = np.clip(u, -tuning, tuning)
    return u, 1.0 - np.square(u / tuning)


def _contrasts(fit: FittedBatch) -> Floats:
    """Each reported coefficient as a combination of the design's, but for a factor."""
    data = fit.data
    contrasts = np.eye(data.width)[:, :, None].repeat(data.count, axis=2)
    if fit.batch.intercept:
        offsets = (data.centres[:, :-1] + data.origins) / data.spreads[:, :-1]
        contrasts[0] -= np.take_along_axis(offsets, data.columns, axis=1).T
    return contrasts


def _moments(fit: FittedBatch, weights: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """Xᵀ diag(weights) X and Xᵀ pulls."""
    count, width = fit.data.count, fit.data.width
    grams, sums = np.zeros((count, width * width)), np.zeros((count, width))
    moments(fit.design, fit.data.work, weights, pulls, grams, sums)
    lower = np.ascontiguousarray(grams.T).reshape(width, width, count)
    return np.where(np.tri(width, dtype=np.bool_)[:, :, None], lower, lower.swapaxes(0, 1)), sums.T


def _dot(rows: Floats, vectors: Floats) -> Floats:
    """Summed term by term: numpy's own order, and so the last bit, depends on the number of groups."""
    return functools.reduce(np.add, (rows[..., j, :] * vectors[..., j, :] for j in range(rows.shape[-2])))


def _product(matrices: Floats, symmetric: Floats) -> Floats:
    return _dot(matrices[:, None], symmetric)


def _invert(matrices: Floats) -> tuple[Floats, Bools]:
    """The inverses, by sweeping, and which columns took part: not those that the earlier ones explain."""
    swept, known = matrices.copy(), np.zeros(matrices.shape[1:], np.bool_)
    for j in range(len(swept)):
        known[j] = swept[j, j] > ALIASED * np.abs(matrices[j, j])
        reciprocal = np.where(known[j], 1.0 / swept[j, j], 0.0)
        column = swept[j] * reciprocal
        swept -= column[:, None] * swept[j]
        swept[j], swept[:, j], swept[j, j] = column, column, -reciprocal
    return -swept, known


def _sums(fit: FittedBatch, values: Floats) -> Floats:
    """The sum over each group's fitted rows."""
    held_out = fit.batch.held_out
    return np.add.reduceat(
        values if held_out is None else np.where(held_out, 0.0, values), fit.batch.offsets[:-1]
    )


def _r_squared(scored: ScoredBatch) -> Floats:
    """(T − E) / (T − E + k·E), where E = Σ w r² and T = Σ w (y − m)² about the w-weighted mean or 0."""
    fit, groups = scored.fit, scored.fit.batch.groups
    weights, factor = _r_squared_weights(fit)
    fitted = (
        fit.lines.predict(scored.models.line) if family_of(fit.options) is Family.MINIMAX else fit.expected
    )
    # A row without weight may be too large to square.
    per_spread = np.where(weights > 0.0, (1.0 / fit.data.spreads[:, -1]).take(groups), 0.0)
    y = (fit.batch.values.y - fit.data.centres[:, -1].take(groups)) * per_spread
    y -= np.where(_has_constant(fit), _sums(fit, weights * y) / _sums(fit, weights), 0.0).take(groups)
    total = _sums(fit, weights * y * y)
    error = _sums(fit, weights * np.square((fit.batch.values.y - fitted) * per_spread))
    constant = np.sqrt(total / fit.data.sizes) <= fit.design.floors
    return np.where(constant, np.nan, np.maximum((total - error) / (total - error + factor * error), 0.0))


def _has_constant(fit: FittedBatch) -> Bools | bool:
    """For statsmodels, dummies that add up to 1 are an intercept too. For lmrob they are not."""
    if fit.batch.intercept or family_of(fit.options) is not Family.SQUARES:
        return fit.batch.intercept
    ones = np.ones(len(fit.batch.groups))
    constant = fit.roots if fit.roots.size else ones
    gram, sums = _moments(fit, ones, constant)
    explained = _dot(_dot(_invert(gram)[0], sums), sums)
    return explained >= (1.0 - _UNEXPLAINED) * _sums(fit, constant * constant)


def _r_squared_weights(fit: FittedBatch) -> tuple[Floats, float]:
    """w and k. Prior weights count in least squares alone, as in statsmodels and in R's lmrob."""
    options = fit.options
    weights = fit.estimates.weight
    if family_of(options) is Family.SQUARES:
        return (weights * fit.roots**2 if fit.roots.size else weights), 1.0
    if family_of(options) is Family.MINIMAX:
        return (weights if options.refit else np.ones_like(weights)), 1.0
    return weights, _consistency(tuning_of(options))


@functools.cache
def _consistency(tuning: float) -> float:
    """E[w]/E[ψ′], with which the robust R² estimates the classical one where the noise is normal."""
    weight, slope, _ = biweight_moments(tuning)
    return weight / slope
