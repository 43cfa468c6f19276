"""From p-values to flags and ranks: the only steps that look beyond one row."""

import numpy as np

from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options

# Rounds that thin out the candidates before the rest are sorted.
_QUICK_ROUNDS = 4


def matters(y: Floats, fitted: Floats, residual: Floats, options: Options) -> Bools:
    """Whether each row is off to the `side` that was asked for, and by `min_gap` and `min_ratio`."""
    kept = np.ones(len(y), np.bool_)
    if options.side != "both":
        kept &= residual > 0 if options.side == "high" else residual < 0
    if options.min_gap > 0:
        kept &= np.abs(residual) >= options.min_gap
    if options.min_ratio > 1:
        ratio = y / fitted
        kept &= ~((ratio >= 1 / options.min_ratio) & (ratio <= options.min_ratio))
    return kept


def discoveries(p_values: Floats, families: Ints, checked: Ints, alpha: float) -> np.ndarray:
    """Benjamini and Hochberg's discoveries among the p-values up to alpha.

    `families` numbers the family of each, and family f has checked[f] tests in all.
    """
    # k·alpha/n falls to the largest k with k p-values under it, losing rows and never a discovery.
    found = np.arange(len(p_values))
    for _ in range(_QUICK_ROUNDS):
        family = families[found]
        counts = np.bincount(family, minlength=len(checked))
        kept = p_values[found] * checked[family] <= alpha * counts[family]
        if kept.all():
            return found
        found = found[kept]

    found = found[np.lexsort((p_values[found], families[found]))]
    family = families[found]
    rank = np.arange(1, len(found) + 1) - family.searchsorted(family)
    last = np.zeros(len(checked), np.int64)
    np.maximum.at(last, family, np.where(p_values[found] * checked[family] <= alpha * rank, rank, 0))
    return found[rank <= last[family]]


def table_threshold(p_values: Floats, checked: int, alpha: float) -> float:
    """The largest p-value that is a discovery over a whole table, from its p-values up to alpha; or −1."""
    found = discoveries(p_values, np.zeros(len(p_values), np.int64), np.array([checked]), alpha)
    return float(p_values[found].max(initial=-1.0))


def by_evidence(p_values: Floats, scores: Floats) -> Ints:
    """The order that puts the strongest evidence first. The score settles p-values that underflow."""
    return np.lexsort((-np.abs(scores), p_values))


def ranks(p_values: Floats, scores: Floats) -> Ints:
    """1 for the strongest evidence. Rows of equal evidence share a rank, so row order plays no part."""
    order = by_evidence(p_values, scores)
    p_sorted, size = p_values[order], np.abs(scores[order])
    place = np.arange(1, len(order) + 1)
    place[1:][(p_sorted[1:] == p_sorted[:-1]) & (size[1:] == size[:-1])] = 0
    out = np.empty(len(order), np.int64)
    out[order] = np.maximum.accumulate(place)
    return out
