"""One run of a check: read what is known, audit, judge, store."""

import dataclasses
import datetime
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Unpack

import pandas as pd

from robustframe.checks import store
from robustframe.checks.digest import digest_of
from robustframe.checks.evidence import Known, gather
from robustframe.checks.identity import read_accepted
from robustframe.checks.result import CheckResult, Frame
from robustframe.checks.rules import CheckKeywords, Rules, parse
from robustframe.checks.verdict import judge
from robustframe.files.parquet import write_findings
from robustframe.files.storage import resolve
from robustframe.hosts.host import EagerHost
from robustframe.hosts.registry import host_of
from robustframe.options import Names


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
    with checking(frame, y, x, **options) as result:
        in_memory = isinstance(host_of(result.audited), EagerHost)
    return result if in_memory else dataclasses.replace(result, audited=None)


@contextmanager
def checking(
    frame: Frame, y: Hashable, x: Names | None = None, **keywords: Unpack[CheckKeywords]
) -> Iterator[CheckResult[Frame]]:
    """As `check`. Until the block ends, the result's `audited` can be read on Spark and DuckDB too."""
    options, rules = parse(y, x, **keywords)
    time = datetime.datetime.now(datetime.UTC)
    run_id = rules.run_id or store.new_run_id(time)
    host, known = host_of(frame), _read_known(rules, run_id)
    # A report may be written later, when a pandas frame has been given other columns.
    table = frame.copy(deep=False) if isinstance(frame, pd.DataFrame) else host.settle(frame)
    with gather(table, options, rules, known) as (evidence, audited):
        reasons = judge(evidence, options, rules)
        result = CheckResult(
            frame, options, rules, run_id, time, audited, None, evidence, reasons, known, table
        )
        yield result if rules.store is None else _stored(result, rules.store)


def _read_known(rules: Rules, run_id: str) -> Known:
    accepted = None if rules.accept is None else read_accepted(rules.accept, rules.key)
    if rules.store is None or not rules.key:
        return Known(accepted)
    # A retry is not held against the attempt that it replaces.
    earlier = [run for run in store.read_runs(rules.store, rules.name) if run["run_id"] != run_id]
    return Known(accepted, store.flagged_keys(rules.store, earlier[-1], rules.key) if earlier else None)


def _stored(result: CheckResult[Any], folder: str) -> CheckResult[Any]:
    digest = digest_of(result.audited, result.options, result.rules.batch)
    destination = store.run_path(folder, result.name, result.run_id)
    write_findings(result.findings, destination, result.footer() | {"digest": digest})
    return dataclasses.replace(result, path=resolve(destination)[1])
