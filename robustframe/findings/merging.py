"""From flagged cells to findings. Each cell belongs to the first kind that explains it."""

from collections.abc import Iterable, Sequence

import numpy as np

from robustframe.findings.finding import Finding
from robustframe.findings.patterns import factor, one_side, repeated, sign, single
from robustframe.findings.split import split
from robustframe.findings.suspects import Suspects

# The kinds that say more about the cause come first.
_KINDS = (split, repeated, factor, sign, one_side, single)


def merge(columns: Sequence[Suspects], wider: Iterable[Finding] = ()) -> list[Finding]:
    """The `wider` findings, such as swaps and changes, and those for the cells that they leave."""
    with np.errstate(all="ignore"):  # Values may be infinite, and expected values zero.
        findings = list(wider)
        explained = np.zeros(sum(len(suspects.flags) for suspects in columns), np.bool_)
        for finding in findings:
            explained[finding.cells] = True
        for suspects in columns:
            for kind in _KINDS:
                for finding in kind(suspects, np.flatnonzero(~explained[suspects.flags])):
                    findings.append(finding)
                    explained[finding.cells] = True
    return findings
