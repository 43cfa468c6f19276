"""The type of a finding, and the numbered list that people read."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.arguments import one_of
from robustframe.kernels.views import Ints

# The kinds that are made of flagged cells alone.
FLAG_KINDS = ("swap", "split", "repeated", "factor", "sign", "above", "below", "cell")
# In the order in which they take flagged cells. docs/findings.md says what each means, and what a check adds.
KINDS = ("change", "event", *FLAG_KINDS, "usual")

_SCHEMA = pa.schema(
    {
        "finding": pa.int64(),
        "kind": pa.string(),
        "text": pa.string(),
        "rows": pa.int64(),
        "impact": pa.float64(),
    }
)


class Finding(NamedTuple):
    kind: str
    text: str
    rows: int
    impact: float | None = None
    strength: float = math.inf  # about the log odds that it is more than chance
    cells: Ints = np.empty(0, np.int64)  # the flags that it explains, by their positions in the list of flags


class Findings:
    """Findings in the `order` "evidence" or "amount". The first has the number 1."""

    def __init__(self, findings: Iterable[Finding], order: str = "evidence") -> None:
        keys = {"evidence": _by_evidence, "amount": _by_amount}
        self._findings = sorted(findings, key=keys[one_of(*keys)("order", order)])

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._findings)

    def __len__(self) -> int:
        return len(self._findings)

    @property
    def arrow(self) -> pa.Table:
        records = [{"finding": number, **each._asdict()} for number, each in enumerate(self, 1)]
        return pa.Table.from_pylist(records, _SCHEMA)

    def numbers(self, flags: int) -> Ints:
        """For each of so many flags, the number of its finding."""
        numbers = np.zeros(flags, np.int64)
        for number, finding in enumerate(self, 1):
            numbers[finding.cells] = number
        return numbers

    def lines(self, limit: int) -> list[str]:
        """The first findings as a numbered list, and a line that counts the others."""
        lines = [f"{number}. {each.text}" for number, each in enumerate(self._findings[:limit], 1)]
        return lines if len(self) <= limit else [*lines, f"... and {len(self) - limit:,} more."]


def impact(difference: float, total: float) -> float | None:
    """The last digits of a sum depend on the order of its rows, so they are dropped."""
    if 0 < difference < math.inf and 0 < total < math.inf:
        return float(f"{difference / total:.9g}")
    return None


def _by_evidence(finding: Finding) -> tuple[float, float, str]:
    return -finding.strength, -(finding.impact or 0.0), finding.text


def _by_amount(finding: Finding) -> tuple[float, float, str]:
    return -(finding.impact or 0.0), -finding.strength, finding.text
