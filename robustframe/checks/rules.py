"""The options that `check` adds to those of `audit`: their types, defaults and allowed values."""

import dataclasses
import datetime
import numbers
import os
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from robustframe.arguments import checked, column_name, column_names, number, option, refuse
from robustframe.engine.series.grid import DAY, HOUR, MINUTE, WEEK
from robustframe.errors import RobustFrameError, suggest
from robustframe.options import ALL_COLUMNS, Keywords, Names, Options
from robustframe.report.listing import LISTED_COLUMNS

# A bare number is refused, and so is "m", which may mean minutes or months.
_AMOUNT_OF_TIME = r"\s*(\d+(?:\.\d+)?)\s*(weeks?|w|days?|d|hours?|h|minutes?|min|seconds?|s)\s*"
_SECONDS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}


class RuleKeywords(TypedDict, total=False):
    batch: Hashable | None
    as_of: datetime.date | str | None
    max_age: datetime.timedelta | str | None
    max_flagged: float
    min_checked: float
    key: Names | None
    accept: object
    store: str | os.PathLike[str] | None
    name: str | None
    run_id: str | None


class CheckKeywords(Keywords, RuleKeywords, total=False):
    """The options of `check` after `y` and `x`, as a type checker sees them."""


def _moment(name: str, value: Any) -> datetime.date:
    if isinstance(value, str):
        for kind in (datetime.date, datetime.datetime):
            with suppress(ValueError):
                return kind.fromisoformat(value.strip())
    elif isinstance(value, pd.Period):
        return value.start_time
    elif isinstance(value, np.datetime64) and not np.isnat(value):
        return pd.Timestamp(value)
    elif isinstance(value, datetime.date) and value is not pd.NaT:
        return value
    raise refuse(name, value, "a date or a time, or text such as '2025-03-30' or '2025-03-30T05:30'")


def _duration(name: str, value: Any) -> datetime.timedelta:
    with suppress(ValueError, OverflowError):
        length = None
        if isinstance(value, datetime.timedelta | np.timedelta64):
            length = pd.Timedelta(value).to_pytimedelta()
        elif isinstance(value, str) and re.fullmatch(f"({_AMOUNT_OF_TIME})+", value.lower()):
            parts = re.findall(_AMOUNT_OF_TIME, value.lower())
            length = datetime.timedelta(
                seconds=sum(float(count) * _SECONDS[unit[0]] for count, unit in parts)
            )
        if isinstance(length, datetime.timedelta) and length > datetime.timedelta():
            return length
    raise refuse(name, value, "a positive timedelta, or text such as '36h' or '2 days'")


def _limit(name: str, value: Any) -> Any:
    wanted = "a count of rows as an int, or a share from 0 to 1 as a float"
    if isinstance(value, numbers.Integral):
        return number(wanted, lambda count: count >= 0, int)(name, value)
    return number(wanted, lambda share: 0 <= share <= 1)(name, value)


def _location(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise refuse(name, value, "the path or URI of a folder")
    return os.fspath(value)


def _label(name: str, value: Any) -> str:
    """Schedulers also name their runs by numbers, dates and UUIDs."""
    if not str(value):
        raise refuse(name, value, "some text")
    return str(value)


@dataclasses.dataclass(frozen=True)
class Rules:
    """The options that turn an audit into a verdict, each declared here alone. Make a set with `parse`."""

    name: str = option(
        dataclasses.MISSING,
        _label,
        "The name of the check, by default y. Give each check in a store its own.",
    )
    batch: Hashable | None = option(
        None,
        column_name,
        "The column that marks loads. The newest load is held against the earlier ones, and with a store so "
        "is all else that came since the last run. Where it holds dates, it also acts as time.",
    )
    as_of: datetime.date | None = option(
        None,
        _moment,
        "The time of the run, by default now. Later loads are left out, so that a backfill gives the verdict "
        "of that night. A date takes in the loads of that whole day.",
    )
    max_age: datetime.timedelta | None = option(
        None, _duration, "A timedelta, or text such as '36h'. The check fails where the newest load is older."
    )
    max_flagged: float = option(
        0,
        _limit,
        "The flagged rows that only warn. An int is a count, and a float a share of the checked rows.",
    )
    min_checked: float = option(
        0.5,
        number("a share from 0 to 1", lambda share: 0 <= share <= 1),
        "The least share of the rows that must be checked.",
    )
    key: tuple[Hashable, ...] = option((), column_names, "One column or several that identify a row.")
    accept: object = option(
        None,
        lambda name, value: value,
        "A frame or a file with the keys of rows that were looked into. If it has the column y too, each key "
        "is accepted with that value alone.",
    )
    store: str | None = option(
        None,
        _location,
        "A folder or a URI. It keeps each run, what that run has judged, and what was accepted.",
    )
    run_id: str | None = option(
        None, _label, "Names the run in the store, by default by its time. A retry with this id replaces it."
    )

    def most_flagged(self, checked: int) -> int:
        if isinstance(self.max_flagged, int):
            return self.max_flagged
        return int(round(self.max_flagged * checked, 6))  # 0.29 * 100 is a hair under 29.


def parse(y: Hashable, x: Names | None = None, **keywords: Any) -> tuple[Options, Rules]:
    """Check what a user passed, without looking at any data."""
    own = [field.name for field in dataclasses.fields(Rules)]
    known = [*Keywords.__annotations__, *own]
    for name in keywords.keys() - known:
        raise RobustFrameError(f"There is no option {name!r}. {suggest(name, known)}")
    given = {name: value for name in own if (value := keywords.pop(name, None)) is not None}
    options = Options.parse(y, x, **{"scope": "table", **keywords})
    rules = Rules(**checked(Rules, {"name": y, **given}))
    if rules.accept is not None and not rules.key:
        raise RobustFrameError("accept needs key: the columns by which its rows are found in the table.")
    # A verdict, its message and its report are made from these, whatever `columns` asks for.
    return options.with_columns(*(name for name in LISTED_COLUMNS if name in ALL_COLUMNS)), rules
