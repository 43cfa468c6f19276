"""The options that `check` adds to those of `audit`: their types, defaults and allowed values."""

import dataclasses
import numbers
import os
from collections.abc import Hashable
from typing import Any, TypedDict

from robustframe.arguments import column_name, column_names, number, refuse
from robustframe.errors import RobustFrameError, suggest
from robustframe.options import Keywords, Names, Options

MIN_CHECKED = 0.5

# The result columns from which a verdict, its message and its report are made, whatever `columns` asks for.
_NEEDED = ("fitted", "residual", "score", "p_value", "outlier", "status", "lower", "upper")


class RuleKeywords(TypedDict, total=False):
    batch: Hashable | None
    max_flagged: float
    min_checked: float
    key: Names | None
    accept: object
    store: str | os.PathLike[str] | None
    name: str | None
    run_id: str | None


class CheckKeywords(Keywords, RuleKeywords, total=False):
    """The options of `check` after `y` and `x`, as a type checker sees them."""


@dataclasses.dataclass(frozen=True)
class Rules:
    """A checked set of the options that turn an audit into a verdict. Make one with `parse`."""

    name: str
    batch: Hashable | None = None
    max_flagged: float = 0  # an int is a count, a float a share
    min_checked: float = MIN_CHECKED
    key: tuple[Hashable, ...] = ()
    accept: object = None
    store: str | None = None
    run_id: str | None = None

    def most_flagged(self, checked: int) -> int:
        if isinstance(self.max_flagged, int):
            return self.max_flagged
        return int(round(self.max_flagged * checked, 6))  # 0.29 * 100 is a hair under 29.


def parse(y: Hashable, x: Names | None = None, **keywords: Any) -> tuple[Options, Rules]:
    """Check what a user passed, without looking at any data."""
    known = [*Keywords.__annotations__, *_CHECKS]
    for name in keywords.keys() - known:
        raise RobustFrameError(f"There is no option {name!r}. {suggest(name, known)}")
    own = {name: keywords.pop(name) for name in _CHECKS if name in keywords}
    options = Options.parse(y, x, **{"scope": "table", **keywords})
    given = {name: _CHECKS[name](name, value) for name, value in own.items() if value is not None}
    rules = Rules(**{"name": str(y), **given})
    if rules.accept is not None and not rules.key:
        raise RobustFrameError("accept needs key: the columns by which its rows are found in the table.")
    columns = tuple(dict.fromkeys(options.columns + _NEEDED))
    return dataclasses.replace(options, columns=columns), rules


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


_CHECKS = {
    "batch": column_name,
    "max_flagged": _limit,
    "min_checked": number("a share from 0 to 1", lambda share: 0 <= share <= 1),
    "key": column_names,
    "accept": lambda name, value: value,
    "store": _location,
    "name": _label,
    "run_id": _label,
}
