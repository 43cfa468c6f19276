"""The first stage: from a sample of groups, how noise grows with size, its skew, and the pool's prior."""

from typing import NamedTuple

import numpy as np

from robustframe.engine.auditing import map_batches
from robustframe.engine.batch import Batch
from robustframe.engine.design import Standardised
from robustframe.engine.fitting import FittedBatch
from robustframe.engine.influence import ScoredBatch
from robustframe.engine.models import Noise
from robustframe.engine.pooling import Prior, deflate, learn_prior
from robustframe.engine.rows import Groups, Rows
from robustframe.engine.skew import straighten
from robustframe.engine.threads import run_tasks
from robustframe.kernels.views import Floats
from robustframe.options import SKEWS, SPREADS, Options

# A score beyond this is an outlier's, and says nothing of the noise.
_PLAUSIBLE = 4.0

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

# A group holds small counts where none is negative and their median is at most this many units.
_SMALL_COUNT = 5
_OFTEN_SMALL = 0.25

# The standard error of `_asymmetry` in a normal sample, times the root of its size.
_ASYMMETRY_ERROR = 1.1


class _Evidence(NamedTuple):
    """The checked rows of a fitted sample, but for those of groups without noise; then its groups."""

    first: np.ndarray  # whether the row is the first of its group
    gap: Floats
    expected: Floats
    size: Floats
    unit: Floats
    deviation: Floats
    leverage: Floats
    group_scale: Floats  # the scale in its deviation
    scales: Floats
    dof: Floats
    small_counts: np.ndarray


def given_noise(options: Options) -> Noise:
    """The noise as far as the options state it."""
    spread = SPREADS.get(options.spread, 0.0) if isinstance(options.spread, str) else options.spread
    return Noise(spread, SKEWS.get(options.skew, 1.0))


def needs_sample(options: Options) -> bool:
    shows_skew = not {"p_value", "outlier", "rank", "lower", "upper"}.isdisjoint(options.columns)
    return _learns_spread(options) or (options.skew == "auto" and shows_skew) or options.pool


def learn_noise(rows: Rows, sample: Groups, options: Options) -> tuple[Noise, list[FittedBatch]]:
    """The noise, and the sample's batches fitted under it."""
    given = given_noise(options)
    spread = given.spread

    def first_fit(batch: Batch) -> tuple[FittedBatch, _Evidence]:
        return _observed(FittedBatch(Standardised(batch), options, given))

    def refit(pilot: FittedBatch) -> tuple[FittedBatch, _Evidence]:
        return _observed(FittedBatch(pilot.data, options, Noise(spread), pilot.judge))

    pilots, evidence = _join(map_batches(first_fit, rows, sample, options))
    fits = pilots
    # An unweighted fit blurs the growth of the noise, so refit and look again.
    for _ in range(3 if _learns_spread(options) else 0):
        previous, spread = spread, _next_spread(evidence, spread)
        if spread == previous:
            break
        costs = [float(len(pilot.batch.groups)) for pilot in pilots]
        fits, evidence = _join(run_tasks(refit, pilots, costs, options.threads))
    skew = _choose_skew(evidence) if options.skew == "auto" else given.skew
    noise = Noise(spread, skew, _learn_prior(evidence) if options.pool else None)
    return noise, [fit.under(noise) for fit in fits]


def _learns_spread(options: Options) -> bool:
    return options.spread == "auto" and options.weights is None


def _observed(fit: FittedBatch) -> tuple[FittedBatch, _Evidence]:
    scores = ScoredBatch(fit).rows()
    noisy = fit.own_noise > fit.least_noise
    used = (scores.status == 0) & noisy[scores.groups]
    used = np.flatnonzero(used if scores.held_out is None else used & ~scores.held_out)
    first = np.ones(len(used), np.bool_)
    first[1:] = np.diff(scores.groups[used]) > 0
    null, kinds = fit.shapes
    fitted = (fit.data.sizes > 0) & (fit.estimates.trimmed == 0)  # Those were picked for their small scale.
    least_y = fit.batch.values.y[fit.batch.offsets[:-1][fitted]]
    return fit, _Evidence(
        first=first,
        gap=scores.gap[used],
        expected=scores.expected[used],
        size=scores.size[used],
        unit=scores.unit[used],
        deviation=scores.deviation[used],
        leverage=scores.leverage[used],
        group_scale=scores.models.noise[scores.groups[used]],
        scales=fit.own_noise[fitted],
        dof=null.dof[kinds[fitted]],
        small_counts=(least_y >= 0.0) & (fit.typical_y <= _SMALL_COUNT * fit.unit)[fitted],
    )


