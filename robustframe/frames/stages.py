"""The engine's three stages on a table in memory: learn, score, threshold."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from robustframe.engine import auditing, learning, sample
from robustframe.engine.auditing import Results
from robustframe.engine.influence import ScoredBatch
from robustframe.engine.models import Models, Noise
from robustframe.engine.options import Options
from robustframe.engine.rows import Groups
from robustframe.engine.status import Status
from robustframe.frames.keys import Grouping, digests, match
from robustframe.frames.progress import progress_bar
from robustframe.frames.results import Column, check_prefix, result_columns
from robustframe.frames.source import Source, require_column
from robustframe.frames.terms import Terms, learn_terms, read_rows
from robustframe.kernels.views import Ints

Summary = TypeVar("Summary")


class KeyedModels(NamedTuple):
    """Models, with the keys of the group to which each belongs."""

    keys: list[pa.Array]
    models: Models


class Learned(NamedTuple):
    """What the first stage hands to the second."""

    noise: Noise
    fallback: KeyedModels | None = None


class Prepared:
    """A table, or any whole groups of one, read into arrays and grouped."""

    def __init__(self, source: Source, options: Options, terms: Terms | None = None) -> None:
        self.source, self.options = source, options
        self.terms = terms or learn_terms(source, options)
        self.rows = read_rows(source, self.terms, options)
        self.grouping = Grouping.of(source, options.by)
        for name in options.fallback or ():
            require_column(name, source.names, "fallback")


def audit(source: Source, options: Options) -> dict[str, Column]:
    """The result columns of a whole table, under their prefixed names."""
    check_prefix(source.names, options)
    table = Prepared(source, options)
    results = Results(source.length, options.columns, options)
    score(table, learn(table), results)
    flag(table, results)
    del table  # Its memory is free before the text of the statuses is made.
    return result_columns(results, options)


def learn(table: Prepared) -> Learned:
    options, rows = table.options, table.rows
    noise = learning.given_noise(options)
    if learning.needs_sample(options):
        noise = learning.learn_noise(rows, _noise_sample(table), options)
    if options.fallback is None:
        return Learned(noise)

    strata = Grouping.of(table.source, options.fallback, "fallback")
    cells = Grouping.of(table.source, cell_keys(options))
    stratum = strata.codes[cells.first_rows].astype(np.int64)
    chosen, cap = sample.choose_cells(digests(cells.keys, cells.count), cells.groups.sizes, stratum)
    kept = sample.thin(rows, cells.groups.take(chosen), cap, options).order
    members = Groups.from_codes(strata.codes[kept], strata.count)
    # A coarse group's noise includes the differences between its groups, which the prior knows nothing of.
    unpooled = dataclasses.replace(noise, prior=None)
    models = learning.fit_models(rows, Groups(kept[members.order], members.offsets), unpooled, options)
    return Learned(noise, KeyedModels(strata.keys, models))


def cell_keys(options: Options) -> tuple[Hashable, ...]:
    """The keys of the groups from which fallback models are sampled."""
    return tuple(dict.fromkeys(options.by + (options.fallback or ())))


def _noise_sample(table: Prepared) -> Groups:
    grouping = table.grouping
    if sample.takes_all(len(table.rows)):
        return grouping.groups
    digest = digests(grouping.keys, grouping.count)
    chosen, cap = sample.choose_groups(digest, grouping.groups.sizes, table.rows.width)
    thinned = sample.thin(table.rows, grouping.groups.take(chosen), cap, table.options)
    return thinned.take(sample.trim_groups(digest[chosen], thinned.sizes))


def score(
    table: Prepared,
    learned: Learned,
    results: Results,
    summarise: Callable[[ScoredBatch], Summary] | None = None,
) -> list[Summary]:
    """Fit every group and record its rows' scores. Returns each batch's summary, in the order of the groups."""
    with progress_bar(table.options.progress) as progress:
        summaries = auditing.score_groups(
            table.rows, table.grouping.groups, learned.noise, results, summarise, progress
        )
    _fall_back(table, learned, results)
    return summaries


def score_against(table: Prepared, fitted: KeyedModels, learned: Learned, results: Results) -> None:
    """Record the scores of rows that took no part in the fit."""
    grouping = table.grouping
    groups = _find(fitted, grouping.keys, table.options.by, grouping.count).take(grouping.codes)
    known = groups >= 0
    results.record_unchecked(np.flatnonzero(~known), Status.UNKNOWN_GROUP)
    auditing.score_new(
        table.rows, np.flatnonzero(known), groups[known], fitted.models, learned.noise, results
    )
    _fall_back(table, learned, results)


def _find(fitted: KeyedModels, keys: Sequence[pa.Array], names: Sequence[Hashable], length: int) -> Ints:
    return match(fitted.keys, keys, names, length) if len(fitted.models) else np.full(length, -1)


def _fall_back(table: Prepared, learned: Learned, results: Results) -> None:
    if learned.fallback is None:
        return
    names, models = table.options.fallback or (), learned.fallback.models
    strata = Grouping.of(table.source, names, "fallback")
    positions = np.flatnonzero(np.isin(results.status, [Status.TOO_FEW_ROWS, Status.UNKNOWN_GROUP]))
    groups = _find(learned.fallback, strata.keys, names, strata.count)[strata.codes[positions]]
    known = groups >= 0
    auditing.score_new(
        table.rows, positions[known], groups[known], models, learned.noise, results, Status.FALLBACK
    )


def flag(table: Prepared, results: Results) -> None:
    """Settle the flags. Under scope="table", `table` must be the whole table."""
    results.flag(table.grouping.codes if table.options.scope == "group" else None)
