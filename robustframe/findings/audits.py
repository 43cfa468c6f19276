"""The findings of an audit or a check."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.values import to_floats
from robustframe.engine.series.events import Change, Event
from robustframe.engine.slips import NAMES, name_slips
from robustframe.findings.amounts import Response
from robustframe.findings.finding import Finding, Findings
from robustframe.findings.merging import merge
from robustframe.findings.naming import Naming, name_rows, other_inputs
from robustframe.findings.patterns import usual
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
    moves: Mapping[Change | Event, str] | None = None,
    known: Sequence[Finding] = (),
    excused: Picked | None = None,
) -> Findings:
    """Those of these flagged rows, and of the audit's changes and events. `cells` are positions in `flagged`.

    A check chooses the `moves` to tell, each with a remark. It adds the findings that are `known` from its
    verdict, which take their cells first, and the rows that it has `excused` as usual.

    If there is anything to tell, the table is read for its sums, and without a `key` for the rows' names.
    """
    if moves is None:
        moves = dict.fromkeys(moves_of(audit), "")
    if not moves and not flagged.whole.length and excused is None:
        return Findings(known)
    timeline = Timeline.of(audit)
    whole, *sums = add_up(audit, [period_of(move, timeline) for move in moves])

    def suspects_of(rows: Picked) -> Suspects:
        return _suspects(audit, rows.whole, whole.absolute, _naming(audit, rows.whole, key, batch))

    suspects = suspects_of(flagged)
    left = np.setdiff1d(suspects.flags, [cell for finding in known for cell in finding.cells])
    with np.errstate(all="ignore"):  # Values may be infinite, and expected values zero.
        wider = [_with_impact(finding, suspects) for finding in known]
        wider += over_time(audit, suspects, left, moves, sums)
        if excused is not None:
            wider.append(usual(suspects_of(excused)))
    return Findings(merge([suspects], wider))


def _with_impact(finding: Finding, suspects: Suspects) -> Finding:
    return finding._replace(impact=suspects.impact(finding.cells))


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
