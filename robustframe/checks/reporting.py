"""A check's result as the contents of a report."""

import datetime
import os
from collections.abc import Sequence

from robustframe.checks.evidence import Evidence
from robustframe.checks.rules import Rules
from robustframe.checks.runs import read_runs
from robustframe.findings import Findings
from robustframe.formats.acceptance_file import read_acceptances
from robustframe.formats.footer import Footer
from robustframe.formats.noise import summarise_noise
from robustframe.formats.store import list_files
from robustframe.report import html


def write_report(
    path: str | os.PathLike[str],
    evidence: Evidence,
    findings: Findings,
    summary: Footer,
    advice: Sequence[str] | None,
    notes: Sequence[str],
    order: str,
) -> None:
    """Without `advice`, the page has no verdict, and reads as a plain audit."""
    rules, loading = evidence.rules, evidence.scope.loading
    report = html.Report(
        name=rules.name,
        time=datetime.datetime.fromisoformat(summary["time"]),
        audit=evidence.audit,
        flagged=evidence.flagged,
        findings=findings,
        order=order,
        verdict=None if advice is None else html.ShownVerdict(summary["status"], summary["reasons"], advice),
        key=rules.key,
        batch=rules.batch,
        loads=None if loading is None else loading.loads.values,
        runs=_runs(rules, summary),
        acceptances=_acceptances(rules),
        facts=_facts(evidence, None if advice is None else summary["run_id"]),
        notes=[*notes, *summary["notes"]],
    )
    html.write_report(report, path)


def _runs(rules: Rules, now: Footer) -> list[html.ShownRun]:
    if rules.store is None:
        return []
    stored = read_runs(rules.store, rules.name)
    earlier = [run for run in stored if run["time"] < now["time"] and run["run_id"] != now["run_id"]]
    return [
        html.ShownRun(
            run["run_id"],
            datetime.datetime.fromisoformat(run["time"]),
            run["status"],
            run["checked"],
            run["flagged"],
        )
        for run in [*earlier, now]
    ]


def _acceptances(rules: Rules) -> list[html.ShownAcceptance]:
    """They are read anew, since this very run may have been accepted by now."""
    files = [] if rules.store is None else list_files(rules.store, rules.name)
    return [
        html.ShownAcceptance(each.time, each.note, each.run_id, each.summary)
        for each in read_acceptances(files, rules.name)
    ]


def _facts(evidence: Evidence, run_id: str | None) -> dict[str, object]:
    rules = evidence.rules
    learned = summarise_noise(evidence.audit.plan.learned.noise)
    facts: dict[str, object] = {f"learned {name}": learned[name] for name in ("spread", "skew")}
    if run_id is not None:
        facts |= {"run id": run_id, "max_flagged": rules.max_flagged, "min_checked": rules.min_checked}
    if evidence.size is not None:
        facts["usual size of a load"] = f"{evidence.size.lower:,} to {evidence.size.upper:,} rows"
    return facts
