"""All that a verdict rests on, gathered from a table on any host."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from robustframe.checks.attendance import Attendance, take_attendance
from robustframe.checks.census import Gap, find_gaps, gaps_since
from robustframe.checks.habits import excuse, find_habits
from robustframe.checks.keys import Duplicates, Strays, find_duplicates, find_strays
from robustframe.checks.marks import FlagMarks, Listed, mark, mark_names, read_listed
from robustframe.checks.rules import Rules
from robustframe.checks.scope import Scope
from robustframe.checks.streaks import Streak, find_streaks
from robustframe.checks.volume import Size, judge_sizes
from robustframe.checks.window import Window
from robustframe.columns.terms import model_columns
from robustframe.engine.status import CHECKED_STATUSES
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Picked
from robustframe.kernels.views import Bools
from robustframe.options import Options
from robustframe.pipeline.audit import Audit, run
from robustframe.pipeline.flagged import FlaggedRows, find_flagged


@dataclasses.dataclass(frozen=True)
class Evidence:
    """The rows that count are those that the scope judges: without `batch`, all."""

    scope: Scope
    rules: Rules
    audit: Audit
    status_counts: dict[str, int]  # of the rows that count
    flagged: Picked  # those that count, with the columns of `mark_names`
    marks: FlagMarks
    duplicates: Duplicates
    strays: Strays
    gaps: list[Gap]
    in_tail: Bools  # for each flagged row, whether earlier loads have gone about as far
    excused: Picked | None = None  # the rows that lost their flag, since most loads have their like
    window: Window | None = None
    attendance: Attendance = dataclasses.field(default_factory=Attendance)
    streaks: Sequence[Streak] = ()
    sizes: dict[int, Size] = dataclasses.field(default_factory=dict)  # by the position of the load

    @property
    def options(self) -> Options:
        return self.audit.options

    @property
    def file_rows(self) -> FlaggedRows:
        return FlaggedRows(self.flagged.arrow, self.status_counts)

    @property
    def rows(self) -> int:
        return sum(self.status_counts.values())

    @property
    def checked(self) -> int:
        return sum(self.status_counts.get(name, 0) for name in CHECKED_STATUSES)

    @property
    def size(self) -> Size | None:
        """That of the newest load."""
        return self.sizes[max(self.sizes)] if self.sizes else None


def gather(scope: Scope, rules: Rules) -> Evidence:
    table, options, loading = scope.table, scope.options, scope.loading
    table.require_free(options.prefix + name for name in mark_names(rules))
    judged = None if loading is None else loading.news.judged(loading.loads, scope.identity.contents.columns)
    rewritten = loading is not None and loading.news.rewritten
    duplicates = Duplicates()
    if rules.key:
        duplicates = find_duplicates(table, rules.key, None if rewritten else judged)
    listed, strays = _read_accept(scope, rules)

    unexcused = run(table, options, judged=judged, keep=True)
    window = None if loading is None else Window.of(loading.loads, loading.news, loading.timetable)
    habits = None if window is None else find_habits(unexcused, window)
    audit, excused = (unexcused, None) if habits is None else excuse(unexcused, habits)
    rows, status_counts = find_flagged(audit.table, options.prefix) if rewritten else audit.flagged
    marks = mark(audit, rows.whole, scope.columns, rules, listed, scope.past)
    mark_columns = {options.prefix + name: pa.array(getattr(marks, name)) for name in mark_names(rules)}
    gaps = gaps_since(scope.past.status_counts, status_counts) if window is None else find_gaps(audit, window)
    evidence = Evidence(
        scope=scope,
        rules=rules,
        audit=audit,
        status_counts=status_counts,
        flagged=rows.with_columns(mark_columns),
        marks=marks,
        duplicates=duplicates,
        strays=strays,
        gaps=gaps,
        in_tail=np.zeros(rows.whole.length, np.bool_) if habits is None else habits.in_tail(rows.whole),
        excused=excused,
    )
    if loading is None or window is None:
        return evidence
    return dataclasses.replace(
        evidence,
        window=window,
        attendance=take_attendance(audit, window),
        streaks=find_streaks(audit, loading.loads, loading.news.last_known + 1),
        sizes=judge_sizes(loading.loads, loading.news, options.min_ratio),
    )


def _read_accept(scope: Scope, rules: Rules) -> tuple[Listed | None, Strays]:
    if rules.accept is None:
        return None, Strays()
    listed = read_listed(rules.accept, rules.key, model_columns(scope.options, scope.table.names)[0])
    try:
        return listed, find_strays(scope.table, rules.key, listed.keys)
    except RobustFrameError as error:
        raise RobustFrameError(f"accept: {error}") from None
