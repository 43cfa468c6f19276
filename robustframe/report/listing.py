"""Flagged rows as text, for the page."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from robustframe.columns.source import Source
from robustframe.columns.values import is_number, python_values, read_marks
from robustframe.findings.amounts import Response
from robustframe.findings.naming import name_rows, other_inputs
from robustframe.hosts.memory import sorting
from robustframe.hosts.table import Picked
from robustframe.kernels.views import Bools
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.flagged import orders
from robustframe.text import chance, label, number

# The result columns that an audit needs, to be listed.
LISTED_COLUMNS = ("fitted", "residual", "lower", "upper", "score", "p_value", "outlier", "status", "slip")
ORDER_NAMES = {"evidence": "strongest evidence first", "amount": "largest amount first"}
# The column that Arrow makes of a pandas index without a name.
_INDEX = "__index_level_0__"
# A narrow range asks for many decimals, of which an exact price has no need.
_SPARE_ZEROS = re.compile(r"(?<=\.\d\d)00+$")


class Gauge(NamedTuple):
    """Where the expected range and the value found lie on a line from 0 to 100."""

    lower: float
    upper: float
    found: float


class Line(NamedTuple):
    labels: list[str]
    predictors: list[str]
    mark: str  # "new", "accepted" or nothing
    slip: str  # or nothing
    score: str
    p_value: str
    found: str
    expected: str
    interval: str
    gauge: Gauge | None


class Listing(NamedTuple):
    labels: list[str]  # the headings of the columns that name a row
    predictors: list[str]
    response: str
    lines: list[Line]
    order: str  # such as "strongest evidence first"
    omitted: int  # the rows past the limit
    naming: list[Hashable]  # the columns of `labels`, but for an index
    rows: Source  # those of `lines`

    @property
    def has_slips(self) -> bool:
        return any(line.slip for line in self.lines)


def list_flags(
    audit: Audit,
    rows: Picked,
    limit: int,
    *,
    order: str = "evidence",
    key: Sequence[Hashable] = (),
    batch: Hashable | None = None,
) -> Listing:
    """The first `limit` of these flagged rows of an audit. Those that a check has accepted come last.

    Without a `key`, the table is read once to find the columns that name a row.
    """
    options, response = audit.options, Response.of(audit.plan.terms)
    places = sorting(rows.whole, orders(order, options.prefix))
    places = places[np.argsort(marked(rows.whole, options.prefix + "accepted")[places], kind="stable")]
    shown = rows.take(places[:limit])
    source = shown.whole

    naming, is_unique = name_rows(audit, source, key, batch)
    labels = [(label(name), source.column(name)) for name in naming]
    if not is_unique and _INDEX in shown.arrow.column_names:
        labels.insert(0, ("index", shown.arrow[_INDEX]))
    predictors = other_inputs(audit, naming)

    named = [list(map(label, python_values(column))) for _, column in labels]
    given = [list(map(_cell, python_values(source.column(name)))) for name in predictors]
    results = zip(_evidence(source, options.prefix), _amounts(source, response, options.prefix), strict=True)
    lines = [
        Line([cells[row] for cells in named], [cells[row] for cells in given], *evidence, *amounts)
        for row, (evidence, amounts) in enumerate(results)
    ]
    headings = [heading for heading, _ in labels], list(map(label, predictors)), label(response.label)
    return Listing(*headings, lines, ORDER_NAMES[order], len(places) - len(lines), naming, source)


def marked(source: Source, name: str) -> Bools:
    """The rows that have a mark, such as a check's "accepted". Where there is no such column, none has."""
    if name not in source.names:
        return np.zeros(source.length, np.bool_)
    return read_marks(source.column(name), name)


def _cell(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value:,}"
    return number(value) if isinstance(value, int | float) and not isinstance(value, bool) else label(value)


def _evidence(source: Source, prefix: str) -> Iterator[tuple[str, str, str, str]]:
    """The mark, slip, score and p-value of each row."""
    marks = np.select(
        [marked(source, prefix + "accepted"), marked(source, prefix + "new")], ["accepted", "new"], ""
    )
    scores, p_values = (source.column(prefix + name).to_pylist() for name in ("score", "p_value"))
    slips = (
        source.column(prefix + "slip").to_pylist()
        if prefix + "slip" in source.names
        else [None] * source.length
    )
    for mark, slip, score, p_value in zip(marks.tolist(), slips, scores, p_values, strict=True):
        yield mark, slip or "", f"{score:+.1f}" if abs(score) < 1e4 else f"{score:+.1e}", chance(p_value)


def _amounts(source: Source, response: Response, prefix: str) -> Iterator[tuple[str, str, str, Gauge | None]]:
    """The value found, the value expected, its range and its gauge, for each row."""
    numbers = np.c_[response.found(source), *response.expected(source, prefix)].tolist()
    # A float would round a long integer or a decimal.
    column = None if response.column is None else source.column(response.column)
    cells = (
        python_values(column)
        if column is not None and is_number(column.type)
        else [row[0] for row in numbers]
    )
    for cell, (found, expected, lower, upper) in zip(cells, numbers, strict=True):
        gap = abs(found - expected)
        resolution = min(gap, upper - lower) or gap
        interval = f"{number(lower, resolution)} to {number(upper, resolution)}" if lower <= upper else ""
        shown = _SPARE_ZEROS.sub("", number(expected, resolution))
        yield _cell(cell), shown, interval, gauge(lower, upper, found)


def gauge(lower: float, upper: float, found: float) -> Gauge | None:
    """With the range in the middle and the value at an end, side and distance show at a glance."""
    middle = lower / 2 + upper / 2
    reach = max(abs(found - middle), upper - middle)
    if not 0 < reach < math.inf:
        return None
    return Gauge(*(round(50 + 50 * ((value - middle) / reach), 1) for value in (lower, upper, found)))
