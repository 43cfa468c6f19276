"""Accepting the findings of a run, and telling which later findings an acceptance covers."""

import datetime
import math
from collections.abc import Iterable, Iterator, Sequence

from robustframe.engine.series.grid import DAY
from robustframe.errors import RobustFrameError
from robustframe.files.storage import Location, address
from robustframe.formats import store
from robustframe.formats.acceptance_file import Acceptance, write_acceptance
from robustframe.formats.anomalies import ALL_GROUPS, CHANGE, ONSET, Anomaly, read_anomaly
from robustframe.formats.footer import Footer
from robustframe.formats.hashes import Hashes, hash_text
from robustframe.redaction import without_secrets

# Further loads move the estimate of a factor, and that of the day on which a change began, by a little.
_SAME_VALUE, _SAME_START = 0.1, 3 * DAY
# A single load tells the factor of a change less well.
_SAME_AS_ONSET = 0.25


def _covers(accepted: Anomaly, found: Anomaly) -> bool:
    if accepted.kind == ONSET:
        return (
            (CHANGE, accepted.since, accepted.negated) == (found.kind, found.since, found.negated)
            and accepted.subject in (found.subject, ALL_GROUPS)
            and math.isclose(accepted.value, found.value, rel_tol=_SAME_AS_ONSET)
        )
    return (
        (accepted.kind, accepted.subject, accepted.negated) == (found.kind, found.subject, found.negated)
        and math.isclose(accepted.value, found.value, rel_tol=_SAME_VALUE)
        and abs(accepted.since - found.since) <= _SAME_START
    )


def covering(findings: Iterable[Anomaly], acceptances: Sequence[Acceptance]) -> Acceptance | None:
    """The latest of the acceptances that together cover all of these findings, if they do."""
    latest = []
    for finding in findings:
        matches = [each for each in acceptances if any(_covers(own, finding) for own in each.findings)]
        if not matches:
            return None
        latest.append(matches[-1])
    return max(latest, key=lambda each: each.time, default=None)


def accept(folder: Location, run: Footer, rows: Hashes, note: object) -> Acceptance:
    """Record the findings of the run with this footer, and its flagged rows by their hashes."""
    accepted = Acceptance(
        name=run["name"],
        run_id=run["run_id"],
        time=datetime.datetime.now(datetime.UTC),
        note=without_secrets("" if note is None else str(note)),
        findings=[read_anomaly(each) for each in run["findings"]],
        rows=[hash_text(row) for row in rows],
    )
    write_acceptance(folder, accepted)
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
    if content is None or content.state.flagged is None:
        raise RobustFrameError(
            f"The run {address(run.file.location)} is damaged or was written by an earlier version. "
            "Run the check again, and accept that run."
        )
    return accept(folder, run.footer, content.state.flagged, note)


def _latest(runs: Iterator[store.StoredRun]) -> store.StoredRun | None:
    """A backfill does not take the place of a regular run that has not passed."""
    newest = next(runs, None)
    if newest is None or not newest.footer.get("backfill"):
        return newest
    regular = next((run for run in runs if not run.footer.get("backfill")), newest)
    return newest if regular.footer["status"] == "pass" else regular
