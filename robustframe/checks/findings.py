"""The findings of a check: those of its flagged rows, and one for each other reason of its verdict."""

import math
from collections import Counter

import numpy as np

from robustframe.checks.evidence import Evidence
from robustframe.checks.reasons.reason import Reason
from robustframe.checks.verdict import Verdict, note_on_habits
from robustframe.engine.series.events import Change, Event
from robustframe.findings import Finding, Findings, audit_findings
from robustframe.findings.finding import FLAG_KINDS
from robustframe.findings.temporal import by_size
from robustframe.kernels.views import Ints
from robustframe.text import counted

# An alert has room for so many findings on flagged cells, and as many of each other kind.
_SHOWN = 5


def check_findings(evidence: Evidence, verdict: Verdict | None) -> Findings:
    """Without a `verdict`, they are those of a plain audit, with all its changes and events."""
    if verdict is None:
        counting, moves, known = np.flatnonzero(~evidence.marks.accepted), None, []
    else:
        counting, moves = verdict.counting, _moves(verdict)
        others = [reason for reason in verdict.reasons if reason.kind != "flagged" and not reason.moves]
        known = [_finding(reason, counting) for reason in others]
    return audit_findings(
        evidence.audit,
        evidence.flagged.take(counting),
        key=evidence.rules.key,
        batch=evidence.rules.batch,
        moves=moves,
        known=known,
        excused=evidence.excused,
    )


def _moves(verdict: Verdict) -> dict[Change | Event, str]:
    """Those that fail come first, and then the largest. A reason's remark goes with its latest move."""
    reasons = {move: reason for reason in verdict.reasons for move in reason.moves}
    ordered = sorted(by_size(list(reasons)), key=lambda move: reasons[move].warns)
    return {move: reasons[move].remark if move is reasons[move].moves[0] else "" for move in ordered}


def _finding(reason: Reason, counting: Ints) -> Finding:
    """A failure comes before the flagged rows, and a warning after them."""
    strength = 0.0 if reason.warns else math.inf
    return Finding(
        reason.kind, reason.text, int(reason.rows), None, strength, counting.searchsorted(reason.cells)
    )


def alert_lines(findings: Findings) -> list[str]:
    """The first findings, with their numbers. Many of one kind do not push another kind out."""
    lines, counts = [], Counter[str]()
    for number, finding in enumerate(findings, 1):
        kind = "flagged" if finding.kind in FLAG_KINDS else finding.kind
        counts[kind] += 1
        if counts[kind] <= _SHOWN:
            lines.append(f"  {number}. {finding.text}")
    if omitted := len(findings) - len(lines):
        lines.append(f"  ... and {omitted:,} more.")
    return [f"{counted(len(findings), 'finding')}:", *lines] if lines else []


def besides_findings(evidence: Evidence, verdict: Verdict) -> list[str]:
    """The reasons and notes that no finding tells."""
    told = list(note_on_habits(evidence))
    return [
        *(reason.text for reason in verdict.reasons if reason.kind == "flagged"),
        *(note for note in verdict.notes if note not in told),
    ]
