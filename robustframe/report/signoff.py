"""What the person who signs off an audit needs to know besides its rows, in sentences."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.values import read_marks
from robustframe.hosts.table import Rows
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED
from robustframe.report.amounts import Response
from robustframe.report.listing import marked
from robustframe.text import label, percent, rounded


def sign_off(audit: Audit, flagged: Rows) -> list[str]:
    """The amount at stake in the `flagged` rows not accepted, and what the audit could and could not see."""
    return [*_at_stake(audit, flagged.whole)]


def _at_stake(audit: Audit, flagged: Source) -> Iterator[str]:
    """It reads the table once, for the column's total."""
    response, prefix = Response.of(audit.plan.terms), audit.options.prefix
    if response.column is None or not flagged.length:
        return
    gaps = response.found(flagged) - response.expected(flagged, prefix)[0]
    gaps = gaps[np.isfinite(gaps) & ~marked(flagged, prefix + "accepted")]
    sides = {"above": gaps[gaps > 0].sum(), "below": -gaps[gaps < 0].sum()}
    if not (stake := sum(sides.values())):
        return
    only = [] if audit.plan.judged is None else [prefix + JUDGED]
    total = sum(audit.table.fold([response.column, *only], partial(_total, response, only)))
    share = f", or {percent(stake, abs(total))} of" if stake <= abs(total) else ", against"
    parts = " and ".join(f"{rounded(amount)} {side}" for side, amount in sides.items() if amount)
    yield (
        f"At stake: {rounded(stake)}{share} the sum of {label(response.label)}, {rounded(total)}. "
        f"The flagged values are {parts} what was expected."
    )


def _total(response: Response, only: list[str], source: Source) -> float:
    values = response.found(source)
    counts = np.isfinite(values)
    for name in only:
        counts &= read_marks(source.column(name), name)
    return float(values.sum(where=counts))
