"""How far sound scores reach on each side, where that is farther than normal noise would.

A side's tail is a scaled Student t, fitted to the counts of moderate scores. Gross errors lie beyond those,
and so cannot vouch for themselves.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import student
from robustframe.kernels.views import Floats

# The bins of scores from which a tail is learned, and the tails among which it is chosen.
_EDGES = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0])
_DOFS = np.array([1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 14.0, 20.0, 30.0, 60.0])
_SCALES = 1.04 ** np.arange(-23, 30)

# A tail must beat the normal by this much in log likelihood.
_CLEAR_GAIN = 3.0

# Of the tails within this much of the best, the heaviest is taken: it has to hold far beyond the bins.
_AS_GOOD = 0.5

# Every heavy tail has at least so many scores on its shoulder.
_SHOULDER, _FEWEST_ON_SHOULDER = (2.5, 4.0), 5

# Humps are sought in bins that grow by half, and count at this level of a binomial test.
_HUMP_EDGES = 1.5 ** np.arange(1, 13)
_HUMP_LEVEL = 0.01


class Tail(NamedTuple):
    """The sizes of one side's scores are distributed as scale·|t|, with `dof` degrees of freedom."""

    scale: float
    dof: float

    def p_values(self, sizes: Floats) -> Floats:
        dof = np.full(len(sizes), self.dof)
        return student.two_sided(sizes / self.scale, dof, student.normaliser(dof[:1]))

    def reach(self, p_value: float) -> float:
        """The size of a score with that p-value."""
        return -self.scale * float(special.stdtrit(self.dof, 0.5 * p_value))


class Tails(NamedTuple):
    """None is a side with no heavier tail than the p-values already allow for."""

    low: Tail | None = None
    high: Tail | None = None

    def widen(self, scores: Floats, p_values: Floats) -> Floats:
        """Two-sided p-values, each raised to that of its score under its side's tail."""
        if self.low is None and self.high is None:
            return p_values
        widened = p_values.copy()
        for tail, sign in ((self.low, -1.0), (self.high, 1.0)):
            if tail is not None:
                rows = np.flatnonzero(sign * scores > 0.0)
                widened[rows] = np.maximum(p_values[rows], tail.p_values(scores[rows]))
        return widened


def learn_tails(scores: Floats, p_values: Floats | None = None) -> Tails:
    """The tails of signed scores, which are about standard normal if the noise is normal.

    Scores with another null distribution, such as those of small groups, come with their two-sided p-values.
    """
    sides = (scores < 0.0, scores > 0.0)
    sizes = [np.sort(np.abs(scores[side])) for side in sides]
    usable = [_thins_out(side) for side in sizes]
    if not any(usable):
        return Tails()
    counts = np.array([np.diff(side.searchsorted(_EDGES)) for side in sizes])
    as_normal = counts if p_values is None else np.array([_normal_counts(p_values[side]) for side in sides])
    # Two sides that are each a little heavy may be clearly so together.
    both = all(usable) and _is_heavy(as_normal.sum(axis=0))
    heavy = [usable[side] and _is_heavy(as_normal[side]) for side in range(2)]
    if both and _alike(counts):
        return Tails(*[_best_tail(counts.sum(axis=0))] * 2)
    return Tails(*(_best_tail(counts[side]) if heavy[side] else None for side in range(2)))


def _thins_out(sizes: Floats) -> bool:
    """Whether sorted sizes thin out steadily, as a tail does. Errors form a hump, with a gap before it."""
    start, stop = sizes.searchsorted(_SHOULDER)
    if stop - start < _FEWEST_ON_SHOULDER:
        return False
    counts, widths = np.diff(sizes.searchsorted(_HUMP_EDGES)), np.diff(_HUMP_EDGES)
    near, far = np.triu_indices(len(counts), 1)
    tested = (_HUMP_EDGES[near] < _EDGES[-1]) & (counts[far] * widths[near] > counts[near] * widths[far])
    near, far = near[tested], far[tested]
    chance = special.bdtr(
        counts[near], counts[near] + counts[far], widths[near] / (widths[near] + widths[far])
    )
    return not (chance < _HUMP_LEVEL).any()


def _normal_counts(p_values: Floats) -> Floats:
    """The counts in the bins of the normal scores that have these p-values."""
    return np.asarray(-np.diff(np.sort(p_values).searchsorted(2.0 * special.ndtr(-_EDGES), "right")))


def _is_heavy(counts: Floats) -> bool:
    """Whether some t fits clearly better than any normal that is no wider than the standard one."""
    students, normals = _log_shares()
    return bool((students @ counts).max() - (normals[_SCALES <= 1.0] @ counts).max() >= _CLEAR_GAIN)


def _alike(counts: Floats) -> bool:
    """Whether one tail serves both sides about as well as one for each."""
    likelihoods = _log_shares()[0] @ counts.T
    return bool(likelihoods.max(axis=(0, 1)).sum() - likelihoods.sum(axis=2).max() < _CLEAR_GAIN)


def _best_tail(counts: Floats) -> Tail:
    likelihoods = _log_shares()[0] @ counts
    dof = np.argmax(likelihoods.max(axis=1) >= likelihoods.max() - _AS_GOOD)
    return Tail(float(_SCALES[likelihoods[dof].argmax()]), float(_DOFS[dof]))


@functools.cache
def _log_shares() -> tuple[Floats, Floats]:
    """The log of each bin's share of the scores: [dof, scale, bin] for t, and [scale, bin] for the normal."""

    def log_shares(beyond: Floats) -> Floats:
        shares = -np.diff(beyond)
        return np.asarray(np.log(shares / shares.sum(axis=-1, keepdims=True)))

    edges = -_EDGES / _SCALES[:, None]
    return log_shares(special.stdtr(_DOFS[:, None, None], edges)), log_shares(special.ndtr(edges))
