"""Groups that are wrong throughout: those whose line or noise departs from the other groups'.

A group has p + 1 aspects: its line's level at one common point, each slope, and its scale. Each is
compared as in a random-effects meta-analysis, (estimate − typical) / sqrt(τ² + error²), where τ is how
much groups really differ.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import flags
from robustframe.engine.inference import GroupFits
from robustframe.engine.models import Models, errors_of_fit
from robustframe.engine.status import Status
from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.views import Bools, Floats, Ints

FEWEST_GROUPS = 4

# τ makes this share of the groups look normal, so up to a quarter of them can be named. The estimate
# is worth this many degrees of freedom for each group.
_USUAL = 0.75
_USUAL_SCORE = float(special.ndtri(0.5 + 0.5 * _USUAL))
_DOF_PER_GROUP = 0.57

# Values that merely run down to zero have a long tail in logarithms, but seldom a gap of this factor.
_GAP = 10.0

# A gap of this factor counts too, if so many gaps above it are so narrow that it has at most this chance.
_LEAST_GAP, _FEWEST_GAPS, _GAP_CHANCE = 2.0, 10, 0.02


class Departures(NamedTuple):
    """The unusual groups, strongest evidence first, each with the aspect in which it departs most."""

    group: Ints
    aspect: Ints  # a term, of which the intercept stands for the level; or p for the scale
    estimate: Floats
    typical: Floats
    statistic: Floats
    p_value: Floats  # times the number of aspects that were compared


class _Comparison(NamedTuple):
    """One aspect of every group. NaN where it was not compared."""

    estimate: Floats
    typical: float
    between: float  # τ
    statistic: Floats
    p_value: Floats


def find(fits: GroupFits, intercept: bool, alpha: float) -> Departures:
    fitted = np.flatnonzero(fits.models.status == Status.OK.value)
    if len(fitted) < FEWEST_GROUPS:
        return Departures(fitted[:0], fitted[:0], *np.empty((4, 0)))
    fits = fits.take(fitted)
    # The line of an exact fit is as uncertain as the rounding of its values.
    noise = np.where(fits.models.noise > 0.0, fits.models.noise, fits.statistics.own_noise)
    models = dataclasses.replace(fits.models, noise=noise)
    with np.errstate(all="ignore"):
        comparisons = [*_compare_lines(models, intercept), _compare_scales(fits)]
    estimates, typicals, _, statistics, p_values = map(np.array, zip(*comparisons, strict=True))

    compared = np.count_nonzero(~np.isnan(p_values), axis=0)
    aspect, group = np.lexsort((-np.abs(statistics), p_values), axis=0)[0], np.arange(len(fitted))
    statistic, p_value = statistics[aspect, group], p_values[aspect, group] * compared
    threshold = flags.table_threshold(p_value[p_value <= alpha], int(np.count_nonzero(compared)), alpha)
    found = np.flatnonzero(p_value <= threshold)
    found = found[flags.by_evidence(p_value[found], statistic[found])]
    aspect = aspect[found]
    return Departures(
        fitted[found], aspect, estimates[aspect, found], typicals[aspect], statistic[found], p_value[found]
    )


def _compare_lines(models: Models, intercept: bool) -> list[_Comparison]:
    slopes = [_compare_slopes(models, term) for term in range(intercept, models.columns.shape[1])]
    return [_compare_levels(models, [slope.between for slope in slopes]), *slopes] if intercept else slopes


def _compare_slopes(models: Models, term: int) -> _Comparison:
    step = np.zeros(models.columns.shape)
    step[:, term] = models.spreads[:, term]
    errors = _errors(models, step) / models.spreads[:, term]
    return _compare_amounts(models.line[:, term], errors, models.null[:, 1, 1])


def _compare_levels(models: Models, slopes_between: list[float]) -> _Comparison:
    """Each line at the groups' median predictors. The intercept, far from the data, would say little."""
    centres = models.origins + models.centres[:, :-1]
    step = np.quantile(centres, 0.5, axis=0, method="lower") - models.origins - models.centres[:, :-1]
    step[:, 0] = 1.0
    levels = models.line[:, -1] + (models.line[:, :-1] * step).sum(axis=1)
    # On the way from a distant group's rows to that point, its line may bend as much as slopes differ.
    leeway = np.linalg.norm(step[:, 1:] * slopes_between, axis=1)
    return _compare_amounts(levels, _errors(models, step), models.null[:, 1, 1], leeway)


def _errors(models: Models, contrasts: Floats) -> Floats:
    """The standard error of a combination of each group's coefficients; NaN where the group cannot tell it.

    These are the errors with which new rows are scored. In small groups the sandwich of the table of
    coefficients is too erratic for tails this far out, and the fuzzy fit has none.
    """
    count, width = contrasts.shape
    table = np.zeros((width, count + WIDTH))
    table[:, :count] = contrasts.T
    uncentred = dataclasses.replace(models, centres=np.zeros_like(models.centres))
    errors = errors_of_fit(table, 0, np.arange(count), uncentred, models.factors)
    return np.asarray(errors * models.noise * models.null[:, 1, 0])


