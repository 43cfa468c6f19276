"""Whether the model plainly fails to suit the table: a curve, two populations, or noise that hides all."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from robustframe.engine.batch import gather_groups
from robustframe.engine.fitting import fit_batch
from robustframe.engine.influence import FittedScores
from robustframe.engine.models import Models
from robustframe.engine.noise.evidence import Standings
from robustframe.engine.noise.model import Misfit, Noise
from robustframe.engine.noise.zeros import are_rare
from robustframe.engine.rows import Groups, Predictor, Rows, offsets_of
from robustframe.engine.sensitivity import smallest_errors
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options

# Fewer rows show nothing plainly.
_FEWEST_ROWS = 50

# Scores count as no more than this, so that errors do not pass for a pattern.
_PLAUSIBLE = 2.5

# Rows are binned by their expected value, in standard deviations of their group's.
_PLACES = np.array([-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 2.0])

# Logarithms are tried where the bins explain this share of the scores' variance, and named where they cut the
# typical miss to this share. A spline is named where the bins explain this much.
_BENT, _BETTER, _PLAINLY_BENT = 0.1, 0.85, 0.4
_TRIAL_ROWS, _TRIAL_GROUPS = 1024, 32

# Two populations each hold this share of the rows, and between them the density falls to this share.
_POPULATION, _VALLEY = 0.12, 0.3
# Scores are binned evenly near the line, and by factors far from it.
_SCORE_BINS = np.sinh(np.linspace(-6.0, 6.0, 81))
# A valley is so many bins wide, since values that are heaped on round numbers leave narrow ones.
_VALLEY_BINS = 6
# Rounded values and small groups leave valleys of their own.
_FINE_STEP, _LEAST_DOF = 0.2, 8.0

# Of the values that noise carries across zero, an eighth or more lie within a quarter of their median. It is
# no noise where so few do that chance would do that this seldom.
_NEAR_ZERO, _SELDOM = 0.25, 0.005

# A model is loose if a typical row may be this many times too large. It is not while noise is within this
# share of the expected size and its tail has more than so many degrees of freedom.
_TENFOLD, _NARROW, _VERY_HEAVY = 10.0, 0.3, 3.0


def diagnose(rows: Rows, scores: Sequence[FittedScores], standings: Standings, noise: Noise) -> Misfit | None:
    if (exact := _off_exact_lines(scores)) or len(standings.y) < _FEWEST_ROWS:
        return exact
    return (
        _curve(rows, scores, standings)
        or _two_populations(standings)
        or _two_signs(standings)
        or _looseness(scores, standings, noise)
    )


def _curve(rows: Rows, scores: Sequence[FittedScores], standings: Standings) -> Misfit | None:
    if all(predictor.dummies is not None for predictor in rows.predictors):
        return None
    bend = _bend(standings)
    if bend < _BENT:
        return None
    best = _best_logarithms(rows, scores)
    spline = Misfit("curved", float(np.sqrt(1.0 - bend))) if bend >= _PLAINLY_BENT else None
    if best is None or best.amount > (_BETTER if spline is None else spline.amount):
        return spline
    return best


def _bend(standings: Standings) -> float:
    """The share of the scores' variance that their place along the line explains, beyond chance."""
    group = standings.first.cumsum() - 1
    sizes = np.bincount(group)
    along = standings.expected - (np.bincount(group, standings.expected) / sizes)[group]
    along /= np.sqrt(np.bincount(group, along * along) / sizes)[group]
    bins, scores = _PLACES.searchsorted(along), standings.statistic.clip(-_PLAUSIBLE, _PLAUSIBLE)
    scores -= scores.sum() / len(scores)
    between = (np.bincount(bins, scores) ** 2 / np.maximum(np.bincount(bins), 1)).sum()
    total, by_chance = np.square(scores).sum(), 3.0 * len(_PLACES) / len(scores)
    return float(between / total) - by_chance if total > 0.0 else 0.0


def _best_logarithms(rows: Rows, scores: Sequence[FittedScores]) -> Misfit | None:
    """Of the logarithms of y, of the predictors, or of both, those under which a trial fit misses least."""
    positions, groups = _trial_rows(scores)
    y, fit = rows.y[positions], scores[0].fit
    plain = tuple(Predictor(p.values[positions], None, p.dummies) for p in rows.predictors)
    loggable = tuple(j for j, p in enumerate(plain) if p.dummies is None and (p.values > 0.0).all())
    logged = tuple(Predictor(np.log(p.values)) if j in loggable else p for j, p in enumerate(plain))

    def miss(log_y: bool, log_x: tuple[int, ...]) -> float:
        trial = Rows(np.log(y) if log_y else y, logged if log_x else plain, rows.intercept or log_y)
        expected = _expected(trial, groups, Noise(0.0 if log_y else fit.noise.spread), fit.options)
        misses = np.abs(y - (np.exp(expected) if log_y else expected))
        # The geometric mean, which suits noise of any spread. The offset keeps exact hits from ruling it.
        return float(np.exp(np.nanmean(np.log(misses + 0.1 * np.nanmedian(misses)))))

    shapes = [(True, loggable), (True, ())] if (y > 0.0).all() else []
    shapes = [shape for shape in dict.fromkeys([*shapes, (False, loggable)]) if any(shape)]
    present = miss(False, ()) if shapes else 0.0
    if not present > 0.0:
        return None
    return min((Misfit("curved", miss(*shape) / present, *shape) for shape in shapes), key=lambda m: m.amount)


