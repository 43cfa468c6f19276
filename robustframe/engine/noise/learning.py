"""The first stage: the table's noise, from a sample of its groups.

Each part is learned under those before it: the sign and the zeros, the step, the spread, the skew, the pool,
the chance of a zero, and last the tails, the horizons and the ratios. docs/methods.md describes them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustframe.engine.batch import Batch
from robustframe.engine.batching import map_batches
from robustframe.engine.fitting import FittedBatch, fit_batch, textbook_lines
from robustframe.engine.influence import FittedScores, ScoredBatch
from robustframe.engine.methods import Family, family_of
from robustframe.engine.misfit import diagnose
from robustframe.engine.models import Noise
from robustframe.engine.noise.evidence import Residuals, Standings, joined
from robustframe.engine.noise.horizons import Horizons, learn_horizons
from robustframe.engine.noise.pooling import Prior, deflate, learn_prior
from robustframe.engine.noise.powers import choose_skew, next_spread
from robustframe.engine.noise.ratios import WIDE, Ratios, learn_ratio_tail, too_large, too_small
from robustframe.engine.noise.signs import sign_of, strict_sign
from robustframe.engine.noise.steps import column_step
from robustframe.engine.noise.tails import learn_tails
from robustframe.engine.noise.zeros import BatchWithZeros, Zeros, are_rare, find_zeros
from robustframe.engine.rows import Groups, Rows
from robustframe.engine.status import Status
from robustframe.engine.threads import run_tasks
from robustframe.kernels.views import Floats
from robustframe.options import SKEWS, SPREADS, Options

# A step is the table's if this share of the groups show it.
_SHOWN_BY = 0.25

# So many rows with wide noise are enough to learn from.
_FEWEST_WIDE = 60

_MOST_REFITS = 3


def given_noise(options: Options) -> Noise:
    """The noise as far as the options state it."""
    spread = SPREADS.get(options.spread, 0.0) if isinstance(options.spread, str) else options.spread
    return Noise(spread, SKEWS.get(options.skew, 1.0))


def needs_sample(options: Options) -> bool:
    shows_range = not {"lower", "upper", "slip"}.isdisjoint(options.columns)
    shows_tails = not {"p_value", "outlier", "rank"}.isdisjoint(options.columns) and options.skew != "none"
    return not textbook_lines(options) or options.pool or shows_range or shows_tails


def learn_noise(rows: Rows, sample: Groups, options: Options) -> tuple[Noise, list[FittedScores]]:
    """The noise, and the sample's batches fitted and scored under it."""
    batches = map_batches(lambda batch: batch, rows, sample, options)
    y = np.concatenate([_fitted_y(batch) for batch in batches])
    zeros = None if textbook_lines(options) else find_zeros(y)
    # Least squares keeps the prediction intervals of other software, even where they cross zero.
    keeps_sign = family_of(options) is not Family.SQUARES
    noise = replace(given_noise(options), sign=sign_of(y) if keeps_sign else 0, zeros=zeros)
    costs = [float(len(batch.groups)) for batch in batches]
    pilots = run_tasks(lambda batch: fit_batch(batch, options, noise), batches, costs, options.threads)
    step = column_step(y) if any(pilot.divisor.any() for pilot in pilots) else 0.0
    if options.pool and step > 0.0 and _is_shown(step, pilots):
        noise = replace(noise, step=step)

    noise, scores, residuals = _learn_spread(pilots, noise, options)
    if options.skew == "auto":
        noise = replace(noise, skew=choose_skew(residuals))
    if options.pool:
        noise = replace(noise, prior=_learn_prior(residuals))

    with np.errstate(all="ignore"):
        scores = [part.under(noise) for part in scores]
        if zeros is not None:
            noise = replace(noise, zeros=_with_curve(zeros, scores))
        if options.skew != "none":
            standings = joined([Standings.of(part) for part in scores])
            if keeps_sign and (sign := strict_sign(y, standings, noise)):
                noise = replace(noise, sign=sign, stops_at_zero=True)
            noise = _with_tails(noise, standings, step)
            noise = replace(noise, misfit=diagnose(rows, scores, standings, noise))
        return noise, [part.under(noise) for part in scores]


