"""How far sound scores reach on each side, where that is farther than normal noise would.

A side's tail is a scaled Student t, fitted to the counts of moderate scores. Gross errors lie beyond those,
and so cannot vouch for themselves.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import student
from robustframe.kernels.views import Floats, Ints

# The bins of scores from which a tail is learned, and the tails among which it is chosen.
_EDGES = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0])
_DOFS = np.array([1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 14.0, 20.0])
_SCALES = 1.04 ** np.arange(-23, 30)

# A tail must beat the normal by this much in log likelihood.
_CLEAR_GAIN = 3.0

# Of the tails within this much of the best, the heaviest is taken: it has to hold far beyond the bins.
_AS_GOOD = 2.0

# Every heavy tail has at least so many scores on its shoulder.
_SHOULDER, _FEWEST_ON_SHOULDER = (2.5, 4.0), 5

# Humps are sought in bins that grow by half, and count at this level of a binomial test.
_HUMP_EDGES = 1.5 ** np.arange(1, 13)
_HUMP_LEVEL = 0.01


# The p-values of scores within this reach are interpolated, from so many for each unit.
_TABLE_REACH, _TABLE_DENSITY = 6, 128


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

    @property
    def heavy(self) -> bool:
        return self.low is not None or self.high is not None

    def widen(self, scores: Floats, p_values: Floats) -> Floats:
        """Two-sided p-values, each raised to that of its score under its side's tail."""
        if not self.heavy:
            return p_values
        table, rises = _tabulate(self)
        far = np.flatnonzero(~(np.abs(scores) < _TABLE_REACH))
        places = (scores + _TABLE_REACH) * _TABLE_DENSITY
        places[far] = 0.0
        cells = places.astype(np.int64)
        widened: Floats = table.take(cells) + (places - cells) * rises.take(cells)
        widened[far] = self._p_values(scores[far])
        return np.maximum(widened, p_values, out=widened)

    def _p_values(self, scores: Floats) -> Floats:
        p_values = np.zeros(len(scores))
        for tail, side in ((self.low, scores <= 0.0), (self.high, scores >= 0.0)):
            if tail is not None:
                p_values[side] = tail.p_values(scores[side])
        return p_values


@functools.lru_cache(maxsize=16)
def _tabulate(tails: Tails) -> tuple[Floats, Floats]:
    """The p-values at the places of the table, and their rise to the next."""
    reach = _TABLE_REACH * _TABLE_DENSITY
    table = tails._p_values(np.arange(-reach, reach + 2) / _TABLE_DENSITY)
    return table, np.diff(table)


def learn_tails(scores: Floats, p_values: Floats | None = None) -> Tails:
    """The tails of signed scores, which are about standard normal if the noise is normal.

    Scores with another null distribution, such as those of small groups, come with their two-sided p-values.
    """
    sides = (scores < 0.0, scores > 0.0)
    sizes = [np.sort(np.abs(scores[side])) for side in sides]
    usable = [_thins_out(side) for side in sizes]
    if not any(usable):
        return Tails()
    counts = [np.diff(side.searchsorted(_EDGES), append=len(side)) for side in sizes]
    as_normal = counts if p_values is None else [_normal_counts(p_values[side]) for side in sides]
    window = min(_bins_before_hump(each) for each in (*counts, counts[0] + counts[1]))
    counts, as_normal = (
        [np.append(each[:window], each[window:].sum()) for each in pair] for pair in (counts, as_normal)
    )

    # Two sides that are each a little heavy may be clearly so together.
    if all(usable) and _is_heavy(as_normal[0] + as_normal[1]) and _alike(*counts):
        return Tails(*[_best_tail(counts[0] + counts[1])] * 2)
    heavy = [usable[side] and _is_heavy(as_normal[side]) for side in range(2)]
    # Noise that is not normal on one side is not trusted to be exactly so, far out, on the other.
    lightest = Tail(1.0, float(_DOFS[-1])) if any(heavy) else None
    return Tails(*(_best_tail(counts[side]) if heavy[side] else lightest for side in range(2)))


