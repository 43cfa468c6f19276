"""The engine's three stages on a table in memory: learn, score, threshold."""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustframe.columns.keys import Grouping, match
from robustframe.columns.kinds import kind_of, require_kind
from robustframe.columns.source import Source, require_column
from robustframe.columns.terms import Terms, learn_terms, read_rows
from robustframe.columns.values import read_train
from robustframe.engine import auditing, learning, sample
from robustframe.engine.auditing import Results
from robustframe.engine.fitting import FittedBatch
from robustframe.engine.influence import ScoredBatch
from robustframe.engine.models import Models, Noise
from robustframe.engine.rows import Groups
from robustframe.engine.status import Status
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline.progress import progress_bar
from robustframe.pipeline.results import Column, check_prefix, result_columns
from robustframe.pipeline.sampling import Draw, fallback_draw, noise_draw

Summary = TypeVar("Summary")
Hook: TypeAlias = Callable[[ScoredBatch], Any]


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
        # A small table is its own sample, so learning from it leaves its batches fitted.
        self.fits: list[FittedBatch] = []
        for name in options.fallback or ():
            require_column(name, source.names, "fallback")


class Sample(NamedTuple):
    """The rows that a `Draw` has picked: some groups of some table."""

    table: Prepared
    groups: Groups
    digests: NDArray[np.uint64] | None  # of the groups' keys; None where a table is its own sample


class Summarised(NamedTuple):
    """What a `summarise` hook made of some groups, batch by batch, and the keys of those groups in order."""

    keys: list[pa.Array]
    summaries: list[Any]


class Examined(NamedTuple):
    """An audited table, with what was learned on the way."""

    audited: Any
    terms: Terms
    learned: Learned
    summaries: list[Summarised]


def audit(source: Source, options: Options) -> dict[str, Column]:
    """The result columns of a whole table, under their prefixed names."""
    columns: dict[str, Column] = examine(source, options).audited
    return columns


def examine(
    source: Source, options: Options, summarise: Hook | None = None, apart: str | None = None
) -> Examined:
    """All three stages. In place of the audited table come its result columns."""
    check_prefix(source.names, options)
    table = Prepared(source, options)
    results = Results(source.length, options.columns, options)
    terms, learned = table.terms, learn(table)
    summaries = score(table, learned, results, summarise)
    summarised = [Summarised(table.grouping.keys, summaries)] if summarise else []
    flag(table, results, apart)
    del table  # Its memory is free before the text of the statuses is made.
    return Examined(result_columns(results, options), terms, learned, summarised)


def learn(table: Prepared) -> Learned:
    return learn_from(lambda draw: _sample(table, draw), table.options)


def learn_from(fetch: Callable[[Draw], Sample], options: Options) -> Learned:
    """The first stage on any engine: only how a sample is fetched differs."""
    draw = noise_draw(options)
    noise = learning.given_noise(options) if draw is None else _learn_noise(fetch(draw), options)
    draw = fallback_draw(options)
    return Learned(noise, None if draw is None else _learn_fallback(fetch(draw), noise, options))


def _sample(table: Prepared, draw: Draw) -> Sample:
    options = table.options
    grouping = table.grouping if draw.keys == options.by else Grouping.of(table.source, draw.keys)
    if draw.takes_all(len(table.rows)):
        return Sample(table, grouping.groups, None)
    counts = draw.counts(grouping.keys, grouping.groups.sizes, np.arange(grouping.count))
    chosen, cap = draw.choose(counts, table.rows.width)
    assert cap is not None
    return Sample(
        table, sample.thin(table.rows, grouping.groups.take(chosen), cap, options), counts.digests[chosen]
    )


def _learn_noise(drawn: Sample, options: Options) -> Noise:
    table, groups, digests = drawn
    if digests is not None:
        groups = groups.take(sample.trim_groups(digests, groups.sizes))
    noise, fits = learning.learn_noise(table.rows, groups, options)
    if digests is None:
        table.fits = fits
    return noise


def _learn_fallback(drawn: Sample, noise: Noise, options: Options) -> KeyedModels:
    table, kept = drawn.table, drawn.groups.order
    strata = Grouping.of(table.source, options.fallback or (), "fallback")
    members = Groups.from_codes(strata.codes[kept], strata.count)
    # A coarse group's noise includes the differences between its groups, which the prior knows nothing of.
    unpooled = dataclasses.replace(noise, prior=None)
    models = auditing.fit_models(table.rows, Groups(kept[members.order], members.offsets), unpooled, options)
    return KeyedModels(strata.keys, models)


def score(
    table: Prepared,
    learned: Learned,
    results: Results,
    summarise: Callable[[ScoredBatch], Summary] | None = None,
) -> list[Summary]:
    """Fit every group and record its rows' scores. Returns each batch's summary, in the groups' order."""
    with progress_bar(table.options.progress) as progress:
        summaries = auditing.score_groups(
            table.rows, table.grouping.groups, learned.noise, results, summarise, progress, table.fits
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
    if not len(fitted.models):
        return np.full(length, -1)
    for name, known, key in zip(names, fitted.keys, keys, strict=True):
        if known.null_count < len(known):
            require_kind(key, name, kind_of(known))
    return match(fitted.keys, keys, names, length)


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


def flag(table: Prepared, results: Results, apart: str | None = None) -> None:
    """Settle the flags. Under scope="table", `table` must be the whole table.

    The rows where the column `apart` is true hold their false-discovery rate apart from the others.
    """
    codes = table.grouping.codes if table.options.scope == "group" else None
    if apart is not None:
        marks = read_train(table.source.column(apart, "apart"), apart).astype(np.int32)
        codes = marks if codes is None else 2 * codes + marks
    results.flag(codes)
