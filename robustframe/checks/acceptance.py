"""The record that a run's findings were looked into: a small file of JSON beside the runs of its check."""

import datetime
import json
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustframe.checks import store
from robustframe.checks.digest import Hashes
from robustframe.engine.series.grid import DAY
from robustframe.errors import RobustFrameError
from robustframe.files.storage import Location, address, atomic_output, explained
from robustframe.redaction import without_secrets
from robustframe.text import counted

# Readers of Parquet pass over a file whose name begins so.
_PREFIX = "_accepted-"
# Further loads move the estimate of a factor, and that of the day on which a change began, by a little.
_SAME_VALUE, _SAME_START = 0.1, 3 * DAY
# A single load tells the factor of a change less well.
_SAME_AS_ONSET = 0.25

# The kinds of finding that have rules of their own. An onset is the first load of what may become a change.
CHANGE, ONSET, REVISED = "change", "onset", "revised"
# The subject of a change that most groups took together.
ALL_GROUPS = "all groups"


class Anomaly(NamedTuple):
    """Something other than a single row that can be accepted."""

    kind: str
    subject: str  # the load or the groups that it concerns
    value: float  # how far it went
    since: float = 0.0  # when a change began, in seconds since 1970
    text: str = ""
    negated: bool = False  # whether its factor is below zero, where the value is that factor's logarithm

    def covers(self, other: "Anomaly") -> bool:
        if self.kind == ONSET:
            return (
                (CHANGE, self.since, self.negated) == (other.kind, other.since, other.negated)
                and self.subject in (other.subject, ALL_GROUPS)
                and math.isclose(self.value, other.value, rel_tol=_SAME_AS_ONSET)
            )
        return (
            (self.kind, self.subject, self.negated) == (other.kind, other.subject, other.negated)
            and math.isclose(self.value, other.value, rel_tol=_SAME_VALUE)
            and abs(self.since - other.since) <= _SAME_START
        )


class Acceptance(NamedTuple):
    """What was accepted of one run, when, and why."""

    name: str
    run_id: str
    time: datetime.datetime
    note: str
    findings: Sequence[Anomaly]
    rows: Sequence[str]  # a hash of each row's key and values

    @property
    def summary(self) -> list[str]:
        rows = [f"{counted(len(self.rows), 'flagged row')}."] if self.rows else []
        return [*dict.fromkeys(finding.text for finding in self.findings if finding.kind != ONSET), *rows]

    def is_of(self, run: store.Footer) -> bool:
        """A retry that came after the acceptance has the same id, but may have found other things."""
        same_id = (self.name, self.run_id) == (run["name"], run["run_id"])
        return same_id and self.time >= datetime.datetime.fromisoformat(run["time"])

    def __repr__(self) -> str:
        lines = self.summary or ["The run had nothing to accept."]
        return "\n  ".join([f"Accepted run {self.run_id!r} of the check {self.name!r}:", *lines])


def covering(findings: Iterable[Anomaly], acceptances: Sequence[Acceptance]) -> Acceptance | None:
    """The latest of the acceptances that together cover all of these findings, if they do."""
    latest = []
    for finding in findings:
        matches = [each for each in acceptances if any(own.covers(finding) for own in each.findings)]
        if not matches:
            return None
        latest.append(matches[-1])
    return max(latest, key=lambda each: each.time, default=None)


def accept(folder: Location, run: store.Footer, rows: Hashes, note: object) -> Acceptance:
    """Record the findings of the run with this footer, and its flagged rows by their hashes."""
    now = datetime.datetime.now(datetime.UTC)
    findings = [Anomaly(**each) for each in run["findings"]]
    text = without_secrets("" if note is None else str(note))
    accepted = Acceptance(run["name"], run["run_id"], now, text, findings, [f"{row:016x}" for row in rows])
    record = accepted._asdict() | {"time": now.isoformat(), "findings": run["findings"]}
    destination = store.file_path(folder, run["name"], f"{_PREFIX}{store.new_run_id(now)}.json")
    with atomic_output(destination) as stream:
        stream.write(json.dumps(record, indent=1).encode())
    return accepted


def accept_stored(folder: Location, name: str, note: str | None, run_id: str | None = None) -> Acceptance:
    """Accept the run with this id, or else the latest."""
    runs = store.newest_first(store.list_files(folder, name), name)
    run = _latest(runs) if run_id is None else next((r for r in runs if r.footer["run_id"] == run_id), None)
    if run is None:
        which, advice = ("", "Run it first.") if run_id is None else (f" {run_id!r}", "See its history.")
        raise RobustFrameError(
            f"The store {address(folder)} has no run{which} of the check {name!r}. {advice}"
        )
    content = run.read()
    if content is None or "flagged" not in content.state:
        raise RobustFrameError(
            f"The run {address(run.file.location)} is damaged or was written by an earlier version. "
            "Run the check again, and accept that run."
        )
    return accept(folder, run.footer, content.state["flagged"], note)


def _latest(runs: Iterator[store.StoredRun]) -> store.StoredRun | None:
    """A backfill does not take the place of a regular run that has not passed."""
    newest = next(runs, None)
    if newest is None or not newest.footer.get("backfill"):
        return newest
    regular = next((run for run in runs if not run.footer.get("backfill")), newest)
    return newest if regular.footer["status"] == "pass" else regular


def read_acceptances(files: Iterable[store.File], name: str | None = None) -> list[Acceptance]:
    """Those among these files, oldest first."""
    found = (_read(file) for file in files if file.info.base_name.startswith(_PREFIX))
    return sorted((each for each in found if each and name in (None, each.name)), key=lambda each: each.time)


def _read(file: store.File) -> Acceptance | None:
    with (
        explained(f"Cannot read {address(file.location)}"),
        file.filesystem.open_input_file(file.info.path) as stream,
    ):
        content = stream.read()
    try:
        record = json.loads(content)
        record["time"] = datetime.datetime.fromisoformat(record["time"])
        record["findings"] = [Anomaly(**each) for each in record["findings"]]
        acceptance = Acceptance(**{field: record[field] for field in Acceptance._fields})
        accepted_rows([acceptance])  # It raises for a hash that is damaged.
    except (ValueError, TypeError, KeyError) as error:
        warnings.warn(f"An acceptance is passed over. {file.info.path} is damaged: {error}", stacklevel=1)
        return None
    return acceptance


def accepted_rows(acceptances: Iterable[Acceptance]) -> Hashes:
    return np.array([int(row, 16) for each in acceptances for row in each.rows], np.uint64)
