"""All that a verdict rests on, gathered from a frame of any engine."""

import dataclasses
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.checks.identity import (
    Duplicates,
    Keys,
    Strays,
    among,
    find_duplicates,
    find_strays,
    key_columns,
)
from robustframe.checks.loads import Loads, find_loads
from robustframe.checks.rules import Rules
from robustframe.checks.sizes import Size, audit_size
from robustframe.columns.keys import match
from robustframe.columns.source import Source
from robustframe.engine.status import CHECKED_STATUSES
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.hosts.table import Rows, Table
from robustframe.kernels.views import Bools
from robustframe.options import SKEWS, Options
from robustframe.pipeline.audit import Audit, run
from robustframe.pipeline.plan import Judged


class Known(NamedTuple):
    """Keys from outside the table."""

    accepted: Keys | None = None
    flagged_before: Keys | None = None  # by the run before, if there was one


@dataclasses.dataclass(frozen=True)
class Evidence:
    """With `batch`, the rows that count are those of the newest load; else all."""

    audit: Audit
    flagged: Rows  # those that count, with the columns of `mark_names`
    accepted: Bools  # for each flagged row
    new: Bools | None  # likewise; None without key and store
    duplicates: Duplicates
    strays: Strays
    loads: Loads | None
    size: Size | None

    @property
    def findings(self) -> Findings:
        return Findings(self.flagged.arrow, self.audit.flagged.status_counts)

    @property
    def rows(self) -> int:
        return sum(self.findings.status_counts.values())

    @property
    def checked(self) -> int:
        return _checked(self.findings.status_counts)

    @property
    def learned(self) -> dict[str, Any]:
        noise = self.audit.plan.learned.noise
        spread, skew, prior = noise.spread, noise.skew, noise.prior
        name = next(name for name, power in SKEWS.items() if power == skew)
        return {"spread": spread, "skew": name, "prior": None if prior is None else prior._asdict()}

    @property
    def counted(self) -> pa.Table:
        """The flagged rows that were not accepted."""
        return self.flagged.take(np.flatnonzero(~self.accepted)).arrow


def gather(table: Table, options: Options, rules: Rules, known: Known) -> Evidence:
    table.require_free(options.prefix + name for name in mark_names(rules))
    loads, judged = None, None
    if rules.batch is not None:
        loads = find_loads(table, rules.batch)
        judged = Judged([rules.batch], partial(_holds, rules.batch, loads.values[-1:]))
    duplicates = find_duplicates(table, rules.key, judged) if rules.key else Duplicates()
    strays = _strays(table, rules, known)
    size = None if loads is None else audit_size(loads.sizes, loads.times, options.min_ratio)

    audit = run(table, options, judged=judged, keep=True)
    accepted, new = _recognise(audit.flagged.rows.whole, rules, known)
    marks = zip(mark_names(rules), (accepted, new), strict=False)
    flagged = audit.flagged.rows.with_columns({options.prefix + name: pa.array(each) for name, each in marks})
    return Evidence(audit, flagged, accepted, new, duplicates, strays, loads, size)


def _holds(batch: Hashable, value: pa.Array, source: Source) -> Bools:
    grouping = source.grouping([batch], "batch")
    return (match([value], grouping.keys, [batch], grouping.count) >= 0)[grouping.codes]


def _strays(table: Table, rules: Rules, known: Known) -> Strays:
    try:
        return Strays() if known.accepted is None else find_strays(table, rules.key, known.accepted)
    except RobustFrameError as error:
        raise RobustFrameError(f"accept: {error}") from None


def _checked(status_counts: dict[str, int]) -> int:
    return sum(status_counts.get(name, 0) for name in CHECKED_STATUSES)


def mark_names(rules: Rules) -> tuple[str, ...]:
    """The Boolean columns that flagged rows get, after the prefix."""
    if not rules.key:
        return ()
    return ("accepted",) if rules.store is None else ("accepted", "new")


def _recognise(flagged: Source, rules: Rules, known: Known) -> tuple[Bools, Bools | None]:
    """Which flagged rows were accepted, and which are new."""
    names = rules.key
    keys = key_columns(flagged, names, "key")
    accepted, new = np.zeros(flagged.length, np.bool_), np.ones(flagged.length, np.bool_)
    if known.accepted is not None:
        accepted = among(keys, known.accepted, names)
    if known.flagged_before is not None:
        # Where the key has changed its type since, every flag is new. To raise would fail every later run.
        with suppress(RobustFrameError):
            new = ~among(keys, known.flagged_before, names)
    return accepted, new if "new" in mark_names(rules) else None
