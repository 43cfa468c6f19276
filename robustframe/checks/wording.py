"""Values and flagged rows as a message shows them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from robustframe.columns.terms import response_label
from robustframe.columns.values import python_values
from robustframe.options import Options
from robustframe.text import printable

# What fits in an alert.
_ROWS_SHOWN = 5
_LONGEST_VALUE = 60


def describe_values(names: Sequence[Hashable], values: Sequence[object]) -> str:
    return ", ".join(f"{printable(name)}={_shown(value)}" for name, value in zip(names, values, strict=True))


def worst_rows(flagged: pa.Table, options: Options, key: Sequence[Hashable]) -> Iterator[str]:
    """A line for each of the first rows: which it is, the value found and the value expected."""
    top, present = flagged[:_ROWS_SHOWN], flagged.column_names
    response = response_label(options, present)
    wanted = dict.fromkeys(map(str, [*(key or _index_columns(flagged)), *options.by, *options.x]))
    names = [name for name in wanted if name in present]
    labels = ["index" if name.startswith("__index_level_") else name for name in names]
    columns = [python_values(top[name]) for name in names]
    for row in range(len(top)):
        fitted, residual = (top[options.prefix + name][row].as_py() for name in ("fitted", "residual"))
        if response in present:
            found = _shown(top[response][row].as_py())
        else:
            found = f"{printable(response)} = {_rounded(fitted + residual)}"
        where = describe_values(labels, [column[row] for column in columns])
        yield f"{where}{': ' if where else ''}found {found}, expected {_rounded(fitted)}"
    if len(flagged) > _ROWS_SHOWN:
        yield f"and {len(flagged) - _ROWS_SHOWN:,} more"


def _index_columns(table: pa.Table) -> list[str]:
    """The columns that were the index of a pandas frame."""
    return [
        name
        for name in (table.schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(name, str)
    ]


def _shown(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, float):
        return f"{value:.12g}"
    text = repr(value) if isinstance(value, str) else str(value).removesuffix(" 00:00:00")
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
