"""Result columns on their way out of the engine: their names, types and nulls."""

from collections.abc import Iterable

import pyarrow as pa

from robustframe.engine import slips
from robustframe.engine.auditing import Results
from robustframe.engine.status import STATUS_NAMES
from robustframe.hosts.table import Column

# In a check with batch, a further result column: true for the rows that are judged.
JUDGED = "newest"

_TEXT = pa.large_string()
_TYPES = {"outlier": pa.bool_(), JUDGED: pa.bool_(), "status": _TEXT, "slip": _TEXT, "rank": pa.int64()}


def result_schema(prefix: str, names: Iterable[str]) -> pa.Schema:
    return pa.schema([(prefix + name, _TYPES.get(name, pa.float64())) for name in names])


def result_column(results: Results, name: str) -> Column:
    if name == "status":
        return pa.array(STATUS_NAMES, _TEXT).take(results.status)
    if name == "slip":
        return pa.array(slips.NAMES, _TEXT).take(results.columns[name] * results.columns["outlier"])
    if name == "outlier":
        checked = results.checked
        return pa.array(results.columns[name], mask=None if checked.all() else ~checked)
    return results.columns[name]
