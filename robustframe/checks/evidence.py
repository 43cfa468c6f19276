"""All that a verdict rests on, gathered from a frame of any engine."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from robustframe.columns.source import Source
from robustframe.columns.values import read_train, to_floats
from robustframe.engine.flags import table_threshold
from robustframe.engine.models import Noise
from robustframe.engine.status import CHECKED_STATUSES
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.hosts.arrow import ArrowHost
from robustframe.hosts.host import EagerHost, Host, flagged_positions
from robustframe.hosts.registry import host_of
from robustframe.kernels.views import Bools, Ints
from robustframe.options import SKEWS, Options
from robustframe.pipeline.results import check_prefix


class Known(NamedTuple):
    """Keys from outside the table."""

    accepted: Keys | None = None
    flagged_before: Keys | None = None  # by the run before, if there was one


@dataclasses.dataclass(frozen=True)
class Evidence:
    """With `batch`, the rows that count are those of the newest load; else all."""

    findings: Findings  # of the rows that count; the flagged ones with the columns of `marks`
    accepted: Bools  # for each flagged row
    new: Bools | None  # likewise; None without key and store
    noise: Noise
    duplicates: Duplicates
    strays: Strays
    loads: Loads | None
    size: Size | None
    positions: Ints | None  # of the flagged rows, in a frame that has an order

    @property
    def rows(self) -> int:
        return sum(self.findings.status_counts.values())

    @property
    def checked(self) -> int:
        return _checked(self.findings.status_counts)

    @property
    def learned(self) -> dict[str, Any]:
        spread, skew, prior = self.noise.spread, self.noise.skew, self.noise.prior
        name = next(name for name, power in SKEWS.items() if power == skew)
        return {"spread": spread, "skew": name, "prior": None if prior is None else prior._asdict()}

    @property
    def counted(self) -> pa.Table:
        """The flagged rows that were not accepted."""
        return ArrowHost().take(self.findings.flagged, np.flatnonzero(~self.accepted))


@contextmanager
def gather(frame: Any, options: Options, rules: Rules, known: Known) -> Iterator[tuple[Evidence, Any]]:
    """The evidence, and the audited frame, which can be read until the block ends."""
    host, prefix = host_of(frame), options.prefix
    added = mark_names(rules) + (() if rules.batch is None else ("newest", "earlier"))
    check_prefix(host.names(frame), dataclasses.replace(options, columns=added))
    loads, newest, earlier = None, None, prefix + "earlier"
    if rules.batch is not None:
        loads, newest = find_loads(host, frame, rules.batch), prefix + "newest"
        frame = host.split(frame, rules.batch, loads.values[-1:], newest, earlier, options.train)
        options = dataclasses.replace(options, train=earlier)
    duplicates = find_duplicates(host, frame, rules.key, newest) if rules.key else Duplicates()
    strays = _strays(host, frame, rules, known)
    size = None if loads is None else audit_size(loads.sizes, loads.times, options.min_ratio)

    with host.examine(frame, options, apart=newest) as examined:
        audited = examined.audited
        flagged, status_counts = host.findings(audited, prefix, only=newest)
        if newest is not None:
            flagged = flagged.drop_columns([newest, earlier])[: _upheld(flagged, status_counts, options)]
        accepted, new = _recognise(flagged, rules, known)
        for name, marks in zip(mark_names(rules), (accepted, new), strict=False):
            flagged = flagged.append_column(prefix + name, pa.array(marks, pa.bool_()))
        findings, noise = Findings(flagged, status_counts), examined.learned.noise
        positions = _positions(host, audited, prefix, newest, len(flagged))
        yield Evidence(findings, accepted, new, noise, duplicates, strays, loads, size, positions), audited


def _strays(host: Host, frame: Any, rules: Rules, known: Known) -> Strays:
    try:
        return Strays() if known.accepted is None else find_strays(host, frame, rules.key, known.accepted)
    except RobustFrameError as error:
        raise RobustFrameError(f"accept: {error}") from None


def _checked(status_counts: dict[str, int]) -> int:
    return sum(status_counts.get(name, 0) for name in CHECKED_STATUSES)


def _upheld(flagged: pa.Table, status_counts: dict[str, int], options: Options) -> int:
    """How many of a load's flags, strongest first, hold the false-discovery rate among themselves.

    Each small p-value lowers the bar for the others, even where `min_ratio` or `min_gap` then excuses its
    row. A load that has drifted a little, as prices do, is full of those, and they must not fail it.
    """
    if options.scope != "table" or options.cutoff is not None:
        return len(flagged)
    p_values = to_floats(flagged[options.prefix + "p_value"].combine_chunks())
    return int((p_values <= table_threshold(p_values, _checked(status_counts), options.alpha)).sum())


def mark_names(rules: Rules) -> tuple[str, ...]:
    """The Boolean columns that flagged rows get, after the prefix."""
    if not rules.key:
        return ()
    return ("accepted",) if rules.store is None else ("accepted", "new")


def _recognise(flagged: pa.Table, rules: Rules, known: Known) -> tuple[Bools, Bools | None]:
    """Which flagged rows were accepted, and which are new."""
    names = [str(name) for name in rules.key]
    keys = key_columns(Source.of(flagged), names, "key")
    accepted, new = np.zeros(len(flagged), np.bool_), np.ones(len(flagged), np.bool_)
    if known.accepted is not None:
        accepted = among(keys, known.accepted, names)
    if known.flagged_before is not None:
        # Where the key has changed its type since, every flag is new. To raise would fail every later run.
        with suppress(RobustFrameError):
            new = ~among(keys, known.flagged_before, names)
    return accepted, new if "new" in mark_names(rules) else None


def _positions(host: Host, audited: Any, prefix: str, newest: str | None, count: int) -> Ints | None:
    if not isinstance(host, EagerHost):
        return None
    source = host.source(audited)
    positions = flagged_positions(source, prefix)
    if newest is not None:
        positions = positions[read_train(source.column(newest, "batch"), newest)[positions]]
    return positions[:count]
