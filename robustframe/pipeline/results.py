"""Result columns on their way out: their names, types and nulls."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from robustframe.engine import flags
from robustframe.engine.auditing import Results
from robustframe.engine.status import STATUS_NAMES
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats
from robustframe.options import Options

# Floats come as numpy arrays with NaN for null, which pandas can keep as they are.
Column: TypeAlias = Floats | pa.Array

_TYPES = {"outlier": pa.bool_(), "status": pa.large_string(), "rank": pa.int64()}
_STATUS_TEXT = pa.array(STATUS_NAMES, _TYPES["status"])


def result_schema(options: Options) -> pa.Schema:
    return pa.schema([(options.prefix + name, _TYPES.get(name, pa.float64())) for name in options.columns])


def check_prefix(names: Sequence[Hashable], options: Options) -> None:
    for name in options.columns:
        if options.prefix + name in names:
            raise RobustFrameError(
                f"The table already has a column {options.prefix + name!r}. "
                "Drop it, or choose another prefix."
            )


def check_prefix_in_any_case(names: Sequence[Hashable], options: Options) -> None:
    """For engines to which names that differ only in case are the same."""
    lower = dataclasses.replace(options, prefix=options.prefix.lower())
    check_prefix([str(name).lower() for name in names], lower)


def result_columns(results: Results, options: Options) -> dict[str, Column]:
    return {options.prefix + name: _column(results, name) for name in options.columns}


def to_arrow(column: Column) -> pa.Array:
    return pa.array(column, from_pandas=True) if isinstance(column, np.ndarray) else column


def _column(results: Results, name: str) -> Column:
    if name not in _TYPES:
        return results.columns[name]
    if name == "status":
        return _STATUS_TEXT.take(results.status)
    checked = results.checked
    if name == "rank":
        values = np.zeros(len(checked), np.int64)
        values[checked] = flags.ranks(results.columns["p_value"][checked], results.columns["score"][checked])
    else:
        values = results.columns[name]
    return pa.array(values, mask=None if checked.all() else ~checked)
