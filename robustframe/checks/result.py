"""What a check returns, and what it raises."""

import dataclasses
import datetime
import json
import os
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from robustframe.checks import verdict
from robustframe.checks.evidence import Evidence
from robustframe.checks.rules import Rules
from robustframe.checks.verdict import Failure, Outcome, Reason
from robustframe.checks.wording import worst_rows
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.options import INCIDENTAL, Options
from robustframe.pipeline.audit import Audit
from robustframe.text import counted

Frame = TypeVar("Frame")


class CheckFailed(RobustFrameError):
    """A check's status is "fail". The message gives the reasons and the worst rows."""


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class CheckResult(Generic[Frame]):
    """The verdict on a table. Printing it gives the reasons, the worst rows and what would help."""

    frame: Frame
    options: Options
    rules: Rules
    run_id: str
    time: datetime.datetime
    path: str | None  # of the stored run
    _evidence: Evidence
    _reasons: tuple[Reason, ...]

    @property
    def audit(self) -> Audit:
        return self._evidence.audit

    @property
    def audited(self) -> Any:
        """Every row with its result columns, as the kind of frame that was checked."""
        return self.audit.table.frame

    @property
    def name(self) -> str:
        return self.rules.name

    @property
    def status(self) -> Outcome:
        return verdict.outcome(self._reasons)

    @property
    def passed(self) -> bool:
        """False only for "fail"."""
        return self.status != "fail"

    @property
    def rows(self) -> int:
        """The number of rows that count: with `batch`, those of the newest load."""
        return self._evidence.rows

    @property
    def checked(self) -> int:
        """How many of those could be checked."""
        return self._evidence.checked

    @property
    def flagged(self) -> Any:
        """Their flagged rows, accepted ones too, strongest evidence first.

        A frame of the input's library; a pyarrow Table for Spark and DuckDB.
        """
        return self._evidence.flagged.frame

    @property
    def findings(self) -> Findings:
        """The flagged rows as a run's file holds them, and the counts by status."""
        return self._evidence.findings

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(reason.failure for reason in self._reasons if reason.failure)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the status is not "pass"."""
        return tuple(reason.text for reason in self._reasons)

    @property
    def advice(self) -> tuple[str, ...]:
        """What would help with a failure."""
        return tuple(advice for reason in self._reasons for advice in reason.advice)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(verdict.notes(self._evidence, self.rules))

    def raise_for_status(self) -> Frame:
        """Raise CheckFailed if the status is "fail". Else return the input frame, so a chain goes on."""
        if not self.passed:
            raise CheckFailed(str(self))
        return self.frame

    def write_report(
        self,
        path: str | os.PathLike[str],
        *,
        notes: Sequence[str] = (),
        verdict: bool = True,
        order: str = "evidence",
    ) -> None:
        """Write one HTML file. `notes` are shown in it; without `verdict` it reads as a plain audit.

        `order` is that of its rows: "evidence" or "amount".
        """
        from robustframe.checks.reporting import write_report  # Most checks write none.

        write_report(self, path, notes, verdict, order)

    def summary(self) -> dict[str, Any]:
        """The verdict and its counts, ready for JSON."""
        evidence = self._evidence
        return {
            "name": self.name,
            "run_id": self.run_id,
            "time": self.time.isoformat(timespec="microseconds"),
            "status": self.status,
            "rows": self.rows,
            "checked": self.checked,
            "flagged": len(self.findings.flagged),
            "accepted": int(evidence.accepted.sum()),
            "new": None if evidence.new is None else int(evidence.new.sum()),
            "status_counts": dict(self.findings.status_counts),
            "load": None if evidence.loads is None else evidence.loads.label,
            "size": None if evidence.size is None else evidence.size._asdict(),
            "failures": list(self.failures),
            "reasons": list(self.reasons),
            "notes": list(self.notes),
            "path": self.path,
        }

    def footer(self) -> dict[str, Any]:
        """The summary, with the options and what was learned, as a run's file records them."""
        rules = self.rules
        options = {name: value for name, value in vars(self.options).items() if name not in INCIDENTAL}
        options |= {name: getattr(rules, name) for name in ("batch", "max_flagged", "min_checked", "key")}
        learned = self._evidence.learned
        footer = self.summary() | {"prefix": self.options.prefix, "options": options, "learned": learned}
        del footer["path"]  # A file may move.
        return dict(json.loads(json.dumps(footer, default=str)))  # A pandas label may be a date.

    def __bool__(self) -> bool:
        """So that `assert rf.check(...)` can fail."""
        return self.passed

    def __repr__(self) -> str:
        counts = f"{self.checked:,} of {counted(self.rows, 'row')} checked"
        accepted = int(self._evidence.accepted.sum())
        counts += f", {len(self.findings.flagged) - accepted:,} flagged"
        counts += f", {accepted:,} accepted" if accepted else ""
        lines = [f"Check {self.name!r}: {self.status}. {counts}."]
        lines += [*self.reasons, *self.notes]
        if worst := list(worst_rows(self._evidence.counted, self.options, self.rules.key)):
            lines += ["Rows to check, strongest evidence first:", *(f"  {row}" for row in worst)]
        if self.path is not None:
            lines.append(f"The run is stored in {self.path}")
        return "\n".join([*lines, *self.advice])
