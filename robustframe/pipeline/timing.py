"""The option `time` in the pipeline: its learning pass, and its part in scoring a piece."""

import copy
import dataclasses
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.columns.values import python_values
from robustframe.engine import flags, sample
from robustframe.engine.auditing import Results
from robustframe.engine.noise import learning
from robustframe.engine.noise.model import Noise
from robustframe.engine.rows import Groups
from robustframe.engine.series.events import Change, describe_event, describe_stray, describe_time
from robustframe.engine.series.learning import learn_timing
from robustframe.engine.series.sampling import thin_series
from robustframe.engine.series.scoring import find_adjustment
from robustframe.engine.series.state import Timing
from robustframe.errors import ModelWarning, warn
from robustframe.hosts.table import Table
from robustframe.kernels.views import Ints
from robustframe.pipeline.plan import Piece, Plan
from robustframe.pipeline.sampling import Counts, Draw, Selection
from robustframe.text import counted

Outcome = TypeVar("Outcome")

# An event beyond this factor is more than most holidays do. A lost digit passes it in spite of noise.
_ALARMING = 8.0


def learn_time(table: Table, plan: Plan) -> Plan:
    """The grid, the windows and what all groups did at each time, from a sample of whole series."""
    options = plan.options
    if options.time is None:
        return plan
    drawn = Draw(options.by).fetch(table, plan, _select_series)
    piece = plan.read(drawn.rows)
    grouping = piece.grouping
    keys = digests(grouping.keys, grouping.count)
    timing = learn_timing(piece.timed, grouping.groups.take(keys.argsort()), options)
    timing = timing._replace(
        events=tuple(event._replace(sampled=drawn.lacks_groups) for event in timing.events)
    )
    if timing.stray is not None:
        warn(ModelWarning(describe_stray(timing.stray)))
    if plan.judged is None:
        _warn_of_events(timing)
    plan = plan.having_learned(time=timing)
    return plan.having_learned(noise=_learn_noise(piece, keys, timing, plan)) if timing.regressed else plan


def _warn_of_events(timing: Timing) -> None:
    """The columns of an audit speak only of single rows, so a load in another unit would leave no trace."""
    alarming = [each for each in timing.events if not 1 / _ALARMING < each.factor < _ALARMING]
    if alarming := [each for each in alarming if not each.partial]:
        first, others = alarming[0], len(alarming) - 1
        more = f" The like happens at {counted(others, 'later time')}." if others else ""
        warn(
            ModelWarning(
                f"time: on {describe_time(first.time)}, {describe_event(first)}.{more} What all groups did "
                "together is an event, and its rows may have no flag. A check or a report lists events."
            )
        )


def _select_series(counts: Counts) -> Selection:
    return Selection(sample.trim_groups(counts.digests, counts.sizes), _thin_series)


def _thin_series(plan: Plan, source: Source, groups: Groups) -> Ints:
    return thin_series(lambda: plan.read(source).timed, groups, plan.options)


def _learn_noise(piece: Piece, keys: NDArray[np.uint64], timing: Timing, plan: Plan) -> Noise:
    """The noise of the regression is that which is left once time is taken out."""
    options, groups = plan.options, piece.grouping.groups
    if not learning.needs_sample(options):
        return plan.learned.noise
    adjustment, _ = find_adjustment(piece.timed, groups, timing, options, with_changes=False)
    rows = adjustment.remove(piece.rows)
    if not sample.takes_all(len(rows)):
        chosen, cap = sample.choose_groups(keys, groups.sizes, rows.width)
        groups = sample.thin(rows, groups.take(chosen), cap, options)
        groups = groups.take(sample.trim_groups(keys[chosen], groups.sizes))
    return learning.learn_noise(rows, groups, options, plan.terms.is_plain)[0]


def regress(
    piece: Piece,
    timing: Timing,
    results: Results,
    score: Callable[[Piece, Results], Outcome],
    with_changes: bool,
) -> tuple[Outcome, list[Change]]:
    """Take time out of the piece's values, `score` what is left, and put it back into the results."""
    options = results.options
    adjustment, changes = find_adjustment(piece.timed, piece.grouping.groups, timing, options, with_changes)
    # The two share their columns. These options speak of the values themselves, so they are applied after.
    adjusted = copy.copy(results)
    adjusted.options = dataclasses.replace(options, min_gap=0.0, min_ratio=1.0)
    outcome = score(piece._replace(rows=adjustment.remove(piece.rows)), adjusted)
    adjustment.restore(results)
    if "outlier" in results.columns and adjusted.options != options:
        y, fitted = piece.rows.y, results.columns["fitted"]
        results.columns["outlier"] &= flags.matters(y, fitted, y - fitted, options)
    return outcome, changes


def with_keys(changes: list[Change], piece: Piece) -> list[Change]:
    """Changes with their groups' keys in place of the groups' numbers."""
    numbers = np.array([change.group for change in changes], np.int64).ravel()
    keys = [python_values(key.take(numbers)) for key in piece.grouping.keys]
    return [change._replace(group=tuple(key[at] for key in keys)) for at, change in enumerate(changes)]
