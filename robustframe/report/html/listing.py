"""The strongest flags as rows of text, for the page and the terminal."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from robustframe.columns.terms import model_columns, response_label
from robustframe.columns.values import python_values
from robustframe.options import ALL_COLUMNS, Options
from robustframe.report.html.contents import REPORT_COLUMNS
from robustframe.text import chance, label, number

# Enough to find the row again, and few enough to leave room for its numbers.
_PREDICTORS = 3
# Enough to see that a column repeats its values.
_PROBED_ROWS = 500


class Gauge(NamedTuple):
    """Where the expected range and the value found lie on a line from 0 to 100."""

    lower: float
    upper: float
    found: float


class Line(NamedTuple):
    labels: list[str]
    predictors: list[str]
    found: str
    expected: str
    interval: str
    score: str
    p_value: str
    gauge: Gauge | None


class Listing(NamedTuple):
    labels: list[str]
    predictors: list[str]
    response: str
    lines: list[Line]


def list_flags(
    flagged: pa.Table, options: Options, limit: int, key: Sequence[Hashable] = (), batch: Hashable = None
) -> Listing:
    """The first `limit` rows. Without a `key`, a column outside the model names a row."""
    names = flagged.column_names
    inputs, response = list(map(str, model_columns(options, names))), response_label(options, names)
    placing = [str(name) for name in (*options.by, batch) if name is not None]
    taken = {*inputs, *placing, *(options.prefix + name for name in ALL_COLUMNS)}
    naming = list(map(str, key)) or _naming(flagged[:_PROBED_ROWS], [n for n in names if n not in taken])
    labels = list(dict.fromkeys(naming + placing))
    predictors = [name for name in inputs if name not in (*labels, response)][:_PREDICTORS]
    results = [options.prefix + name for name in REPORT_COLUMNS]
    read = [name for name in names if name in (*labels, *predictors, response, *results)]
    rows = zip(*(python_values(flagged[name][:limit]) for name in read), strict=True)
    lines = [
        Line(
            [label(row[name]) for name in labels],
            [_cell(row[name]) for name in predictors],
            *_numbers(row, response, options.prefix),
        )
        for row in (dict(zip(read, cells, strict=True)) for cells in rows)
    ]
    return Listing(list(map(label, labels)), list(map(label, predictors)), label(response), lines)


def _naming(flagged: pa.Table, names: list[str]) -> list[str]:
    """The first column that tells the flagged rows apart and is no measurement; or else the first."""
    for name in names:
        column = flagged[name]
        if not pa.types.is_floating(column.type) and len(set(map(str, python_values(column)))) == len(column):
            return [name]
    return names[:1]


def _cell(value: object) -> str:
    return number(value) if type(value) in (int, float) else label(value)  # type: ignore[arg-type]


def _numbers(row: dict[str, Any], response: str, prefix: str) -> tuple[str, str, str, str, str, Gauge | None]:
    fitted, residual, score, p_value = (row[prefix + n] for n in ("fitted", "residual", "score", "p_value"))
    lower, upper = row.get(prefix + "lower"), row.get(prefix + "upper")
    found = row.get(response, fitted + residual)  # The response of a formula may be no column.
    found = found if isinstance(found, int) else float(found)
    resolution, interval, gauge = abs(found - fitted), "", None
    if lower is not None and upper is not None:
        resolution = min(resolution, upper - lower) or resolution
        interval = f"{number(lower, resolution)} to {number(upper, resolution)}"
        gauge = _gauge(lower, upper, found)
    score_text = f"{score:+.1f}" if abs(score) < 1e4 else f"{score:+.1e}"
    return number(found), number(fitted, resolution), interval, score_text, chance(p_value), gauge


def _gauge(lower: float, upper: float, found: float) -> Gauge | None:
    """With the range in the middle and the value at an end, side and distance show at a glance."""
    middle = lower / 2 + upper / 2
    reach = max(abs(found - middle), upper - middle)
    if not 0 < reach < math.inf:
        return None
    return Gauge(*(round(50 + 50 * ((value - middle) / reach), 1) for value in (lower, upper, found)))
