"""What a report is given: an audit, and what a check knows besides."""

import datetime
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from robustframe.findings import Findings
from robustframe.hosts.table import Picked
from robustframe.pipeline.audit import Audit


class ShownVerdict(NamedTuple):
    status: str  # "pass", "warn" or "fail"
    reasons: Sequence[str] = ()
    advice: Sequence[str] = ()


class ShownRun(NamedTuple):
    """One stored run of the same check."""

    run_id: str
    time: datetime.datetime
    status: str
    checked: int
    flagged: int


class ShownAcceptance(NamedTuple):
    """Somebody's word that the findings of a run were looked into."""

    time: datetime.datetime
    note: str
    run_id: str
    findings: Sequence[str]


@dataclass(frozen=True)
class Report:
    name: str
    time: datetime.datetime
    audit: Audit
    flagged: Picked  # those that count, with a check's columns "accepted" and "new" if it has them
    findings: Findings = field(default_factory=lambda: Findings([]))  # in the `order`
    order: str = "evidence"
    verdict: ShownVerdict | None = None  # an audit that is no check has none
    key: Sequence[Hashable] = ()
    batch: Hashable | None = None
    loads: pa.Array | None = None  # the values of `batch`, oldest first
    runs: Sequence[ShownRun] = ()  # oldest first
    acceptances: Sequence[ShownAcceptance] = ()  # likewise
    facts: Mapping[str, object] = field(default_factory=dict)  # such as the run id and what was learned
    notes: Sequence[str] = ()
