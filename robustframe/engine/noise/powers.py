"""The two powers of the noise: how it grows with a row's size, and in which power of y it is symmetric."""

import numpy as np

from robustframe.engine.noise.evidence import Residuals, Standings
from robustframe.engine.noise.gaps import find_detached
from robustframe.engine.noise.skew import straighten
from robustframe.engine.runs import Runs
from robustframe.options import SKEWS

# A score beyond this is an outlier's, and says nothing of the noise.
_PLAUSIBLE = 4.0

# From this share of outliers on, those that the wrong spread makes plausible could sway it.
_MANY_OUTLIERS = 0.05

# The spread is 0, and the skew none, unless the evidence is this many standard errors strong.
_CLEAR = 3.0
_LEAST_SPREAD = 0.15

# Powers are rounded to steps, so that they stay the same when units, and with them the last bits, change.
_STEPS_PER_POWER = 20

# The mean and standard deviation of log|z| for a standard normal z.
_MEAN_LOG, _SD_LOG = -0.635, 1.11

_FEWEST_FOR_SKEW = 200
_OFTEN_NEGATIVE = 0.02

# Midway between the best powers for lognormal (0), gamma (1/3), Poisson (2/3) and normal noise (1).
_LOG_BELOW, _ROOT_BELOW = 1 / 6, 5 / 6

# The skew is that of counts where this share of the groups hold small ones.
_OFTEN_SMALL = 0.25

# The standard error of `_asymmetry` in a normal sample, times the root of its size.
_ASYMMETRY_ERROR = 1.1


def next_spread(residuals: Residuals, spread: float) -> float:
    """The power so far plus the within-group slope of log|score| on log size, or 0 unless that is clear.

    Outliers are left out, each time as judged by the slope so far. So noise that really grows is
    followed step by step, while a cluster of bad leverage points never gets in.
    """
    if not len(residuals.first):
        return spread
    groups = Runs(np.append(np.flatnonzero(residuals.first), len(residuals.first)))
    log_size = np.log(residuals.size)
    log_score = np.log(np.clip(np.abs(residuals.gap) / residuals.deviation, 0.02, 1e100))
    # An exact zero has no noise, whatever the law of the other rows.
    y = residuals.expected + residuals.gap
    measured = np.abs(y) > 0.25 * residuals.unit
    if np.mean(log_score > np.log(_PLAUSIBLE)) > _MANY_OUTLIERS:
        measured &= ~find_detached(y, residuals.expected, residuals.deviation, residuals.unit)
    kept, slope, information = measured & (log_score < np.log(_PLAUSIBLE)), 0.0, 0.0
    for _ in range(5):
        count = np.maximum(groups.count(kept), 1)
        size = log_size - groups.spread(groups.sum(log_size * kept) / count)
        kept_size = size * kept
        information = float((kept_size * size).sum())
        if not information > 1e-6:
            return spread
        previous, slope = slope, float((kept_size * log_score).sum()) / information
        if abs(slope - previous) < 0.02:
            break
        score = log_score - groups.spread(groups.sum(log_score * kept) / count)
        kept = measured & (score - slope * size + _MEAN_LOG < np.log(_PLAUSIBLE))

    error = _SD_LOG / np.sqrt(information)
    if spread == 0.0 and slope < max(_CLEAR * error, _LEAST_SPREAD):
        return 0.0
    # A residual mixes its row's noise with the others', which flattens the slope in small groups.
    sharpness = max((1.0 - residuals.leverage.mean()) ** 1.5, 0.4)
    slope, error = slope / sharpness, error / sharpness
    if spread > 0.0 and abs(slope) < max(error, 1 / _STEPS_PER_POWER):
        return spread
    return max(round(min(spread + slope, 1.0) * _STEPS_PER_POWER) / _STEPS_PER_POWER, 0.0)


def choose_skew(standings: Standings, residuals: Residuals) -> float:
    """The power nearest to that which makes residuals symmetric, if they are clearly skewed to the right."""
    # Quantiles of small counts are too coarse to show the skew that they always have.
    if residuals.small_counts.sum() > _OFTEN_SMALL * len(residuals.scales):
        return SKEWS["sqrt"]
    count, y = len(standings.y), standings.y
    if count < _FEWEST_FOR_SKEW or np.mean(y < -standings.unit) > _OFTEN_NEGATIVE:
        return SKEWS["none"]
    raw, logged = _asymmetry(standings, 1.0), _asymmetry(standings, 0.0)
    if raw < _CLEAR * _ASYMMETRY_ERROR / np.sqrt(count) or logged >= raw:
        return SKEWS["none"]
    whole = raw / (1.0 - standings.leverage.mean())  # In small groups the fit absorbs a part.
    best = 1.0 - whole / (raw - logged)
    return SKEWS["log"] if best < _LOG_BELOW else SKEWS["sqrt"] if best < _ROOT_BELOW else SKEWS["none"]


def _asymmetry(standings: Standings, power: float) -> float:
    """How much farther the 95% quantile of the scores lies from their median than the 5% one, relatively."""
    with np.errstate(all="ignore"):
        scores = (
            straighten(standings.y - standings.expected, standings.size, standings.unit, power)
            / standings.deviation
        )
    scores = np.sort(scores[np.abs(scores) < _PLAUSIBLE])
    if len(scores) < _FEWEST_FOR_SKEW // 2:
        return 0.0
    low, median, high = scores[[len(scores) // 20, len(scores) // 2, -1 - len(scores) // 20]]
    return float((high + low - 2 * median) / (high - low)) if high > low else 0.0