def _join(observed: list[tuple[FittedBatch, _Evidence]]) -> tuple[list[FittedBatch], _Evidence]:
    fits, parts = zip(*observed, strict=True)
    return list(fits), parts[0] if len(parts) == 1 else _Evidence(
        *map(np.concatenate, zip(*parts, strict=True))
    )


def _learn_prior(evidence: _Evidence) -> Prior | None:
    prior = learn_prior(evidence.scales, evidence.dof)
    with np.errstate(all="ignore"):
        return prior and deflate(prior, evidence.gap / evidence.deviation * evidence.group_scale)


def _next_spread(evidence: _Evidence, spread: float) -> float:
    """The power so far plus the within-group slope of log|score| on log size, or 0 unless that is clear.

    Outliers are left out, each time as judged by the slope so far. So noise that really grows is
    followed step by step, while a cluster of bad leverage points never gets in.
    """
    group = evidence.first.cumsum() - 1
    with np.errstate(all="ignore"):
        log_size = np.log(evidence.size)
        log_score = np.log(np.maximum(np.abs(evidence.gap) / evidence.deviation, 0.02))
        # An exact zero has no noise, whatever the law of the other rows.
        measured = np.abs(evidence.expected + evidence.gap) > 0.25 * evidence.unit
        kept, slope, information = measured & (log_score < np.log(_PLAUSIBLE)), 0.0, 0.0
        for _ in range(5):
            count = np.maximum(np.bincount(group, kept), 1)
            size = log_size - (np.bincount(group, np.where(kept, log_size, 0.0)) / count)[group]
            score = log_score - (np.bincount(group, np.where(kept, log_score, 0.0)) / count)[group]
            information = np.square(size[kept]).sum()
            if not information > 1e-6:
                return spread
            previous, slope = slope, (size[kept] * score[kept]).sum() / information
            if abs(slope - previous) < 0.02:
                break
            kept = measured & (score - slope * size + _MEAN_LOG < np.log(_PLAUSIBLE))

    error = _SD_LOG / np.sqrt(information)
    if spread == 0.0 and slope < max(_CLEAR * error, _LEAST_SPREAD):
        return 0.0
    # A residual mixes its row's noise with the others', which flattens the slope in small groups.
    sharpness = max((1.0 - evidence.leverage.mean()) ** 1.5, 0.4)
    slope, error = slope / sharpness, error / sharpness
    if spread > 0.0 and abs(slope) < max(error, 1 / _STEPS_PER_POWER):
        return spread
    return max(round(min(spread + slope, 1.0) * _STEPS_PER_POWER) / _STEPS_PER_POWER, 0.0)


def _choose_skew(evidence: _Evidence) -> float:
    """The power nearest to that which makes residuals symmetric, if they are clearly skewed to the right."""
    # Quantiles of small counts are too coarse to show the skew that they always have.
    if evidence.small_counts.sum() > _OFTEN_SMALL * len(evidence.scales):
        return SKEWS["sqrt"]
    count, y = len(evidence.gap), evidence.expected + evidence.gap
    if count < _FEWEST_FOR_SKEW or np.mean(y < -evidence.unit) > _OFTEN_NEGATIVE:
        return SKEWS["none"]
    raw, logged = _asymmetry(evidence, 1.0), _asymmetry(evidence, 0.0)
    if raw < _CLEAR * _ASYMMETRY_ERROR / np.sqrt(count) or logged >= raw:
        return SKEWS["none"]
    whole = raw / (1.0 - evidence.leverage.mean())  # In small groups the fit absorbs a part.
    best = 1.0 - whole / (raw - logged)
    return SKEWS["log"] if best < _LOG_BELOW else SKEWS["sqrt"] if best < _ROOT_BELOW else SKEWS["none"]


def _asymmetry(evidence: _Evidence, power: float) -> float:
    """How much farther the 95% quantile of the scores lies from their median than the 5% one, relatively."""
    with np.errstate(all="ignore"):
        scores = straighten(evidence.gap, evidence.size, evidence.unit, power) / evidence.deviation
    scores = np.sort(scores[np.abs(scores) < _PLAUSIBLE])
    if len(scores) < _FEWEST_FOR_SKEW // 2:
        return 0.0
    low, median, high = scores[[len(scores) // 20, len(scores) // 2, -1 - len(scores) // 20]]
    return float((high + low - 2 * median) / (high - low)) if high > low else 0.0
