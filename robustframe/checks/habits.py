"""Rows that are far from what was expected in a way that the earlier loads show too.

A row's kind is its ratio to the expected value, to within a tenth of the logarithm. Rows of a kind that
most loads have, such as sales at half price, are a habit of the table and lose their flag. A row in a heavy
tail that other loads have reached keeps its flag, and only warns. A slip by a power of ten is never usual.
"""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from robustframe.checks.digest import Hashes
from robustframe.checks.window import Window
from robustframe.columns.keys import digests
from robustframe.columns.source import OWN, Source
from robustframe.columns.values import read_marks, to_floats
from robustframe.engine.flags import table_threshold
from robustframe.engine.status import CHECKED_STATUSES
from robustframe.hosts.table import Column
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED, result_schema
from robustframe.report.amounts import Response

_FEWEST_LOADS = 10
# Kinds are steps of the size of the logarithm, from the least on. Those this many steps apart are alike.
_LEAST_LOG, _STEP, _STEPS, _NEAR = 0.005, float(np.log(1.1)), 73, 2
# Zeros and wrong signs are kinds of their own. Low values take the first half of the kinds.
_ZERO, _SIGN, _SIDE = _STEPS + 2 * _NEAR, _STEPS + 4 * _NEAR, _STEPS + 6 * _NEAR
# The rows of the history that are looked at, by their p-value.
_SUSPECT = 0.01
# Beyond this score a row is simply off its line, and how far depends on nothing but its price.
_FARTHEST = 30.0
# A tail reaches so many times as far as the worst row of a usual load, and of the second worst load.
_PAST_USUAL, _PAST_RECORD = 3.0, 1.5
# Tonight's share of a habit is held against the largest earlier one, with this chance of a false alarm.
_CHANCE = 0.001
_READ = ("fitted", "residual", "lower", "upper", "score", "p_value", "outlier")


