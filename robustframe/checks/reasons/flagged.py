"""The flagged rows: which of them a cause explains, and the reasons for the rest."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustframe.checks.evidence import Evidence
from robustframe.checks.ratios import audited_ratios
from robustframe.checks.reasons.reason import Reason, factor_finding
from robustframe.checks.timetable import to_seconds
from robustframe.columns.times import read_times
from robustframe.columns.values import python_values, to_floats
from robustframe.engine.series.events import describe_factor
from robustframe.engine.series.grid import Grid
from robustframe.findings.amounts import Response
from robustframe.formats.anomalies import ONSET, Anomaly
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.text import counted, labels

# A lost digit, a zero or a doubling lies beyond this factor, and most honest surprises within it.
_USUAL_RATIO = 1.5
_USUAL_LOG_GAP = round(math.log(_USUAL_RATIO), 3)
# Rows have something in common where this share of at least so many has it.
NEARLY_ALL, FEWEST_ROWS = 0.8, 5
# A ratio is like a factor within this share of it.
_ALIKE = 0.15
# A run's footer has room for the onsets of so many groups.
_MOST_ONSETS = 100


class Unexplained:
    """The flagged rows, of which each reason takes those that it tells of."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self._source = evidence, evidence.flagged.whole
        self.left = ~evidence.marks.accepted
        self.ratios = audited_ratios(evidence.audit, self._source)
        self.values = Response.of(evidence.audit.plan.terms).found(self._source)
        grouping = self._source.grouping(evidence.options.by)
        self._codes = grouping.codes
        self._groups = list(zip(*map(python_values, grouping.keys), strict=True)) or [()]

    def take(self, rows: Bools) -> int:
        """Take those of these rows that are left, and count them."""
        count = int((self.left & rows).sum())
        self.left = self.left & ~rows
        return count

    def in_group(self, group: tuple[object, ...] | None) -> Bools:
        """None stands for every group."""
        return np.array([group in (None, each) for each in self._groups], np.bool_)[self._codes]

    def slots(self) -> Ints:
        time = self.evidence.options.time
        return grid_of(self.evidence).slots(read_times(self._source.column(time), time))

    def common_factor(self, rows: Bools) -> tuple[float, int]:
        """The median ratio of these rows, and the number of them that are like it."""
        factor = float(np.quantile(np.nan_to_num(self.ratios[rows]), 0.5, method="lower"))
        return factor, int((rows & is_like(self.ratios, factor)).sum())

    def reasons(self) -> Iterator[Reason]:
        """Those for the rows that are left."""
        evidence = self.evidence
        counting, in_tail, new = (
            self.left & ~evidence.in_tail,
            self.left & evidence.in_tail,
            evidence.marks.new,
        )
        if count := int(counting.sum()):
            most = evidence.rules.most_flagged(evidence.checked)
            rows = f"{count:,} of {counted(evidence.checked, 'checked row')}"
            of_which = "" if new is None else f" ({(new & counting).sum():,} new)"
            text = f"{rows} {are(count)} flagged{of_which}, and max_flagged allows {most:,}."
            reason = Reason(text + self._in_common(counting), onsets=self._onsets(counting))
            if count > most:
                reason = reason._replace(failure="flagged", advice=tuple(_flag_advice(evidence, counting)))
            yield reason
        if further := int(in_tail.sum()):
            rows = counted(further, "further row" if count else "row")
            text = f"{rows} {are(further)} flagged, but earlier loads have had rows about as far out."
            yield Reason(text, onsets=self._onsets(in_tail))

    def _in_common(self, rows: Bools) -> str:
        """A sentence on the group and the factor that nearly all of these rows have, if they do."""
        least, by = max(NEARLY_ALL * rows.sum(), FEWEST_ROWS), self.evidence.options.by
        group = self._groups[np.bincount(self._codes[rows]).argmax()]
        shared = []
        if by and (rows & self.in_group(group)).sum() >= least:
            rows = rows & self.in_group(group)
            shared.append(f"of {labels(by)} {labels(group)}")
        count, (factor, alike) = int(rows.sum()), self.common_factor(rows)
        if alike >= least and abs(factor) < np.finfo(float).max:
            count = alike
            shared.append(describe_level(factor))
        return f" {count:,} of them are {' and '.join(shared)}." if shared else ""

    def _onsets(self, rows: Bools) -> tuple[Anomaly, ...]:
        """For each group, the change that would have begun with its first flagged rows."""
        evidence = self.evidence
        if evidence.audit.plan.learned.time is None or evidence.rules.store is None:
            return ()
        flags = pd.DataFrame({"code": self._codes, "slot": self.slots(), "ratio": self.ratios})[rows]
        first = flags[flags.slot == flags.groupby("code").slot.transform("min")]
        onsets = first.groupby(["code", "slot"], sort=False, as_index=False).median()[:_MOST_ONSETS]
        grid = grid_of(evidence)
        return tuple(
            factor_finding(ONSET, repr(self._groups[code]), ratio, to_seconds(grid.time(slot)))
            for code, slot, ratio in onsets.itertuples(index=False)
        )


def is_like(ratios: Floats | float, factor: float) -> Bools:
    """Whether each ratio lies near the factor, and nearer to it than to 1."""
    return np.asarray(np.isclose(ratios, factor, rtol=min(_ALIKE, abs(factor - 1) / 2), atol=0.0))


def describe_level(factor: float) -> str:
    return f"{describe_factor(factor)} what was expected" if factor else "zero"


def grid_of(evidence: Evidence) -> Grid:
    """Only an audit with time has one."""
    timing = evidence.audit.plan.learned.time
    assert timing is not None
    return timing.grid


def are(count: int) -> str:
    return "is" if count == 1 else "are"


def _flag_advice(evidence: Evidence, counting: Bools) -> Iterator[str]:
    """min_ratio compares the response of a formula, so it only suits one that is a plain column."""
    if evidence.rules.batch is None:
        yield "If these rows are old, give batch, the column that marks loads: then only the newest counts."
    source, terms = evidence.flagged.whole, evidence.audit.plan.terms
    fitted, residual = (
        to_floats(source.column(evidence.options.prefix + name)) for name in ("fitted", "residual")
    )
    if terms.is_plain:
        with np.errstate(all="ignore"):
            near = np.abs(np.log1p(residual / fitted)) <= np.log(_USUAL_RATIO)
        option, factor = f"min_ratio={_USUAL_RATIO}", "that factor"
    elif re.fullmatch(r"log\([^()]*\)", terms.label):
        near = np.abs(residual) < _USUAL_LOG_GAP
        option, factor = f"min_gap={_USUAL_LOG_GAP}", f"a factor of {_USUAL_RATIO}"
    else:
        return
    if count := int((near & counting).sum()):
        yield f"{option} would drop {counted(count, 'flag')} on values within {factor} of the expected one."
