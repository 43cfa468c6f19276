"""The second stage: whole groups, fitted and scored with the plan held fixed."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robustframe.columns.keys import Grouping, match
from robustframe.columns.kinds import kind_of, require_kind
from robustframe.engine import auditing
from robustframe.engine.auditing import Results
from robustframe.engine.inference import GroupFits
from robustframe.engine.proportion import score_by_proportion
from robustframe.engine.series.events import Change
from robustframe.engine.series.scoring import score_series
from robustframe.engine.status import Status
from robustframe.engine.threads import Progress
from robustframe.kernels.views import Ints
from robustframe.pipeline import timing
from robustframe.pipeline.plan import KeyedModels, Piece, Plan


class Byproducts(NamedTuple):
    fits: GroupFits | None  # of each group, if they were asked for and the groups have lines
    changes: Sequence[Change] = ()


def score(
    plan: Plan, piece: Piece, results: Results, keep: bool = False, progress: Progress | None = None
) -> Byproducts:
    """Record the scores of the piece's rows. With `keep`, the groups' fits and changes are found too."""
    time, by_lines = plan.learned.time, partial(_score_by_lines, plan, keep, progress)
    if time is None:
        return Byproducts(by_lines(piece, results))
    if time.regressed:
        fits, changes = timing.regress(piece, time, results, by_lines, keep)
    else:
        fits, changes = None, score_series(piece.timed, piece.grouping.groups, time, results, keep, progress)
        _fall_back(plan, piece, results)
    return Byproducts(fits, timing.with_keys(changes, piece))


def _score_by_lines(
    plan: Plan, with_fits: bool, progress: Progress | None, piece: Piece, results: Results
) -> GroupFits | None:
    noise, parts = plan.learned.noise, []
    if plan.fitted is None:
        summarise = GroupFits.of if with_fits else None
        groups = piece.grouping.groups
        parts = auditing.score_groups(piece.rows, groups, noise, results, summarise, progress, piece.fits)
        score_by_proportion(piece.rows, groups, piece.grouping.codes, noise, results)
    else:
        models = models_of(plan.fitted, piece.grouping, plan.options.by)
        known = models >= 0
        results.record_unchecked(np.flatnonzero(~known), Status.UNKNOWN_GROUP)
        auditing.score_new(
            piece.rows, np.flatnonzero(known), models[known], plan.fitted.models, noise, results
        )
    _fall_back(plan, piece, results)
    return GroupFits.concatenate(parts) if parts else None


def _fall_back(plan: Plan, piece: Piece, results: Results) -> None:
    """Hold the rows of groups without a line against the model of their coarser group."""
    coarse, names = plan.learned.fallback, plan.options.fallback or ()
    if coarse is None:
        return
    models = models_of(coarse, piece.source.grouping(names, "fallback"), names)
    rows = np.flatnonzero(
        np.isin(results.status, [Status.TOO_FEW_ROWS, Status.UNKNOWN_GROUP]) & (models >= 0)
    )
    auditing.score_new(
        piece.rows, rows, models[rows], coarse.models, plan.learned.noise, results, Status.FALLBACK
    )


def models_of(fitted: KeyedModels, grouping: Grouping, names: Sequence[Hashable]) -> Ints:
    """For each row, the position of its group among the fitted ones, or −1."""
    if not len(fitted.models):
        return np.full(len(grouping.codes), -1)
    for name, known, key in zip(names, fitted.keys, grouping.keys, strict=True):
        if known.null_count < len(known):
            require_kind(key, name, kind_of(known))
    return match(fitted.keys, grouping.keys, names, grouping.count).take(grouping.codes)