class _Rows(NamedTuple):
    kinds: Ints
    scores: Floats  # their sizes
    groups: Hashes
    slipped: Bools

    @property
    def pairs(self) -> Hashes:
        """A number for each row's group and side."""
        return self.groups + (self.kinds // _SIDE).astype(np.uint64)


class _Reader(NamedTuple):
    options: Options
    response: Response
    names: list[object]

    def rows(self, source: Source, positions: Ints) -> _Rows:
        some = source.take(positions, self.names)
        scores = to_floats(some.column(self.options.prefix + "score"))
        with np.errstate(all="ignore"):
            ratios = row_ratios(some, self.response, self.options.prefix)
            steps = np.clip(np.nan_to_num(np.log(np.abs(np.log(ratios)) / _LEAST_LOG) / _STEP), 0, _STEPS)
        kinds = np.select([ratios == 0, ratios < 0], [_ZERO, _SIGN], steps.astype(np.int64)) + _SIDE * (
            scores > 0
        )
        groups = digests([some.column(name) for name in self.options.by], some.length)
        return _Rows(kinds, np.minimum(np.abs(scores), _FARTHEST), groups, is_power_of_ten(ratios))


class Habits(NamedTuple):
    """What the earlier loads show. Its arrays have an entry for each kind, unless they say otherwise."""

    reader: _Reader
    nightly: Bools  # flagged in most loads, and no more often tonight
    seen: Bools  # in two loads or more
    reach: Floats  # the largest score that the tail on that side explains
    pairs: Hashes | None  # the groups and sides that have had flags; None where most groups have

    def usual(self, source: Source, positions: Ints) -> Bools:
        rows = self.reader.rows(source, positions)
        shared = self.pairs is None or np.isin(rows.pairs, self.pairs)
        return self.nightly[rows.kinds] & (rows.scores <= self.reach[rows.kinds]) & ~rows.slipped & shared

    def in_tail(self, source: Source) -> Bools:
        rows = self.reader.rows(source, np.arange(source.length))
        within = (rows.scores <= self.reach[rows.kinds]) & (rows.scores < _FARTHEST)
        return self.seen[rows.kinds] & within & ~rows.slipped


def row_ratios(source: Source, response: Response, prefix: str) -> Floats:
    """Each value over the one that was expected."""
    with np.errstate(all="ignore"):
        return np.asarray(response.found(source) / response.expected(source, prefix)[0])


def is_power_of_ten(ratios: Floats) -> Bools:
    """To within an eighth, and other than 1."""
    with np.errstate(all="ignore"):
        digits = np.abs(np.log10(ratios))
        return np.asarray((digits > 0.5) & (np.abs(digits - np.rint(digits)) < 0.05))


def find_habits(audit: Audit, window: Window) -> Habits | None:
    past, flagged = ~window.fresh, audit.flagged.rows.whole
    if not flagged.length or np.count_nonzero(past) < _FEWEST_LOADS:
        return None
    options, terms = audit.options, audit.plan.terms
    names = [*terms.y_columns, *options.by, *(options.prefix + name for name in _READ)]
    reader = _Reader(options, Response.of(terms), list(dict.fromkeys(names)))
    parts = audit.table.fold(
        [*names, window.loads.column, options.prefix + JUDGED], partial(_history, reader, window)
    )
    counts, worst, pairs, groups = zip(*parts, strict=True)
    suspects, flags = _alike(np.sum(counts, axis=0)[:, :-1][:, past])
    worst_scores = np.sort(np.max(worst, axis=0)[:-1][past], axis=0)
    reach = np.minimum(_PAST_USUAL * np.median(worst_scores, axis=0), _PAST_RECORD * worst_scores[-2])

    tonight = _alike(np.bincount(reader.rows(flagged, np.arange(flagged.length)).kinds, minlength=2 * _SIDE))
    largest = np.sort(flags / window.sizes[past, None], axis=0)[-2]
    rows = sum(audit.flagged.status_counts.values())
    nightly = (np.mean(flags > 0, axis=0) >= 0.5) & (special.bdtrc(tonight - 1, rows, largest) > _CHANCE)
    known, everyone = (np.unique(np.concatenate(each)) for each in (pairs, groups))
    widespread = 2 * np.count_nonzero(
        np.isin(everyone, known) | np.isin(everyone + np.uint64(1), known)
    ) > len(everyone)
    # Where a habit has grown, its rows are no tail either.
    seen = (np.count_nonzero(suspects, axis=0) >= 2) & (nightly | (np.mean(flags > 0, axis=0) < 0.5))
    return Habits(reader, nightly, seen, reach.repeat(_SIDE), None if widespread else known)


def _alike(counts: Ints) -> Ints:
    """For each kind, the sum over those that are near it."""
    padded = np.pad(counts, [(0, 0)] * (counts.ndim - 1) + [(_NEAR, _NEAR)])
    return np.asarray(sliding_window_view(padded, 2 * _NEAR + 1, axis=-1).sum(axis=-1))


def _history(reader: _Reader, window: Window, source: Source) -> tuple[Ints, Floats, Hashes, Hashes]:
    """By load: the suspects and the flags of each kind, and the worst score on each side. Then the groups."""
    prefix = reader.options.prefix
    outlier, judged = (read_marks(source.column(prefix + name), name) for name in ("outlier", JUDGED))
    suspects = np.flatnonzero(
        ((to_floats(source.column(prefix + "p_value")) <= _SUSPECT) | outlier) & ~judged
    )
    rows, places, flagged = reader.rows(source, suspects), window.places(source)[suspects], outlier[suspects]
    counts, worst = np.zeros((2, window.length + 1, 2 * _SIDE), np.int64), np.zeros((window.length + 1, 2))
    np.add.at(counts[0], (places, rows.kinds), 1)
    np.add.at(counts[1], (places[flagged], rows.kinds[flagged]), 1)
    np.maximum.at(worst, (places, rows.kinds // _SIDE), rows.scores)
    grouping = source.grouping(reader.options.by)
    return counts, worst, np.unique(rows.pairs[flagged]), digests(grouping.keys, grouping.count)


def excuse(audit: Audit, habits: Habits) -> Audit:
    """The audit without the flags on judged rows that follow a habit."""
    options, flagged = audit.options, audit.flagged.rows.whole
    usual = habits.usual(flagged, np.arange(flagged.length))
    if not usual.any():
        return audit
    threshold = 1.0
    if (
        options.scope == "table" and options.cutoff is None
    ):  # Those flags have lowered the bar for the others.
        checked = sum(audit.flagged.status_counts.get(name, 0) for name in CHECKED_STATUSES)
        p_values = to_floats(flagged.column(options.prefix + "p_value"))[~usual]
        threshold = table_threshold(p_values, checked - int(usual.sum()), options.alpha)
    schema = result_schema(OWN, [name for name in ("outlier", "slip") if name in options.columns])
    replaced = {name: options.prefix + name.removeprefix(OWN) for name in schema.names}
    names = [*habits.reader.names, options.prefix + JUDGED, *replaced.values()]
    table, _ = audit.table.attach(names, None, schema, partial(_excused, habits, threshold))
    places = {final: own for own, final in replaced.items()}
    order = {
        places.get(name, name): name
        for name in (options.prefix + each for each in (*options.columns, JUDGED))
    }
    return dataclasses.replace(audit, table=table.renamed(dict.fromkeys(places)).renamed(order))


def _excused(habits: Habits, threshold: float, source: Source) -> tuple[Mapping[str, Column], None]:
    prefix = habits.reader.options.prefix
    outlier, judged = (read_marks(source.column(prefix + name), name) for name in ("outlier", JUDGED))
    rows, kept = np.flatnonzero(outlier & judged), np.ones(source.length, np.bool_)
    kept[rows] = ~habits.usual(source, rows) & (
        to_floats(source.column(prefix + "p_value"))[rows] <= threshold
    )
    columns = {OWN + "outlier": pc.and_(source.column(prefix + "outlier"), pa.array(kept))}
    if prefix + "slip" in source.names:
        columns[OWN + "slip"] = pc.if_else(kept, source.column(prefix + "slip"), None)
    return columns, None
