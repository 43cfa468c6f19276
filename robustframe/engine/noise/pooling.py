"""Small groups borrow evidence about their noise from the others.

This is the empirical Bayes moderation of Smyth (2004), with the exception for hypervariable groups of
Phipson and others (2016).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine.calibration import Null
from robustframe.kernels.views import Bools, Floats, Ints

# A group keeps its own scale where an F test at these levels sets it apart from the pool.
_NOISIER, _QUIETER = 1e-3, 1e-5

_FEWEST_GROUPS = 4
_MOST_DOF = 1000.0

# A scale this many times the median one, or this many times smaller, is in other units or is rounding.
_OTHER_UNITS = 1000.0

# `deflate` acts where groups are this alike and this share of rows lies beyond that many scales, and it
# stops short by a margin, since trimming lowers the estimate.
_ALIKE_DOF, _COMMON, _TRIM, _DEFLATION_MARGIN = 8.0, 0.07, 2.75, 1.1
_FEWEST_RESIDUALS = 300


class Prior(NamedTuple):
    """True variances are distributed as scale²·dof/χ²(dof)."""

    scale: float
    dof: float
    swelling: float = 1.0  # the factor by which common errors swell the groups' own scales


def learn_prior(scales: Floats, dof: Floats) -> Prior | None:
    """Match the mean and variance of the log variances, leaving out the groups that stand apart.

    It starts from all groups. Then a large minority of noisy groups widens the prior, and only a rare
    few are set apart.
    """
    order = np.lexsort((dof, scales))  # Sums in a fixed order.
    order = order[np.isfinite(scales[order])]
    scales, dof = scales[order], dof[order]
    if len(scales) < _FEWEST_GROUPS:
        return None
    logs = 2.0 * np.log(scales) - mean_log_variance(dof)
    sampling = special.polygamma(1, dof / 2)
    comparable = np.abs(np.log(scales / scales[len(scales) // 2])) < np.log(_OTHER_UNITS)
    member = comparable
    for _ in range(10):
        if member.sum() < _FEWEST_GROUPS:
            return None
        prior = _match_moments(logs[member], sampling[member])
        previous, member = member, comparable & belongs(scales, dof, prior, np.arange(len(dof)))
        if (member == previous).all():
            break
    return prior


def mean_log_variance(dof: Floats | float) -> Floats:
    """E log(χ²/dof)."""
    return np.asarray(special.digamma(dof / 2) - np.log(dof / 2))


def _match_moments(logs: Floats, sampling: Floats) -> Prior:
    count, mean = len(logs), logs.mean()
    between = max(logs.var(ddof=1) - sampling.mean(), 0.0)
    # Few groups cannot show that they are alike: add the error of both moments.
    total = between + sampling
    between += total.mean() / count + np.sqrt(2.0 * (total**2).mean() / (count - 1))
    dof = min(2.0 * inverse_trigamma(between), _MOST_DOF)
    return Prior(float(np.exp(0.5 * (mean + mean_log_variance(dof)))), dof)


def inverse_trigamma(value: float) -> float:
    """Newton's method on 1/trigamma, which is almost linear."""
    x = 0.5 + 1.0 / value
    for _ in range(8):
        trigamma = special.zeta(2.0, x)
        x += trigamma * (1.0 - trigamma / value) / (-2.0 * special.zeta(3.0, x))
    return float(x)


def deflate(prior: Prior, residuals: Floats) -> Prior:
    """Correct the prior where outliers are so common that they swell every group's scale.

    One outlier in six rows swells an S-scale by half. If groups are alike, the studentised residuals of all
    of them together show the true scale: their root mean square, once the outliers are trimmed.
    """
    if prior.dof < _ALIKE_DOF or len(residuals) < _FEWEST_RESIDUALS:
        return prior
    sizes = np.abs(residuals) / prior.scale
    if np.count_nonzero(sizes < _TRIM) > (1.0 - _COMMON) * len(sizes):
        return prior
    squares = np.sort(np.square(np.minimum(sizes, 1e3)))
    sums, variance = squares.cumsum(), 1.0
    for _ in range(10):
        kept = max(int(squares.searchsorted(_TRIM**2 * variance)), 1)
        variance = sums[kept - 1] / kept
    swelling = 1.0 / float(np.clip(_DEFLATION_MARGIN * np.sqrt(variance), 0.5, 1.0))
    return Prior(prior.scale / swelling, prior.dof, swelling)


def belongs(scales: Floats, dof: Floats, prior: Prior, kinds: Ints) -> Bools:
    """Whether each group could come from the prior. Group g has dof[kinds[g]] degrees of freedom."""
    distinct, index = np.unique(dof, return_inverse=True)
    low, high = np.sqrt(special.fdtri(distinct, prior.dof, [[_QUIETER], [1.0 - _NOISIER]]))[:, index[kinds]]
    return np.asarray((scales >= low * prior.scale) & (scales <= high * prior.swelling * prior.scale))


def shrink(scales: Floats, dof: Floats, prior: Prior) -> Floats:
    """s̃² = (d₀·s₀² + d·s²) / (d₀ + d)."""
    return prior.scale * np.sqrt((prior.dof + dof * (scales / prior.scale) ** 2) / (prior.dof + dof))


def pooled_null(null: Null, prior: Prior) -> tuple[Floats, Floats]:
    """The stretch and tail of scores under the shrunken scale: between a group's own and a known scale's."""
    share = prior.dof / (prior.dof + null.dof)
    stretch = (1.0 - share) * null.stretch * null.bias + share * null.known_stretch
    return stretch, 1.0 / (1.0 / null.tail + prior.dof) + share * null.known_tail
