"""One run of a check: read what is known, audit, judge, store."""

import dataclasses
import datetime
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Unpack

from robustframe.checks import store
from robustframe.checks.digest import digest_of
from robustframe.checks.evidence import Known, gather
from robustframe.checks.identity import read_accepted
from robustframe.checks.result import CheckResult, Frame
from robustframe.checks.rules import CheckKeywords, Rules, parse
from robustframe.checks.verdict import judge
from robustframe.files.parquet import write_findings
from robustframe.files.storage import resolve
from robustframe.hosts.registry import table_of
from robustframe.options import Names, Options


def check(
    frame: Frame, y: Hashable, x: Names | None = None, **options: Unpack[CheckKeywords]
) -> CheckResult[Frame]:
    """Audit a table and give a verdict: "pass", "warn" or "fail". docs/checks.md lists the options.

    A failure does not raise until the result's `raise_for_status` is called. With `store`, the run is
    written whatever the verdict.

    >>> import robustframe as rf
    >>> votes = rf.datasets.election()
    >>> result = rf.check(votes, "votes", "valid_votes", by="municipality")
    >>> result.status, result.failures
    ('fail', ('flagged',))
    """
    return stored(examine(frame, *parse(y, x, **options)))


@contextmanager
def checking(
    frame: Frame, y: Hashable, x: Names | None = None, **keywords: Unpack[CheckKeywords]
) -> Iterator[CheckResult[Frame]]:
    """As `check`, in the form of a `with` block."""
    yield check(frame, y, x, **keywords)


def examine(frame: Frame, options: Options, rules: Rules) -> CheckResult[Frame]:
    """The verdict. It leaves no trace until it is `stored`."""
    time = datetime.datetime.now(datetime.UTC)
    run_id = rules.run_id or store.new_run_id(time)
    evidence = gather(table_of(frame), options, rules, _read_known(rules, run_id))
    return CheckResult(frame, options, rules, run_id, time, None, evidence, judge(evidence, options, rules))


def _read_known(rules: Rules, run_id: str) -> Known:
    accepted = None if rules.accept is None else read_accepted(rules.accept, rules.key)
    if rules.store is None or not rules.key:
        return Known(accepted)
    # A retry is not held against the attempt that it replaces.
    earlier = [run for run in store.read_runs(rules.store, rules.name) if run["run_id"] != run_id]
    return Known(accepted, store.flagged_keys(rules.store, earlier[-1], rules.key) if earlier else None)


def stored(result: CheckResult[Frame]) -> CheckResult[Frame]:
    """The result with its path, once it is written to its store, if it has one."""
    if (folder := result.rules.store) is None:
        return result
    digest = digest_of(result.audit.table, result.options, result.rules.batch)
    destination = store.run_path(folder, result.name, result.run_id)
    write_findings(result.findings, destination, result.footer() | {"digest": digest})
    return dataclasses.replace(result, path=resolve(destination)[1])
