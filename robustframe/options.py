"""The options of `audit`, `fit`, `check` and `plot`: their types, defaults and allowed values."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from robustframe.arguments import (
    Check,
    checked,
    column_name,
    column_names,
    number,
    one_of,
    option,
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
        "slip",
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
    time: Hashable | None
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


@dataclasses.dataclass(frozen=True)
class Options:
    """The options of an audit, each declared here and nowhere else. Make a checked set with `parse`."""

    y: Hashable = option(
        dataclasses.MISSING,
        column_name,
        "The column of numbers to check, or a formula such as 'log(total) ~ log(quantity)'.",
    )
    x: tuple[Hashable, ...] = option(
        (),
        column_names,
        "One predictor or several: what makes y large or small in a sound row. Without any, a row is "
        "compared with the level of its group.",
    )
    by: tuple[Hashable, ...] = option((), column_names, "One key or several. Each group gets its own model.")
    time: Hashable | None = option(
        None,
        column_name,
        "A column of dates or times. The expected value then follows each group's level and season, and "
        "what all groups did at that time.",
    )
    method: str = option(
        "mm",
        one_of(*METHODS),
        "The estimator: 'mm' (Yohai), 'fuzzy' (Ponomarev), 's' (the first stage of MM) or 'ols' (least "
        "squares, to compare with).",
    )
    intercept: bool = option(True, switch, "Whether the line has a constant.")
    weights: Hashable | None = option(
        None, column_name, "A column of positive inverse variances. It takes the place of spread."
    )
    train: Hashable | None = option(
        None, column_name, "A Boolean column. Rows where it is false or null are scored but not fitted."
    )
    spread: str | float = option(
        "auto",
        _spread,
        "The power of the expected value with which noise grows: 'constant' (0), 'count' (0.5), "
        "'proportional' (1), a number between, or 'auto' to learn it.",
    )
    skew: str = option(
        "auto",
        one_of("auto", *SKEWS),
        "The scale on which noise is symmetric: 'none', 'sqrt', 'log', or 'auto' to learn it.",
    )
    pool: bool = option(True, switch, "Whether small groups borrow evidence about their noise from others.")
    fallback: tuple[Hashable, ...] | None = option(
        None,
        column_names,
        "Coarser keys, or [] for the whole table. The rows of a group that is too small are checked against "
        "the model of their coarser group.",
    )
    alpha: float = option(
        0.01,
        number("a number between 0 and 1", lambda value: 0 < value < 1),
        "The false-discovery rate: the expected share of sound rows among the flags.",
    )
    scope: str = option(
        "group",
        one_of("group", "table"),
        "Where alpha holds: in each 'group', or over the whole 'table', which is the default of a check.",
    )
    cutoff: float | None = option(
        None,
        number("a positive number", lambda value: 0 < value < math.inf),
        "Replaces alpha by the textbook rule: flag a residual of more than this many scales.",
    )
    side: str = option(
        "both", one_of("both", "high", "low"), "Flag values that are too 'high', too 'low', or 'both'."
    )
    min_gap: float = option(
        0.0,
        number("a number of at least 0", lambda value: 0 <= value < math.inf),
        "Never flag a residual that is smaller than this, in the units of y.",
    )
    min_ratio: float = option(
        1.0,
        number("a number of at least 1", lambda value: 1 <= value < math.inf),
        "Never flag a value that is within this factor of the expected one.",
    )
    efficiency: float = option(
        0.95,
        number("a number from 0.8 to 0.99", lambda value: 0.8 <= value <= 0.99),
        "The efficiency of MM under normal noise. A lower one resists clusters of outliers better.",
    )
    refit: bool = option(
        True,
        switch,
        "Whether the line of the method 'fuzzy' leaves out the outlying rows, or meets them all.",
    )
    columns: tuple[str, ...] = option(
        DEFAULT_COLUMNS,
        _results,
        f"The result columns to attach, or 'all'. They are {', '.join(ALL_COLUMNS)}.",
    )
    prefix: str = option(PREFIX, text, "The text that begins the name of each result column.")
    seed: int = option(
        0,
        number("an integer from 0 to 2**63 - 1", lambda value: 0 <= value < 2**63, int),
        "The seed of the random starts from which a fit is searched.",
    )
    threads: int | None = option(
        None,
        number("a positive integer", lambda value: value > 0, int),
        "The number of threads; otherwise one for each usable core. It changes no result.",
    )
    progress: bool | None = option(
        None, switch, "Whether to show a progress bar; otherwise one appears on a terminal once work is long."
    )

    @classmethod
    def parse(cls, y: Hashable, x: Names | None = None, **keywords: Any) -> "Options":
        """Check what a user passed. `Options.parse(**dataclasses.asdict(options))` gives `options` again."""
        options = cls(**checked(cls, {"y": y, "x": x, **keywords}))
        if options.weights is not None and options.spread not in ("auto", "constant", 0.0):
            raise RobustFrameError("weights takes the place of spread: give one of them.")
        return options

    def with_columns(self, *names: str) -> "Options":
        """The same options, with these result columns too."""
        return dataclasses.replace(self, columns=tuple(dict.fromkeys(self.columns + names)))


def _naming(check: Check) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(Options) if field.metadata["check"] is check)


# The options that name one column, and those that name a list of columns.
SINGLE_ROLES, LIST_ROLES = _naming(column_name), _naming(column_names)
# These belong to the machine and the terminal. They change no result, and so are never recorded.
INCIDENTAL = ("threads", "progress")
