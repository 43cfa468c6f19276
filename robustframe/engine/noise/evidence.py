"""What the fitted sample shows of the noise, gathered from its batches into plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from robustframe.engine.influence import FittedScores
from robustframe.kernels.views import Bools, Floats, Ints

# A group holds small counts where none is negative and their median is under this many units.
_SMALL_COUNT = 5.5

Arrays = TypeVar("Arrays", bound=tuple[np.ndarray, ...])


class Residuals(NamedTuple):
    """For the spread, the skew and the pool: the rows of groups that have noise, and then all groups."""

    first: Bools  # whether the row is the first of its group
    gap: Floats
    expected: Floats
    size: Floats
    unit: Floats
    deviation: Floats
    leverage: Floats
    group_scale: Floats  # the scale in its deviation
    scales: Floats
    dof: Floats
    small_counts: Bools

    @classmethod
    def of(cls, scores: FittedScores) -> "Residuals":
        fit = scores.fit
        used = scores.rows_of(fit.own_noise > fit.least_noise)
        null, kinds = fit.shapes
        # Trimmed groups were picked for their small scale.
        fitted = (fit.data.sizes > 0) & (fit.estimates.trimmed == 0) & ~fit.sparse
        least_y = fit.batch.values.y[fit.batch.offsets[:-1][fitted]]
        return cls(
            first=_starts(scores.groups[used]),
            gap=scores.gap[used],
            expected=scores.expected[used],
            size=scores.size[used],
            unit=scores.unit[used],
            deviation=scores.deviation[used],
            leverage=scores.leverage[used],
            group_scale=scores.models.noise[scores.groups[used]],
            scales=fit.own_noise[fitted],
            dof=null.dof[kinds[fitted]],
            small_counts=(least_y >= 0.0) & (fit.typical_y < _SMALL_COUNT * fit.unit)[fitted],
        )


class Standings(NamedTuple):
    """For the tails and the second look: how each row stands once the scale of its group is settled."""

    first: Bools
    y: Floats
    expected: Floats
    size: Floats
    unit: Floats
    deviation: Floats
    leverage: Floats
    score: Floats
    statistic: Floats
    dof: Floats  # the degrees of freedom of the statistic under normal noise
    p_value: Floats  # under normal noise

    @classmethod
    def of(cls, scores: FittedScores) -> "Standings":
        fit = scores.fit
        # Whatever lies off an exact fit is an error, unless the group shows steps.
        used = scores.rows_of((fit.own_noise > fit.least_noise) | (fit.unit == fit.divisor))
        return cls(
            first=_starts(scores.groups[used]),
            y=scores.y[used],
            expected=scores.expected[used],
            size=scores.size[used],
            unit=scores.unit[used],
            deviation=scores.deviation[used],
            leverage=scores.leverage[used],
            score=scores.score[used],
            statistic=scores.statistic[used],
            dof=scores.null[1][used],
            p_value=scores.normal_p_value[used],
        )

    def without(self, rows: Bools) -> "Standings":
        return Standings._make(column[~rows] for column in self) if rows.any() else self


def _starts(groups: Ints) -> Bools:
    first = np.ones(len(groups), np.bool_)
    np.not_equal(groups[1:], groups[:-1], out=first[1:])
    return first


def joined(parts: Sequence[Arrays]) -> Arrays:
    """The batches' named tuples of arrays as one."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
