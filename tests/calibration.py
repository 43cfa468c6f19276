"""Make robustframe/engine/calibration.json by simulating sound groups: python -m tests.calibration

Run it after any change to what a method computes. For each cell of a grid it finds the stretched t
distribution that matches the scores at two quantiles: one in the shoulder, and the one at which the first
flag of a group falls.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy import optimize, special

from robustframe.engine import calibration
from robustframe.engine.batching import map_batches
from robustframe.engine.design import Standardised
from robustframe.engine.estimation import BatchLines
from robustframe.engine.fitting import FittedBatch
from robustframe.engine.influence import ScoredBatch
from robustframe.engine.noise.model import Noise
from robustframe.engine.noise.pooling import inverse_trigamma, mean_log_variance
from robustframe.engine.rows import Groups, Predictor, Rows
from robustframe.options import Options

PATH = Path(calibration.__file__).with_suffix(".json")
RANKS = [1, 2, 3, 4, 6, 8, 11, 16, 24, 48, 128]
SPARE = [2, 3, 4, 5, 6, 7, 8, 10, 13, 18, 28, 48, 100, 250, 1000]
TABLES = {
    **{f"mm{level}": {"efficiency": level} for level in calibration.EFFICIENCIES},
    "s": {"method": "s"},
    "fuzzy": {"method": "fuzzy"},
}

SHOULDER = 0.03
ALPHA = 0.01
FEWEST_BEYOND = 50  # A quantile is taken no farther out than leaves this many scores beyond it.
LIGHTEST_TAIL, HEAVIEST_TAIL = 1e-5, 1.5

# With endless rows scores are normal, and the S-scale has an efficiency of 54%.
ENDLESS, LIMIT = 1e9, [1, 1, LIGHTEST_TAIL, LIGHTEST_TAIL, 1, 1, LIGHTEST_TAIL, LIGHTEST_TAIL, 1, 0.54]


def simulate(rows, rank, groups, options):
    """Scores under the estimated and the true scale, which are of new rows, and each group's scale."""
    rng = np.random.default_rng([rows, rank])
    count = 2 * rows * groups
    predictors = tuple(Predictor(rng.normal(size=count)) for _ in range(rank - 1))
    table = Rows(rng.normal(size=count), predictors, True, train=np.arange(count) % 2 == 0)

    def observe(batch):
        fit = FittedBatch(BatchLines(Standardised(batch), False), options, Noise())
        scores = ScoredBatch(fit).rows()
        usual = fit.estimates.trimmed == 0  # The others have an exact distribution of their own.
        score = np.where(usual[batch.groups], scores.score, np.nan)
        return score, score * scores.scale, batch.held_out, fit.scale[usual]

    parts = map_batches(observe, table, Groups(np.arange(count), np.arange(0, count + 1, 2 * rows)), options)
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def stretched_t(scores, rows):
    """The stretch, and 1 over the degrees of freedom."""
    scores = np.abs(scores[np.isfinite(scores)])
    far = min(max(ALPHA / rows, FEWEST_BEYOND / len(scores)), SHOULDER / 5)
    levels = np.array([SHOULDER, far])
    observed = np.quantile(scores, 1 - levels)

    def quantiles(tail):
        return special.stdtrit(1 / tail, 1 - levels / 2)

    def excess(tail):
        return np.diff(np.log(quantiles(tail) / observed))[0]

    if excess(LIGHTEST_TAIL) * excess(HEAVIEST_TAIL) < 0:
        tail = optimize.brentq(excess, LIGHTEST_TAIL, HEAVIEST_TAIL)
    else:
        tail = min(LIGHTEST_TAIL, HEAVIEST_TAIL, key=lambda end: abs(excess(end)))
    return (observed / quantiles(tail)).max(), tail  # Where no t meets both quantiles, cover both.


def cell(rank, spare, options, effort):
    rows = rank + spare
    microseconds = 2 + rows * (0.3 + 0.08 * rank + 0.004 * rank**2) + rank**2
    groups = int(np.clip(effort * 1e6 / microseconds, 60, 100_000))
    scores, known, new, scales = simulate(rows, rank, groups, options)
    fits = [[stretched_t(values[part], rows) for part in (~new, new)] for values in (scores, known)]
    logs = 2 * np.log(scales[scales > 0])
    dof = 2 * inverse_trigamma(logs.var())
    bias = np.exp((logs.mean() - mean_log_variance(dof)) / 2)
    return [float(f"{value:.4g}") for value in (*np.swapaxes(fits, 1, 2).ravel(), bias, dof / spare)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--effort", type=float, default=2.0, help="roughly the seconds for each cell")
    arguments = parser.parse_args()
    made = {}
    for name in arguments.only:
        options = Options.parse("y", **TABLES[name])
        made[name] = [[*(cell(p, spare, options, arguments.effort) for spare in SPARE), LIMIT] for p in RANKS]
    stored = json.loads(PATH.read_text()) | {"ranks": RANKS, "spare": [*SPARE, ENDLESS]} | made
    PATH.write_text(json.dumps(stored, separators=(",", ":")).replace("]],", "]],\n") + "\n")


if __name__ == "__main__":
    main()