def has_shoulder(scores: Floats) -> bool:
    """Whether enough scores are moderately large for there to be any tail."""
    return bool(np.count_nonzero(np.abs(scores) >= _SHOULDER[0]) >= _FEWEST_ON_SHOULDER)


def _thins_out(sizes: Floats) -> bool:
    """Whether sorted sizes thin out steadily, as a tail does. Errors form a hump, with a gap before it."""
    start, stop = sizes.searchsorted(_SHOULDER)
    if stop - start < _FEWEST_ON_SHOULDER:
        return False
    valleys = _valleys(np.diff(sizes.searchsorted(_HUMP_EDGES)), np.diff(_HUMP_EDGES))
    return not (_HUMP_EDGES[valleys] < _EDGES[-1]).any()


def _bins_before_hump(counts: Ints) -> int:
    """Errors of only four or five scales form a hump within the bins, which then end at the valley."""
    valleys = _valleys(counts[:-1], np.diff(_EDGES))
    return int(valleys[_EDGES[valleys] >= _SHOULDER[0]].min(initial=len(_EDGES) - 2)) + 1


def _valleys(counts: Ints, widths: Floats) -> Ints:
    """The bins that are clearly less dense than some later one."""
    density = counts / widths
    near, far = np.nonzero(np.triu(density[:, None] < density))
    share = widths[near] / (widths[near] + widths[far])
    return np.asarray(near[special.bdtr(counts[near], counts[near] + counts[far], share) < _HUMP_LEVEL])


def _normal_counts(p_values: Floats) -> Ints:
    """The counts in the bins of the normal scores that have these p-values."""
    return np.asarray(
        -np.diff(np.sort(p_values).searchsorted(2.0 * special.ndtr(-_EDGES), "right"), append=0)
    )


def _is_heavy(counts: Ints) -> bool:
    """Whether some t fits clearly better than any normal that is no wider than the standard one."""
    students, normals = _shares(len(counts))
    return bool(_likelihoods(students, counts).max() - _likelihoods(normals, counts).max() >= _CLEAR_GAIN)


def _alike(*sides: Ints) -> bool:
    """Whether one tail serves both sides about as well as one for each."""
    low, high = (_likelihoods(_shares(len(counts))[0], counts) for counts in sides)
    return bool(low.max() + high.max() - (low + high).max() < _CLEAR_GAIN)


def _best_tail(counts: Ints) -> Tail:
    likelihoods = _likelihoods(_shares(len(counts))[0], counts)
    dof = np.argmax(likelihoods.max(axis=1) >= likelihoods.max() - _AS_GOOD)
    return Tail(float(_SCALES[likelihoods[dof].argmax()]), float(_DOFS[dof]))


class _Shares(NamedTuple):
    """For each of some distributions."""

    log_bins: Floats  # [..., bin]: the log of each bin's share of the scores in the bins
    beyond: Floats  # the share of all scores that lies beyond the bins


def _likelihoods(shares: _Shares, counts: Ints) -> Floats:
    """The last count is that beyond the bins. Errors may add to it, so only a lack of scores counts."""
    inside, outside = counts[:-1].sum(), counts[-1]
    seen = outside / max(inside + outside, 1)
    promised = np.maximum(shares.beyond, seen)
    lack = special.rel_entr(seen, promised) + special.rel_entr(1.0 - seen, 1.0 - promised)
    return np.asarray(shares.log_bins @ counts[:-1] - (inside + outside) * lack)


@functools.cache
def _shares(edge_count: int) -> tuple[_Shares, _Shares]:
    """Those of t by [dof, scale], and those of the normal by scale, up to 1."""

    def shares(beyond: Floats) -> _Shares:
        bins = -np.diff(beyond)
        return _Shares(np.log(bins / bins.sum(axis=-1, keepdims=True)), 2.0 * beyond[..., -1])

    edges = -_EDGES[:edge_count] / _SCALES[:, None]
    return shares(special.stdtr(_DOFS[:, None, None], edges)), shares(special.ndtr(edges[_SCALES <= 1.0]))
