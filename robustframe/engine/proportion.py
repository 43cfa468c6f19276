"""Groups whose predictor hardly ever varies, in a table whose other lines run through zero.

A product that is always sold singly cannot show how its total follows the quantity, so its one order of three
has no line to be judged by. The other products show it.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robustframe.engine.auditing import Results, fit_models, score_new
from robustframe.engine.influence import FittedScores
from robustframe.engine.noise.model import Noise
from robustframe.engine.rows import Groups, Rows
from robustframe.engine.status import Status

# Lines are proportional if this share of them pass zero within the noise of a typical row.
_MOST = 0.75


def are_proportional(scores: Sequence[FittedScores]) -> bool:
    """Whether y is a multiple of its one predictor, in the groups that can show a slope."""
    through_zero = []
    for part in scores:
        fit, models = part.fit, part.models
        if not fit.batch.intercept or fit.data.width != 2:
            return False
        level, slope, centre = models.judge.T
        at_zero = centre + level - slope * (models.origins[:, 1] + models.centres[:, 1])
        noise = np.maximum(models.noise / fit.typical_root, models.unit)
        sloped = (fit.data.sizes > 0) & (models.ranks == 2) & (fit.typical_y > noise)
        through_zero.append((np.abs(at_zero) <= noise)[sloped])
    lines = np.concatenate(through_zero)
    return len(lines) > 1 and bool(lines.mean() >= _MOST)


def score_by_proportion(
    rows: Rows, groups: Groups, codes: NDArray[np.int32], noise: Noise, results: Results
) -> None:
    """Score the unidentified rows against lines through zero, fitted to the other rows of their groups."""
    if not noise.proportional or not (unidentified := results.status == Status.UNIDENTIFIED.value).any():
        return
    positions = np.flatnonzero(unidentified)
    chosen, numbers = np.unique(codes[positions].astype(np.int64), return_inverse=True)
    train = ~unidentified if rows.train is None else rows.train & ~unidentified
    rows = dataclasses.replace(rows, intercept=False, train=train)
    models = fit_models(rows, groups.take(chosen), noise, results.options)
    has_line = models.status[numbers] == Status.OK.value
    results.status[positions[has_line]] = Status.OK
    score_new(rows, positions[has_line], numbers[has_line], models, noise, results)
