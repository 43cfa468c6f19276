"""The options of an audit, as footers and saved fits hold them."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from robustframe.errors import RobustFrameError
from robustframe.options import Options

# Each is stored under its public keyword. `threads` and `progress` change no result, and are left out.
_KEYWORDS = (
    *("y", "x", "by", "time", "method", "intercept", "weights", "train", "spread", "skew", "pool"),
    *("fallback", "alpha", "scope", "cutoff", "side", "min_gap", "min_ratio", "efficiency", "refit"),
    *("columns", "prefix", "seed"),
)


def write_options(options: Options) -> dict[str, Any]:
    return {keyword: getattr(options, keyword) for keyword in _KEYWORDS}


def read_options(entries: Mapping[str, Any]) -> Options:
    """The options of a saved fit. One that came after the file was written takes its default."""
    for keyword in entries.keys() - _KEYWORDS:
        raise ValueError(f"there is no option {keyword!r}")
    return Options.parse(**{each: _read_value(entries[each]) for each in _KEYWORDS if each in entries})


def write_label(label: object) -> object:
    """A pandas column's label may be a numpy number or a date, which JSON cannot hold."""
    if isinstance(label, np.integer | np.floating):
        return label.item()
    if isinstance(label, datetime.date):
        return {"timestamp" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    raise RobustFrameError(
        f"A fit of a column labelled {label!r} cannot be saved. Give the column a name as text."
    )


def _read_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_read_value, value))
    if isinstance(value, dict):
        return (
            datetime.date.fromisoformat(value["date"])
            if "date" in value
            else pd.Timestamp(value["timestamp"])
        )
    return value
