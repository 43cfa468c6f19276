"""What a check returns, and what it raises."""

import dataclasses
import datetime
import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from robustframe.checks import acceptance
from robustframe.checks.evidence import Evidence
from robustframe.checks.findings import alert_lines, besides_findings, check_findings
from robustframe.checks.reasons.reason import Failure
from robustframe.checks.rules import Rules
from robustframe.checks.verdict import Outcome, Verdict
from robustframe.checks.volume import Size
from robustframe.errors import RobustFrameError
from robustframe.findings import Findings
from robustframe.formats.acceptance_file import Acceptance
from robustframe.formats.footer import run_footer
from robustframe.hosts.registry import LIBRARIES
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline.audit import Audit
from robustframe.text import counted

Frame = TypeVar("Frame")


class CheckFailed(RobustFrameError):
    """A check's status is "fail". The message gives the findings and what would help."""


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class CheckResult(Generic[Frame]):
    """The verdict on a table. Printing it gives the findings and what would help."""

    frame: Frame
    run_id: str
    time: datetime.datetime
    path: str | None  # of the stored run
    evidence: Evidence  # the facts that were gathered
    verdict: Verdict  # each reason, with the kind of failure that it is

    @property
    def options(self) -> Options:
        """Those of the audit, with a dated batch as `time`."""
        return self.evidence.options

    @property
    def rules(self) -> Rules:
        return self.evidence.rules

    @property
    def audit(self) -> Audit:
        return self.evidence.audit

    @property
    def audited(self) -> Any:
        """Every row up to `as_of` with its result columns, as the kind of frame that was checked."""
        return self.audit.table.frame

    @property
    def name(self) -> str:
        return self.rules.name

    @property
    def status(self) -> Outcome:
        return self.verdict.status

    @property
    def passed(self) -> bool:
        """False only for "fail"."""
        return self.status != "fail"

    @property
    def rows(self) -> int:
        """The number of rows that count: with `batch`, the newest load and all else since the last run."""
        return self.evidence.rows

    @property
    def checked(self) -> int:
        """How many of those could be checked."""
        return self.evidence.checked

    @property
    def flagged(self) -> Any:
        """Their flagged rows, accepted ones too, strongest evidence first.

        A frame of the input's library; a pyarrow Table for Spark and DuckDB.
        """
        return self.evidence.flagged.frame

    @property
    def findings(self) -> Any:
        """A row for each thing to look into, strongest first, as a frame like `flagged`.

        Its columns are `finding`, `kind`, `text`, `rows` and `impact`. It has one finding for each cause of
        flagged rows, and one for each other reason, such as a stale load. What was accepted is left out.
        The table is read for them when they are first needed. See docs/findings.md.
        """
        return LIBRARIES[self.audit.table.library].from_arrow(self.list_findings().arrow)

    def list_findings(self, *, verdict: bool = True, order: str = "evidence") -> Findings:
        """The findings as the report and the command show them. The options are those of `write_report`."""
        return Findings(self._check_findings if verdict else self._audit_findings, order)

    @cached_property
    def _check_findings(self) -> Findings:
        return check_findings(self.evidence, self.verdict)

    @cached_property
    def _audit_findings(self) -> Findings:
        return check_findings(self.evidence, None)

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The kinds of failure, such as "stale" or "flagged". docs/checks.md lists them."""
        return self.verdict.failures

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the status is not "pass", with one entry for each cause."""
        return tuple(reason.text for reason in self.verdict.reasons)

    @property
    def advice(self) -> tuple[str, ...]:
        """What would help."""
        advice = [advice for reason in self.verdict.reasons for advice in reason.advice]
        if self.rules.store is not None and (self.verdict.findings or len(self._counted)):
            advice.append(
                "If the data is right, accept this run with `robustframe accept` or result.accept()."
            )
        elif "flagged" in self.failures:
            key = "" if self.rules.key else "give key and "
            advice.append(
                f"To stop counting rows that you have looked into, give a store, or {key}list them in accept."
            )
        elif "change" in self.failures:
            advice.append("If the change is right, give a store and accept it there.")
        return tuple(dict.fromkeys(advice))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.verdict.notes

    @property
    def _counted(self) -> Ints:
        """The positions of the flagged rows that were not accepted."""
        return np.flatnonzero(~self.evidence.marks.accepted)

    def raise_for_status(self) -> Frame:
        """Raise CheckFailed if the status is "fail". Else return the input frame, so a chain goes on."""
        if not self.passed:
            raise CheckFailed(str(self))
        return self.frame

    def accept(self, note: str | None = None) -> Acceptance:
        """Record in the store that this run's findings were looked into, with the time and the `note`.

        Later runs do not count its flagged rows while their values stay the same, nor its events, changes,
        sizes and gaps. This result itself stays as it is.
        """
        if self.rules.store is None:
            raise RobustFrameError(
                "An acceptance is kept in the store, so give the check one: store='audits'."
            )
        rows = self.evidence.marks.hashes[self._counted]
        return acceptance.accept(self.rules.store, self.footer(), rows, note)

    def write_report(
        self,
        path: str | os.PathLike[str],
        *,
        notes: Sequence[str] = (),
        verdict: bool = True,
        order: str = "evidence",
    ) -> None:
        """Write one HTML file. `notes` are shown in it; without `verdict` it reads as a plain audit.

        The findings and the flagged rows are listed in the `order` "evidence" or "amount".
        """
        from robustframe.checks.reporting import write_report  # Most checks write none.

        findings, advice = self.list_findings(verdict=verdict, order=order), self.advice if verdict else None
        write_report(path, self.evidence, findings, self.summary(), advice, notes, order)

    def summary(self) -> dict[str, Any]:
        """The verdict and its counts, ready for JSON."""
        evidence, marks = self.evidence, self.evidence.marks
        loading = evidence.scope.loading
        return {
            "name": self.name,
            "run_id": self.run_id,
            "time": self.time.isoformat(timespec="microseconds"),
            "status": self.status,
            "rows": self.rows,
            "checked": self.checked,
            "flagged": len(marks.accepted),
            "accepted": int(marks.accepted.sum()),
            "new": None if marks.new is None else int(marks.new.sum()),
            "status_counts": dict(evidence.status_counts),
            "load": loading.loads.label() if loading is not None and loading.loads.number else None,
            "size": None if evidence.size is None else _size_entry(evidence.size),
            "failures": list(self.failures),
            "reasons": list(self.reasons),
            "notes": list(self.notes),
            "path": self.path,
        }

    def footer(self) -> dict[str, Any]:
        """The summary, with the options and what was learned, as a run's file records them."""
        identity, past = self.evidence.scope.identity, self.evidence.scope.past
        return run_footer(
            self.summary(),
            options=identity.options,
            noise=self.audit.plan.learned.noise,
            findings=self.verdict.findings,
            digest=identity.contents.digest,
            as_of=identity.as_of,
            backfill=past.backfill,
            arrivals=past.arrivals,
            sample=identity.contents.sample,
        )

    def __bool__(self) -> bool:
        """So that `assert rf.check(...)` can fail."""
        return self.passed

    def __repr__(self) -> str:
        counts = f"{self.checked:,} of {counted(self.rows, 'row')} checked, {len(self._counted):,} flagged"
        accepted = int(self.evidence.marks.accepted.sum())
        counts += f", {accepted:,} accepted" if accepted else ""
        lines = [
            f"Check {self.name!r}: {self.status}. {counts}.",
            *alert_lines(self._check_findings),
            *besides_findings(self.evidence, self.verdict),
        ]
        if self.path is not None:
            lines.append(f"The run is stored in {self.path}")
        return "\n".join([*lines, *self.advice])


def _size_entry(size: Size) -> dict[str, int]:
    """A run's footer has it under the same names."""
    return {"rows": size.rows, "expected": size.expected, "lower": size.lower, "upper": size.upper}
