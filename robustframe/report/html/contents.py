"""What a report shows, as plain data."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from robustframe.options import Options

# The result columns that a report reads.
REPORT_COLUMNS = ("fitted", "residual", "lower", "upper", "score", "p_value", "outlier", "status")


class Verdict(NamedTuple):
    status: str  # "pass", "warn" or "fail"
    reasons: Sequence[str] = ()


class Tally(NamedTuple):
    """The rows of one group or batch."""

    label: str
    rows: int
    checked: int
    flagged: int


class Run(NamedTuple):
    """One stored run of the same check."""

    run_id: str
    time: datetime.datetime
    status: str
    checked: int
    flagged: int


@dataclass(frozen=True)
class Survey:
    """What only the whole audited table can tell. Its size does not grow with the table's."""

    groups: int = 0
    most_flagged: Sequence[Tally] = ()
    least_checked: Sequence[Tally] = ()
    batches: Sequence[Tally] = ()  # oldest first
    plotted: pa.Table | None = None  # audited rows of the groups with the strongest flags
    is_sample: bool = False  # whether a group was too large to plot whole
    unusual: pa.Table | None = None  # as `Fit.unusual_groups` gives them; None where they were not sought


@dataclass(frozen=True)
class Report:
    name: str
    options: Options
    time: datetime.datetime
    status_counts: Mapping[str, int]
    flagged: pa.Table  # strongest first and accepted last, with the model's columns and REPORT_COLUMNS
    survey: Survey = field(default_factory=Survey)
    verdict: Verdict | None = None  # an audit that is no check has none
    key: Sequence[str] = ()
    batch: str | None = None
    marks: Sequence[str] = ()  # a word for each flagged row, such as "new" or "accepted"; or none at all
    runs: Sequence[Run] = ()  # oldest first
    facts: Mapping[str, object] = field(default_factory=dict)  # such as the run id and what was learned
    notes: Sequence[str] = ()