def _compare_scales(fits: GroupFits) -> _Comparison:
    """In logarithms. That of a χ² has a heavy lower tail, and an upper one lighter than the normal's."""
    scale, dof, at_floor = fits.statistics.own_noise, fits.statistics.noise_dof, fits.statistics.at_floor
    distinct, index = np.unique(dof, return_inverse=True)
    logs, errors = np.log(scale), 0.5 * np.sqrt(special.polygamma(1, 0.5 * distinct))[index]
    result = _compare(logs, errors, np.where(logs < np.median(logs), dof, np.inf))
    # A step of rounding bounds the noise from above, so it cannot show that the noise is large.
    p_value = np.where(at_floor & (result.statistic > 0.0), np.nan, result.p_value)
    return result._replace(estimate=scale, typical=np.exp(result.typical), p_value=p_value)


def _compare_amounts(
    values: Floats, errors: Floats, dof: Floats, leeway: Floats | float = 0.0
) -> _Comparison:
    """Amounts of one sign, such as prices, may differ by factors: a large one must stand out in logs too.

    One that is far too small is near zero, and so within the others' spread. It may stand out in logs alone.
    """
    plain = _compare(values, errors, dof, leeway)
    ratios = values / plain.typical
    same_sign = (ratios > 0.0) & ~np.isnan(plain.p_value)
    if np.isnan(plain.typical) or same_sign.sum() < _USUAL * np.count_nonzero(~np.isnan(plain.p_value)):
        return plain
    size = np.abs(values)
    at_most = np.where(np.isnan(plain.p_value), np.nan, size + 2.0 * np.hypot(errors, leeway))
    tiny = _below_gap(at_most)
    # A tiny value enters at the most that it could be, which has allowed for its own error and leeway.
    logs = _compare(
        np.log(np.select([tiny, same_sign], [at_most, size], np.nan)),
        np.where(tiny, np.nanmedian(errors / size), errors / size),
        dof,
        np.where(tiny, 0.0, leeway / size),
    )
    in_logs = np.where(tiny, logs.p_value < plain.p_value, (ratios > 1.0) & (logs.p_value > plain.p_value))
    statistic = np.where(in_logs, logs.statistic * np.sign(plain.typical), plain.statistic)
    return plain._replace(statistic=statistic, p_value=np.where(in_logs, logs.p_value, plain.p_value))


def _below_gap(sizes: Floats) -> Bools:
    """The few sizes, if any, that a gap parts from all the rest.

    Where sizes thin out toward zero as a power does, the k-th gap between their logarithms, times k, is
    exponential with one mean for all k (Rényi). So each gap is compared with those above it by an F test.
    """
    ordered = np.sort(sizes[~np.isnan(sizes)])
    most_unusual = int((1.0 - _USUAL) * len(ordered))
    lowest = ordered[: max(most_unusual, _FEWEST_GAPS) + 1]
    gaps = np.diff(np.log(lowest))
    places = np.arange(1, len(gaps) + 1)
    spacings = places * gaps
    above = spacings[::-1].cumsum()[::-1] - spacings
    chances = (1.0 + spacings / above) ** (places - len(gaps))
    # The k-th gap gets a share of the chance that falls as 1/k², and the shares add up to 1.
    unlikely = (chances <= _GAP_CHANCE / (places * (places + 1))) & (gaps >= np.log(_LEAST_GAP))
    parted = (unlikely | (gaps >= np.log(_GAP))) & (places <= most_unusual)
    return np.asarray(sizes <= lowest[:-1].max(where=parted, initial=-np.inf))


def _compare(values: Floats, errors: Floats, dof: Floats, leeway: Floats | float = 0.0) -> _Comparison:
    """Each value against the median. `dof` belong to its error; `leeway` is allowed it on top of τ."""
    known = np.isfinite(values) & np.isfinite(errors) & (errors > 0.0)
    count = np.count_nonzero(known)
    if count < FEWEST_GROUPS:
        return _Comparison(values, np.nan, 0.0, *np.full((2, len(values)), np.nan))
    typical, unit = np.median(values[known]), np.median(errors[known])
    gaps, within = np.where(known, values - typical, np.nan) / unit, np.square(errors / unit)

    # The least τ² under which each group looks usual.
    needed = np.square(gaps / _USUAL_SCORE) - within
    between = max(float(np.quantile(needed[known], _USUAL, method="lower")), 0.0)
    # Few groups cannot show that they are alike: add the error of the median, and that of τ².
    between_dof = _DOF_PER_GROUP * (count - 1)
    between += (between + 1.0) * (0.5 * np.pi / count + np.sqrt(2.0 / between_dof))

    allowed = between + np.square(leeway / unit)
    total = allowed + within
    satterthwaite = 1.0 / (np.square(within / total) / dof + np.square(allowed / total) / between_dof)
    statistic = gaps / np.sqrt(total)
    p_value = 2.0 * special.stdtr(satterthwaite, -np.abs(statistic))
    return _Comparison(values, float(typical), float(unit * np.sqrt(between)), statistic, p_value)
