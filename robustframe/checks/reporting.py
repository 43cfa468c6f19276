"""A check's result as the contents of a report."""

import dataclasses
import datetime
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robustframe.checks.evidence import Evidence
from robustframe.checks.store import read_runs
from robustframe.options import LIST_ROLES, SINGLE_ROLES, Options
from robustframe.report import html

if TYPE_CHECKING:
    from robustframe.checks.result import CheckResult


def write_report(
    result: "CheckResult[Any]", path: str | os.PathLike[str], notes: Sequence[str], with_verdict: bool
) -> None:
    rules, evidence = result.rules, result._evidence
    order = np.argsort(evidence.accepted, kind="stable")
    loads = None if evidence.loads is None else evidence.loads.values
    counted = evidence.flagged.take(np.flatnonzero(~evidence.accepted)).whole
    report = html.Report(
        name=result.name,
        options=_with_text_labels(result.options),
        time=result.time,
        status_counts=evidence.findings.status_counts,
        flagged=evidence.flagged.take(order).arrow,
        survey=html.survey(evidence.audit, counted, rules.batch, loads),
        verdict=html.Verdict(result.status, result.reasons) if with_verdict else None,
        key=[str(name) for name in rules.key],
        batch=None if rules.batch is None else str(rules.batch),
        marks=_marks(evidence)[order].tolist() if rules.key else (),
        runs=_runs(result),
        facts=_facts(result, with_verdict),
        notes=[*notes, *result.notes, *(result.advice if with_verdict else ())],
    )
    html.write_report(report, path)


def _with_text_labels(options: Options) -> Options:
    """In Arrow the columns that pandas labels with numbers or dates go by their text."""
    labels: dict[str, Any] = {}
    for role in (*SINGLE_ROLES, *LIST_ROLES):
        if (value := getattr(options, role)) is not None:
            labels[role] = tuple(map(str, value)) if role in LIST_ROLES else str(value)
    return dataclasses.replace(options, **labels)


def _marks(evidence: Evidence) -> NDArray[np.str_]:
    new = np.zeros_like(evidence.accepted) if evidence.new is None else evidence.new
    return np.select([evidence.accepted, new], ["accepted", "new"], "")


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
