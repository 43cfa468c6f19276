"""A check's result as the contents of a report."""

import datetime
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from robustframe.checks.store import read_runs
from robustframe.report import html

if TYPE_CHECKING:
    from robustframe.checks.result import CheckResult


def write_report(
    result: "CheckResult[Any]",
    path: str | os.PathLike[str],
    notes: Sequence[str],
    with_verdict: bool,
    order: str,
) -> None:
    rules, evidence = result.rules, result._evidence
    report = html.Report(
        name=result.name,
        time=result.time,
        audit=evidence.audit,
        flagged=evidence.flagged,
        order=order,
        verdict=html.Verdict(result.status, result.reasons, result.advice) if with_verdict else None,
        key=rules.key,
        batch=rules.batch,
        loads=None if evidence.loads is None else evidence.loads.values,
        runs=_runs(result),
        facts=_facts(result, with_verdict),
        notes=[*notes, *result.notes],
    )
    html.write_report(report, path)


def _runs(result: "CheckResult[Any]") -> list[html.Run]:
    if result.rules.store is None:
        return []
    now = result.summary()
    stored = read_runs(result.rules.store, result.name)
    earlier = [run for run in stored if run["time"] < now["time"] and run["run_id"] != result.run_id]
    return [
        html.Run(
            run["run_id"],
            datetime.datetime.fromisoformat(run["time"]),
            run["status"],
            run["checked"],
            run["flagged"],
        )
        for run in [*earlier, now]
    ]


def _facts(result: "CheckResult[Any]", with_verdict: bool) -> dict[str, object]:
    evidence, rules = result._evidence, result.rules
    facts: dict[str, object] = {f"learned {name}": evidence.learned[name] for name in ("spread", "skew")}
    if with_verdict:
        facts |= {"run id": result.run_id, "max_flagged": rules.max_flagged, "min_checked": rules.min_checked}
    if evidence.size is not None:
        facts["usual size of a load"] = f"{evidence.size.lower:,} to {evidence.size.upper:,} rows"
    return facts