def _fitted_y(batch: Batch) -> Floats:
    return batch.values.y if batch.held_out is None else batch.values.y[~batch.held_out]


def _is_shown(step: float, fits: Sequence[FittedBatch]) -> bool:
    """Whether enough groups show the column's step to be rounding. A small group often cannot."""
    groups = sum(np.count_nonzero(fit.typical_y) for fit in fits)
    showing = sum(np.count_nonzero(np.abs(fit.own_step / step - 1.0) < 1e-6) for fit in fits)
    if showing >= _SHOWN_BY * groups:
        return True
    if fits[0].noise.zeros is None:
        return False
    # Usual zeros lie whole steps below the other values, unless those follow exactly from a predictor.
    exact_slopes = sum(np.count_nonzero((fit.scale == 0.0) & ~fit.is_flat(fit.judge)) for fit in fits)
    return bool(2 * exact_slopes < groups)


def _learn_spread(
    pilots: Sequence[FittedBatch], noise: Noise, options: Options
) -> tuple[Noise, list[FittedScores], Residuals]:
    """An unweighted fit blurs the growth of the noise, so refit under each estimate and look again."""
    scores, residuals = _observe(pilots, noise)
    for _ in range(_MOST_REFITS if options.spread == "auto" and options.weights is None else 0):
        spread = next_spread(residuals, noise.spread)
        if spread == noise.spread:
            break
        noise = replace(noise, spread=spread)
        scores, residuals = _observe(pilots, noise)
    return noise, scores, residuals


def _observe(pilots: Sequence[FittedBatch], noise: Noise) -> tuple[list[FittedScores], Residuals]:
    def work(pilot: FittedBatch) -> tuple[FittedScores, Residuals]:
        same_lines = noise.spread == pilot.noise.spread
        fit = pilot.under(noise) if same_lines else FittedBatch(pilot.data, pilot.options, noise, pilot.judge)
        scores = ScoredBatch(fit).rows()
        return scores, Residuals.of(scores)

    costs = [float(len(pilot.batch.groups)) for pilot in pilots]
    scores, parts = zip(*run_tasks(work, pilots, costs, pilots[0].options.threads), strict=True)
    return list(scores), joined(parts)


def _learn_prior(residuals: Residuals) -> Prior | None:
    prior = learn_prior(residuals.scales, residuals.dof)
    with np.errstate(all="ignore"):
        return prior and deflate(prior, residuals.gap / residuals.deviation * residuals.group_scale)


def _with_curve(zeros: Zeros, scores: Sequence[FittedScores]) -> Zeros:
    sizes, is_zero = [], []
    for part in scores:
        batch = part.fit.batch
        assert isinstance(batch, BatchWithZeros)
        used = batch.counted & (part.unusable == Status.OK.value) & ~batch.sparse[part.groups]
        sizes.append(part.size[used])
        is_zero.append(part.y[used] == 0.0)
    return zeros.with_curve(np.concatenate(sizes), np.concatenate(is_zero))


def _with_tails(noise: Noise, standings: Standings, step: float) -> Noise:
    tails = learn_tails(standings.statistic, standings.p_value)
    is_normal = noise.skew == 1.0 and not tails.heavy
    horizons = Horizons() if is_normal else learn_horizons(standings.score)
    return replace(noise, tails=tails, horizons=horizons, ratios=_learn_ratios(standings, noise.sign, step))


def _learn_ratios(standings: Standings, sign: int, step: float) -> Ratios:
    y, expected, size, deviation = standings.y, standings.expected, standings.size, standings.deviation
    large = learn_ratio_tail(too_large(y, size, deviation))
    if sign == 0:
        return Ratios(None, large)
    # Only rows with wide noise show how near to zero it gets.
    rows = np.flatnonzero(deviation > WIDE * size)
    rows = rows if len(rows) >= _FEWEST_WIDE else np.arange(len(y))
    above_zero = rows[sign * y[rows] > 0.0]
    spares_zeros = not are_rare(len(rows) - len(above_zero), len(rows))
    rows = above_zero if spares_zeros else rows
    ratio = too_small(sign * y[rows], sign * expected[rows], size[rows], deviation[rows], step)
    return Ratios(learn_ratio_tail(ratio), large, spares_zeros, step)
