"""A reason to fail or to warn, and the wording that all tests share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from robustframe.checks.loads import Loads
from robustframe.engine.series.events import Change, Event
from robustframe.formats.anomalies import Anomaly
from robustframe.kernels.views import Ints
from robustframe.text import label

Failure: TypeAlias = Literal[
    "too_little_checked",
    "stale",
    "missing_loads",
    "duplicate_keys",
    "event",
    "coverage",
    "size",
    "change",
    "flagged",
]

# A group that stays away or stays stuck fails so many loads, and then warns.
FAILING_LOADS = 3
# What fits in an alert.
_NAMED = 8


class Reason(NamedTuple):
    text: str
    kind: Failure
    advice: tuple[str, ...] = ()
    findings: tuple[Anomaly, ...] = ()  # what must be accepted for it to go; none if it cannot be accepted
    onsets: tuple[Anomaly, ...] = ()  # the changes that it may be the start of, which are accepted with it
    also: tuple[Failure, ...] = ()  # the further failures that have the same cause
    counts_unchecked: bool = False  # whether its text gives the number of rows that were not checked
    warns: bool = False  # whether it only warns
    rows: int = 0  # how many rows it is about
    cells: Ints = np.empty(0, np.int64)  # the flagged rows that it explains, by their positions
    moves: tuple[Change | Event, ...] = ()  # those that it tells of, each of which is a finding
    remark: str = ""  # what its text says besides the `moves`

    @property
    def failure(self) -> Failure | None:
        return None if self.warns else self.kind

    @property
    def failures(self) -> tuple[Failure, ...]:
        return () if self.failure is None else (self.failure, *self.also)


def factor_finding(kind: str, subject: str, factor: float, since: float = 0.0) -> Anomaly:
    """Its value is the logarithm of the factor's size, as a finite number that JSON can hold."""
    size = np.clip(np.nan_to_num(abs(factor), nan=1.0), 1e-300, 1e300)
    return Anomaly(kind, subject, float(np.log(size)), since, negated=bool(factor < 0))


def listing(names: Sequence[str], separator: str = ", ") -> str:
    """Such as "a, b and 12 more"."""
    rest = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return separator.join(names[:_NAMED]) + rest


def load_name(loads: Loads, position: int = -1) -> str:
    """Such as "day=2025-03-30"."""
    return f"{label(loads.column)}={label(loads.label(position))}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
