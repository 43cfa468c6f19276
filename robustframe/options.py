"""The options of `audit`, `fit`, `check` and `plot`: their types, defaults and allowed values."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from robustframe.arguments import (
    Check,
    column_name,
    column_names,
    number,
    one_of,
    refuse,
    switch,
    text,
)
from robustframe.errors import RobustFrameError, suggest

Names: TypeAlias = Hashable | Sequence[Hashable]

METHODS = ("mm", "fuzzy", "s", "ols")
SPREADS = {"constant": 0.0, "count": 0.5, "proportional": 1.0}
SKEWS = {"none": 1.0, "sqrt": 0.5, "log": 0.0}

DEFAULT_COLUMNS = ("fitted", "residual", "scale", "score", "p_value", "fuzzy_cooks_d", "outlier", "status")
ALL_COLUMNS = (
    *DEFAULT_COLUMNS,
    *(
        "lower",
        "upper",
        "rank",
        "weight",
        "leverage",
        "cooks_d",
        "cooks_level",
        "membership",
        "fuzzy_distance",
    ),
)
PREFIX = "robust_"


class ScoringKeywords(TypedDict, total=False):
    """The options that play no part in fitting, and so can still be changed."""

    alpha: float
    scope: Literal["group", "table"]
    cutoff: float | None
    side: Literal["both", "high", "low"]
    min_gap: float
    min_ratio: float
    columns: str | Sequence[str]
    prefix: str
    threads: int | None


class Keywords(ScoringKeywords, total=False):
    """The options after `y` and `x`, as a type checker sees them."""

    by: Names | None
    method: Literal["mm", "fuzzy", "s", "ols"]
    intercept: bool
    weights: Hashable | None
    train: Hashable | None
    spread: Literal["auto", "constant", "count", "proportional"] | float
    skew: Literal["auto", "none", "sqrt", "log"]
    pool: bool
    fallback: Names | None
    efficiency: float
    refit: bool
    seed: int
    progress: bool | None


@dataclasses.dataclass(frozen=True)
class Options:
    """A checked set of options. Make one with `Options.parse`."""

    y: Hashable
    x: tuple[Hashable, ...] = ()
    by: tuple[Hashable, ...] = ()
    method: str = "mm"
    intercept: bool = True
    weights: Hashable | None = None
    train: Hashable | None = None
    spread: str | float = "auto"
    skew: str = "auto"
    pool: bool = True
    fallback: tuple[Hashable, ...] | None = None
    alpha: float = 0.01
    scope: str = "group"
    cutoff: float | None = None
    side: str = "both"
    min_gap: float = 0.0
    min_ratio: float = 1.0
    efficiency: float = 0.95
    refit: bool = True
    columns: tuple[str, ...] = DEFAULT_COLUMNS
    prefix: str = PREFIX
    seed: int = 0
    threads: int | None = None
    progress: bool | None = None

    @classmethod
    def parse(cls, y: Hashable, x: Names | None = None, **keywords: Any) -> "Options":
        """Check what a user passed. `Options.parse(**dataclasses.asdict(options))` gives `options` again."""
        checked = {}
        for name, value in {"y": y, "x": x, **keywords}.items():
            if name not in _CHECKS:
                raise RobustFrameError(f"There is no option {name!r}. {suggest(name, _CHECKS)}")
            unset = value is None and name in _OPTIONAL
            if not unset:
                checked[name] = _CHECKS[name](name, value)
        options = cls(**checked)
        if options.weights is not None and options.spread not in ("auto", "constant", 0.0):
            raise RobustFrameError("weights takes the place of spread: give one of them.")
        return options


def _spread(name: str, value: Any) -> Any:
    if isinstance(value, str) and value in ("auto", *SPREADS):
        return value
    wanted = "'auto', 'constant', 'count', 'proportional' or a power from 0 to 1"
    return number(wanted, lambda power: 0 <= power <= 1)(name, value)


def _results(name: str, value: Any) -> tuple[Hashable, ...]:
    wanted = column_names(name, value)
    if wanted == ("all",):
        return ALL_COLUMNS
    for column in wanted:
        if column not in ALL_COLUMNS:
            raise refuse(name, column, "'all' or names of result columns", suggest(column, ALL_COLUMNS))
    if not wanted:
        raise refuse(name, value, "at least one name")
    return wanted


_CHECKS: dict[str, Check] = {
    "y": column_name,
    "x": column_names,
    "by": column_names,
    "method": one_of(*METHODS),
    "intercept": switch,
    "weights": column_name,
    "train": column_name,
    "spread": _spread,
    "skew": one_of("auto", *SKEWS),
    "pool": switch,
    "fallback": column_names,
    "alpha": number("a number between 0 and 1", lambda value: 0 < value < 1),
    "scope": one_of("group", "table"),
    "cutoff": number("a positive number", lambda value: 0 < value < math.inf),
    "side": one_of("both", "high", "low"),
    "min_gap": number("a number of at least 0", lambda value: 0 <= value < math.inf),
    "min_ratio": number("a number of at least 1", lambda value: 1 <= value < math.inf),
    "efficiency": number("a number from 0.8 to 0.99", lambda value: 0.8 <= value <= 0.99),
    "refit": switch,
    "columns": _results,
    "prefix": text,
    "seed": number("an integer from 0 to 2**63 - 1", lambda value: 0 <= value < 2**63, int),
    "threads": number("a positive integer", lambda value: value > 0, int),
    "progress": switch,
}
_OPTIONAL = frozenset(field.name for field in dataclasses.fields(Options) if field.default in (None, ()))
