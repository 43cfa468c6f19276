"""The findings of an audit or a check."""

from collections.abc import Hashable, Sequence

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.values import to_floats
from robustframe.engine.slips import NAMES, name_slips
from robustframe.findings.amounts import Response
from robustframe.findings.finding import Findings
from robustframe.findings.merging import merge
from robustframe.findings.naming import Naming, name_rows, other_inputs
from robustframe.findings.periods import Timeline, add_up
from robustframe.findings.suspects import CheckedRows, Comparison, Suspects
from robustframe.findings.temporal import moves_of, over_time, period_of
from robustframe.hosts.table import Picked
from robustframe.pipeline.audit import Audit


def audit_findings(
    audit: Audit,
    flagged: Picked,
    *,
    key: Sequence[Hashable] = (),
    batch: Hashable | None = None,
    order: str = "evidence",
) -> Findings:
    """Those of these flagged rows, and of the audit's changes and events. `cells` are positions in `flagged`.

    If there is anything to tell, the table is read for its sums, and without a `key` for the rows' names.
    """
    moves, timeline = moves_of(audit), Timeline.of(audit)
    if not moves and not flagged.whole.length:
        return Findings([])
    whole, *sums = add_up(audit, [period_of(move, timeline) for move in moves])
    naming = _naming(audit, flagged.whole, key, batch)
    suspects = _suspects(audit, flagged.whole, whole.absolute, naming)
    return Findings(merge([suspects], over_time(audit, suspects, moves, sums)), order)


def _naming(audit: Audit, rows: Source, key: Sequence[Hashable], batch: Hashable | None) -> Naming:
    """Where no labels single out a row, its predictors help to find it."""
    columns, is_unique = name_rows(audit, rows, key, batch)
    return Naming(columns if is_unique else [*columns, *other_inputs(audit, columns)], is_unique)


def _suspects(audit: Audit, rows: Source, total: float, naming: Naming) -> Suspects:
    options, response = audit.options, Response.of(audit.plan.terms)
    values, (expected, lower, upper) = response.found(rows), response.expected(rows, options.prefix)
    fitted, p_values = (to_floats(rows.column(options.prefix + name)) for name in ("fitted", "p_value"))
    if response.function is None:  # A flagged 0 differs from its line, though that is shown as 0 elsewhere.
        expected = np.where(expected == values, fitted, expected)
    group_count = None if audit.groups is None else len(audit.groups.flagged)

    def slip(cell: int) -> str | None:
        [code] = name_slips(*(each[cell : cell + 1] for each in (values, expected, lower, upper)))
        return None if response.column is None else NAMES[int(code)]

    return Suspects(
        Comparison(
            response.label, audit.plan.terms.x_columns, options.by, group_count, options.time is not None
        ),
        total=total,
        flags=np.arange(rows.length),
        values=values,
        expected=expected,
        lower=lower,
        upper=upper,
        strengths=-np.log(np.fmax(p_values, np.finfo(float).tiny)),
        rows=rows,
        naming=naming,
        slip=slip,
        # New rows are compared with earlier ones, which tell the sound part of a group from the other.
        checked=CheckedRows(audit.table, options.prefix + "outlier") if audit.plan.judged is None else None,
    )
