"""How far sound scores reach on each side, where that is farther than normal noise would.

A side's tail is a scaled Student t, fitted to the counts of moderate scores. Gross errors lie beyond those,
and so cannot vouch for themselves. Moderate errors form a hump among them, which is no tail.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import student
from robustframe.kernels.views import Floats, Ints

# The bins of scores from which a tail is learned, and the tails among which it is chosen.
_EDGES = np.array([0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0])
_NORMAL_EDGES = -2.0 * special.ndtr(-_EDGES)  # the same, as normal p-values with their sign turned
_DOFS = np.array([1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0, 10.0, 14.0, 20.0])
_SCALES = 1.04 ** np.arange(-23, 30)

# Whether there is a tail is decided without the last bin, where one error would outweigh all other rows.
_DECIDING_BINS = len(_EDGES) - 2

# Among a side's rarest scores, from this p-value on, no tail falls more slowly than this power of the score.
_RAREST, LEAST_POWER = 0.002, 3.0

# One explanation of the counts clearly beats another by this much in log likelihood.
_CLEAR_GAIN = 3.0

# Of the tails within this much of the best, the heaviest is taken: it has to hold far beyond the bins.
_AS_GOOD = 2.0

# Every heavy tail has at least so many scores on its shoulder.
_SHOULDER, _FEWEST_ON_SHOULDER = (2.5, 5.0), 3

# The rival of a tail is normal noise with a hump of errors. These are its centres, widths and shares.
_HUMP_CENTRES, _HUMP_WIDTHS = np.arange(3.0, 7.1, 0.25), np.array([0.25, 0.5, 1.0])
_HUMP_SHARES = np.geomspace(0.005, 0.45, 16)

# The rival wins if it leaves at most this share of the tail's misfit. Real noise often suits neither well.
_HUMP_MISFIT = 0.25

# The p-values of scores within this reach are interpolated, from so many for each unit.
_TABLE_REACH, _TABLE_DENSITY = 6, 128


class Tail(NamedTuple):
    """The sizes of one side's scores are distributed as scale·|t|, with `dof` degrees of freedom.

    The far end of a very heavy t is a guess from the bins, and is not trusted: see LEAST_POWER.
    """

    scale: float
    dof: float

    def p_values(self, sizes: Floats) -> Floats:
        dof = np.full(len(sizes), self.dof)
        p_values = student.two_sided(sizes / self.scale, dof, student.normaliser(dof[:1]))
        bend = self._quantile(_RAREST)
        rarest = sizes > bend
        p_values[rarest] = np.minimum(p_values[rarest], _RAREST * (bend / sizes[rarest]) ** LEAST_POWER)
        return p_values

    def reach(self, p_value: float) -> float:
        """The size of a score with that p-value."""
        if p_value >= _RAREST:
            return self._quantile(p_value)
        steepened = self._quantile(_RAREST) * math.pow(_RAREST / p_value, 1.0 / LEAST_POWER)
        return min(self._quantile(p_value), steepened)

    def _quantile(self, p_value: float) -> float:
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
                p_values[side] = tail.p_values(np.abs(scores[side]))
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
    sizes = np.abs(scores)
    if np.count_nonzero((sizes >= _SHOULDER[0]) & (sizes < _SHOULDER[1])) < _FEWEST_ON_SHOULDER:
        return Tails()
    sides = (scores < 0.0, scores > 0.0)
    low, high = (_counts(sizes[side], _EDGES) for side in sides)
    normal_low, normal_high = (
        (low, high) if p_values is None else (_counts(-p_values[side], _NORMAL_EDGES) for side in sides)
    )
    # Two sides that are each a little heavy, or each hold a few errors, may be clearly so together.
    if _alike(low, high):
        shared = _best_tail(low + high) if _is_heavy(normal_low + normal_high) else None
        return Tails(shared, shared)
    if _is_heavy(normal_low) or _is_heavy(normal_high):
        return Tails(_best_tail(low), _best_tail(high))
    return Tails()


def _is_heavy(counts: Ints) -> bool:
    """Whether a tail explains the counts better than normal noise does, with or without a hump of errors."""
    return _gain(counts) >= _CLEAR_GAIN and not _is_hump(counts)


def _counts(values: Floats, edges: Floats) -> Ints:
    """How many values lie between neighbouring edges, and then how many lie beyond the last."""
    return np.diff(np.sort(values).searchsorted(edges), append=len(values))


def _gain(counts: Ints) -> float:
    """How much better the best t fits than any normal that is no wider than the standard one."""
    near = np.append(counts[:_DECIDING_BINS], counts[_DECIDING_BINS:].sum())
    students, normals = _students(_DECIDING_BINS), _normals(_DECIDING_BINS)
    return float(_likelihoods(students, near).max() - _likelihoods(normals, near).max())


def _is_hump(counts: Ints) -> bool:
    """Whether normal noise with a hump of errors explains the counts far better than any tail does."""
    inside = counts[:-1]
    perfect = special.xlogy(inside, inside / inside.sum()).sum()
    tail_misfit = perfect - _likelihoods(_students(), counts).max()
    hump_misfit = perfect - (_humps() @ inside).max()
    return bool(hump_misfit <= min(tail_misfit - _CLEAR_GAIN, _HUMP_MISFIT * tail_misfit))


def _alike(*sides: Ints) -> bool:
    """Whether one tail serves both sides about as well as one for each."""
    low, high = (_likelihoods(_students(), counts) for counts in sides)
    return bool(low.max() + high.max() - (low + high).max() < _CLEAR_GAIN)


def _best_tail(counts: Ints) -> Tail:
    likelihoods = _likelihoods(_students(), counts)
    dof = np.argmax(likelihoods.max(axis=1) >= likelihoods.max() - _AS_GOOD)
    return Tail(float(_SCALES[likelihoods[dof].argmax()]), float(_DOFS[dof]))


class _Shares(NamedTuple):
    """For each of some distributions."""

    log_bins: Floats  # [..., bin]: the log of each bin's share of the scores in the bins
    beyond: Floats  # the share of all scores that lies beyond the bins

    @classmethod
    def of(cls, beyond_edges: Floats) -> "_Shares":
        bins = -np.diff(beyond_edges)
        return cls(
            np.log(bins / bins.sum(axis=-1, keepdims=True)), beyond_edges[..., -1] / beyond_edges[..., 0]
        )


def _likelihoods(shares: _Shares, counts: Ints) -> Floats:
    """The last count is that beyond the bins. Errors may add to it, so only a lack of scores counts."""
    inside, outside = counts[:-1].sum(), counts[-1]
    seen = outside / max(inside + outside, 1)
    promised = np.maximum(shares.beyond, seen)
    lack = special.rel_entr(seen, promised) + special.rel_entr(1.0 - seen, 1.0 - promised)
    return np.asarray(shares.log_bins @ counts[:-1] - (inside + outside) * lack)


@functools.cache
def _students(bins: int = len(_EDGES) - 1) -> _Shares:
    """By [dof, scale]."""
    return _Shares.of(special.stdtr(_DOFS[:, None, None], -_EDGES[: bins + 1] / _SCALES[:, None]))


@functools.cache
def _normals(bins: int = len(_EDGES) - 1) -> _Shares:
    """By scale, up to 1."""
    return _Shares.of(special.ndtr(-_EDGES[: bins + 1] / _SCALES[_SCALES <= 1.0, None]))


@functools.cache
def _humps() -> Floats:
    """The log shares of the bins, with a row for each mixture of a normal and a hump."""
    humps = np.diff(special.ndtr((_EDGES - _HUMP_CENTRES[:, None, None]) / _HUMP_WIDTHS[:, None]))
    humps = (humps / humps.sum(axis=-1, keepdims=True)).reshape(-1, 1, 1, len(_EDGES) - 1)
    shares = _HUMP_SHARES[:, None, None]
    mixtures: Floats = shares * humps + (1.0 - shares) * np.exp(_normals().log_bins)
    return np.log(mixtures).reshape(-1, len(_EDGES) - 1)