def _trial_rows(scores: Sequence[FittedScores]) -> tuple[Ints, Groups]:
    """About _TRIAL_ROWS fitted rows of the largest groups: their positions, and their groups among them."""
    batches = [part.fit.batch for part in scores]
    spans = [(batch, g) for batch in batches for g in np.argsort(-batch.sizes, kind="stable")[:_TRIAL_GROUPS]]
    spans = sorted(spans, key=lambda span: -span[0].sizes[span[1]])[:_TRIAL_GROUPS]
    stride = max(sum(int(batch.sizes[g]) for batch, g in spans) // _TRIAL_ROWS, 1)
    parts = [
        batch.values.positions[batch.offsets[g] :][: batch.sizes[g]][stride // 2 :: stride]
        for batch, g in spans
    ]
    offsets = offsets_of(np.array([len(part) for part in parts]))
    return np.concatenate(parts), Groups(np.arange(offsets[-1]), offsets)


def _expected(rows: Rows, groups: Groups, noise: Noise, options: Options) -> Floats:
    fit = fit_batch(gather_groups(rows, groups), dataclasses.replace(options, method="mm"), noise)
    expected = np.empty(len(rows))
    expected[fit.batch.values.positions] = np.where(
        fit.data.sizes[fit.batch.groups] > 0, fit.expected, np.nan
    )
    return expected


def _off_exact_lines(scores: Sequence[FittedScores]) -> Misfit | None:
    """Exact fits have no noise to learn from, but may leave a second population off their lines."""
    rows = off_line = 0
    for part in scores:
        rows += int(part.fit.data.sizes.sum())
        if (exact := part.fit.own_noise <= part.fit.least_noise).any():
            fitted = part.rows_of(exact)
            off_line += int(np.count_nonzero(np.abs(part.statistic[fitted]) > _PLAUSIBLE))
    is_population = rows >= _FEWEST_ROWS and off_line >= _POPULATION * rows
    return Misfit("two_populations", off_line / rows) if is_population else None


def _two_populations(standings: Standings) -> Misfit | None:
    """Whether the scores have a deep valley with a good share of the rows on each side."""
    smooth = (standings.unit < _FINE_STEP * standings.deviation) & (standings.dof >= _LEAST_DOF)
    scores = np.sort(standings.statistic[smooth])
    if len(scores) < _FEWEST_ROWS:
        return None
    below = np.concatenate([[0], scores.searchsorted(_SCORE_BINS), [len(scores)]])
    starts, stops = below[:-_VALLEY_BINS], below[_VALLEY_BINS:]
    counts = stops - starts
    rims = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    smaller = np.minimum(starts, len(scores) - stops) / len(scores)
    # Three standard errors keep chance from digging the valley.
    valleys = (
        (counts < _VALLEY * rims) & (rims - counts > 3.0 * np.sqrt(rims + counts)) & (smaller >= _POPULATION)
    )
    return Misfit("two_populations", float(smaller[valleys].max())) if valleys.any() else None


def _two_signs(standings: Standings) -> Misfit | None:
    """Whether the values of the unexpected sign keep their distance from zero, as refunds among sales do."""
    crossed = (standings.y * standings.expected < 0.0) & (standings.unit < _FINE_STEP * standings.deviation)
    count, rows = int(np.count_nonzero(crossed)), len(crossed)
    if are_rare(count, rows):
        return None
    depths = np.sort(np.abs(standings.y[crossed]) / standings.deviation[crossed])
    near = depths.searchsorted(_NEAR_ZERO * depths[count // 2])
    keep_away = special.bdtr(near, count, 0.5 * _NEAR_ZERO) < _SELDOM
    return Misfit("two_populations", count / rows) if keep_away else None


def _looseness(scores: Sequence[FittedScores], standings: Standings, noise: Noise) -> Misfit | None:
    narrow = 2 * np.count_nonzero(standings.deviation < _NARROW * standings.size) > len(standings.size)
    # A column of both signs has no typical size to be ten times off, and no formula helps small counts.
    coarse = 2 * np.count_nonzero(standings.size < _TENFOLD * standings.unit) > len(standings.size)
    if (
        (narrow and (noise.tails.high is None or noise.tails.high.dof > _VERY_HEAVY))
        or not noise.positive
        or coarse
    ):
        return None
    # The model is judged, not the thresholds that the user chose.
    options = Options(y=None, weights=scores[0].options.weights)
    up = smallest_errors(Models.concatenate([part.models for part in scores]), noise, options).up or np.inf
    return Misfit("loose", up) if up > _TENFOLD else None
