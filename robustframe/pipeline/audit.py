"""The pipeline from end to end, and its one result. Everything above it only reads that result."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.source import OWN, Source
from robustframe.columns.values import read_marks, to_floats
from robustframe.engine.auditing import Results
from robustframe.engine.series.changes import merge_changes
from robustframe.engine.series.events import Change, Event
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Column, Table, Tracker
from robustframe.options import Options
from robustframe.pipeline import flags
from robustframe.pipeline.flagged import Flagged, by_evidence, find_flagged
from robustframe.pipeline.flags import Candidates, Thresholds
from robustframe.pipeline.learning import learn
from robustframe.pipeline.plan import Judged, Plan
from robustframe.pipeline.results import JUDGED, result_column, result_schema
from robustframe.pipeline.scoring import score
from robustframe.pipeline.summaries import PieceGroups, Summaries
from robustframe.progress import progress_bar

# Begins the name of a column once the threshold over the table has been applied to it.
_SETTLED = OWN + "settled "


@dataclasses.dataclass(frozen=True)
class Audit:
    """An audited table, with all that was learned on the way."""

    options: Options
    plan: Plan
    table: Table  # every row, with its result columns
    groups: Summaries | None  # the fit of each group, if it was kept
    changes: tuple[Change, ...] = ()  # the lasting steps in the groups' levels, if it was kept and has `time`

    @property
    def events(self) -> tuple[Event, ...]:
        """The times at which the groups moved together, oldest first."""
        timing = self.plan.learned.time
        return () if timing is None else timing.events

    @cached_property
    def flagged(self) -> Flagged:
        """The flagged rows, and the counts by status. Where some rows are judged, those alone count."""
        prefix = self.options.prefix
        return find_flagged(self.table, prefix, None if self.plan.judged is None else prefix + JUDGED)


def run(table: Table, options: Options, *, judged: Judged | None = None, keep: bool = False) -> Audit:
    """Learn, score and flag.

    With `keep`, the audit keeps the fit of each group, and its table can be read often with no new fitting.
    """
    table.require_free(options.prefix + name for name in _attached(options, judged))
    return _audit(table, options, learn(table, _working(options, table), judged), keep)


def run_plan(table: Table, plan: Plan) -> Audit:
    """Score and flag a table under a plan that was not learned from it."""
    options = plan.options
    table.require_free(options.prefix + name for name in options.columns)
    return _audit(table, options, dataclasses.replace(plan, options=_working(options, table)), False)


def fit_groups(table: Table, options: Options) -> tuple[Plan, Summaries]:
    """The same pipeline where no row's results are wanted, only the groups' fits."""
    if options.time is not None:
        raise RobustFrameError(
            "time: a fit holds one line for each group, and cannot follow a series. Give time to audit or "
            "check, or give that column as x for a straight trend."
        )
    plan = learn(table, _working(dataclasses.replace(options, columns=("outlier",)), table))
    with progress_bar(options.progress) as progress:
        work = partial(_score_piece, plan, True, table.tracker(progress))
        notes = table.fold_groups(plan.names, options.by, lambda source: work(source)[1])
    groups = _gather(plan, notes).groups
    assert groups is not None
    return dataclasses.replace(plan, ready=None), groups


class _Note(NamedTuple):
    """What a piece tells of itself, beside its result columns."""

    candidates: Candidates | None
    groups: PieceGroups | None
    changes: Sequence[Change]
    group_count: int


class _Gathered(NamedTuple):
    thresholds: Thresholds | None = None
    groups: Summaries | None = None
    changes: tuple[Change, ...] = ()


def _audit(table: Table, options: Options, plan: Plan, keep: bool) -> Audit:
    scored_names = _attached(plan.options, plan.judged)
    gather = partial(_gather, plan) if keep or flags.needs_thresholds(plan.options) else None
    with progress_bar(options.progress) as progress:
        scored, gathered = table.attach(
            plan.names,
            options.by if plan.fitted is None or options.scope == "group" else None,
            result_schema(OWN, scored_names),
            partial(_score_piece, plan, keep, table.tracker(progress)),
            gather,
            hold=keep,
        )
    thresholds, groups, changes = gathered or _Gathered()
    places = {name: OWN + name for name in scored_names}
    ours = list(places.values())
    if thresholds is not None:
        settled = result_schema(_SETTLED, [name for name in ("outlier", "slip") if name in places])
        scored, _ = scored.attach([], None, settled, partial(_apply, thresholds))
        places |= {name.removeprefix(_SETTLED): name for name in settled.names}
    if "rank" in options.columns:
        places["rank"] = OWN + "rank"
        scored = scored.ranked(places["rank"], by_evidence(OWN))

    final = {places[name]: options.prefix + name for name in _attached(options, plan.judged)}
    spare = {name: None for name in (*ours, *places.values()) if name not in final}
    return Audit(
        options, dataclasses.replace(plan, ready=None), scored.renamed(final | spare), groups, changes
    )


def _attached(options: Options, judged: Judged | None) -> tuple[str, ...]:
    return options.columns if judged is None else (*options.columns, JUDGED)


def _working(options: Options, table: Table) -> Options:
    """The options for scoring a piece, with the columns that the third stage reads."""
    working = dataclasses.replace(
        options,
        columns=tuple(name for name in options.columns if name != "rank"),
        threads=options.threads or table.threads,
    )
    if "rank" in options.columns:
        working = working.with_columns("p_value", "score")
    if options.time is not None and (options.min_gap > 0 or options.min_ratio > 1):
        working = working.with_columns("fitted")
    if "slip" in options.columns:
        working = working.with_columns("outlier")
    return working.with_columns("p_value") if flags.needs_thresholds(working) else working


def _score_piece(
    plan: Plan, with_fits: bool, tracker: Tracker | None, source: Source
) -> tuple[Mapping[str, Column], _Note]:
    options, piece = plan.options, plan.read(source)
    results = Results(source.length, options.columns, options)
    fits, changes = score(plan, piece, results, with_fits, tracker(source.length) if tracker else None)
    flags.settle_groups(piece, results)
    note = _Note(
        Candidates.of(piece, results) if flags.needs_thresholds(options) else None,
        None if fits is None else PieceGroups.of(piece, results, fits),
        changes,
        piece.grouping.count,
    )
    if "slip" in options.columns and not plan.terms.is_plain:
        results.columns["slip"][:] = 0  # Ten times a logarithm is no slip of the value.
    judged = {} if piece.judged is None else {OWN + JUDGED: pa.array(piece.judged)}
    # The piece's memory is freed before the text of the statuses is made.
    del piece
    source.forget()
    return {OWN + name: result_column(results, name) for name in options.columns} | judged, note


def _gather(plan: Plan, notes: Iterable[_Note]) -> _Gathered:
    notes = list(notes)
    candidates = [note.candidates for note in notes if note.candidates is not None]
    thresholds = flags.find_thresholds(candidates, plan.options.alpha) if candidates else None
    groups = [note.groups for note in notes if note.groups is not None]
    timing, changes = plan.learned.time, [change for note in notes for change in note.changes]
    if timing is not None:
        changes = merge_changes(changes, sum(note.group_count for note in notes), timing.grid)
    return _Gathered(thresholds, Summaries.join(groups, thresholds) if groups else None, tuple(changes))


def _apply(thresholds: Thresholds, source: Source) -> tuple[Mapping[str, Column], None]:
    """The flags that the thresholds over the table uphold. A row that was not checked keeps its null."""
    judged = read_marks(source.column(OWN + JUDGED), JUDGED) if OWN + JUDGED in source.names else None
    admitted = thresholds.admit(to_floats(source.column(OWN + "p_value")), judged)
    outlier = pc.and_(source.column(OWN + "outlier"), pa.array(admitted))
    settled = {_SETTLED + "outlier": outlier}
    if OWN + "slip" in source.names:
        settled[_SETTLED + "slip"] = pc.if_else(outlier, source.column(OWN + "slip"), None)
    return settled, None
