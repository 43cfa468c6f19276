"""A model's terms: how a table's columns become y and the predictors, now and for new rows."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pyarrow as pa

from robustframe.columns.kinds import kind_of, require_kind
from robustframe.columns.levels import (
    dummy_names,
    is_category,
    learn_levels,
    level_codes,
    levels_from_text,
    levels_to_text,
)
from robustframe.columns.source import Source
from robustframe.columns.values import is_text, read_numbers, read_predictor, read_train, read_weights
from robustframe.engine.rows import MAX_COEFFICIENTS, Predictor, Rows
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats
from robustframe.options import Options

if TYPE_CHECKING:
    from robustframe.columns.formula import Formula, FormulaTerms

INTERCEPT = "Intercept"

# Reads these columns of a whole table, in any batches and any order.
Scan: TypeAlias = Callable[[Sequence[Hashable]], Iterable[Source]]


class Terms(Protocol):
    @property
    def intercept(self) -> bool: ...

    @property
    def names(self) -> list[str]:
        """One for each coefficient, the intercept first."""

    @property
    def label(self) -> str:
        """What is checked: the name of y, or the left side of a formula."""

    @property
    def y_columns(self) -> tuple[Hashable, ...]: ...

    @property
    def x_columns(self) -> tuple[Hashable, ...]: ...

    def state(self) -> dict[str, Any]:
        """What was learned, in the types of JSON. `restore_terms` is the inverse."""

    def response(self, source: Source) -> Floats: ...

    def predictors(self, source: Source) -> tuple[Predictor, ...]: ...


@dataclass(frozen=True)
class ColumnTerms:
    """Terms given as `y` and `x`."""

    y: Hashable
    x: tuple[Hashable, ...]
    intercept: bool
    levels: tuple[pa.Array | None, ...]  # for each x that is a category, its values in order
    kinds: tuple[str | None, ...]  # what each x held

    @classmethod
    def learn(cls, source: Source, options: Options, scan: Scan) -> "ColumnTerms":
        if options.y in options.x:
            raise RobustFrameError(f"x: {options.y!r} is also y, and would explain every value of itself.")
        columns = [source.column(name, "x") for name in options.x]
        levels = tuple(
            learn_levels(
                (batch.column(name, "x") for batch in scan([name])), name, "x", not is_text(column.type)
            )
            if is_category(column.type)
            else None
            for name, column in zip(options.x, columns, strict=True)
        )
        return cls(options.y, options.x, options.intercept, levels, tuple(map(kind_of, columns)))

    @classmethod
    def restore(cls, state: Mapping[str, Any], options: Options) -> "ColumnTerms":
        levels = tuple(None if text is None else levels_from_text(text) for text in state["levels"])
        kinds = tuple(kind for _, kind in zip(options.x, state["kinds"], strict=True))
        return cls(options.y, options.x, options.intercept, levels, kinds)

    def state(self) -> dict[str, Any]:
        levels = [None if values is None else levels_to_text(values) for values in self.levels]
        return {"kind": "columns", "levels": levels, "kinds": list(self.kinds)}

    @property
    def label(self) -> str:
        return str(self.y)

    @property
    def y_columns(self) -> tuple[Hashable, ...]:
        return (self.y,)

    @property
    def x_columns(self) -> tuple[Hashable, ...]:
        return self.x

    @property
    def _dummies(self) -> list[range | None]:
        """The first level is the baseline, but for the first category of a model without an intercept."""
        dummies: list[range | None] = []
        for levels in self.levels:
            has_baseline = self.intercept or any(earlier is not None for earlier in dummies)
            dummies.append(None if levels is None else range(int(has_baseline), len(levels)))
        return dummies

    @property
    def names(self) -> list[str]:
        names = [INTERCEPT] if self.intercept else []
        for name, levels, dummies in zip(self.x, self.levels, self._dummies, strict=True):
            if levels is None or dummies is None:
                names.append(str(name))
            else:
                names += dummy_names(name, levels, dummies)
        return names

    def response(self, source: Source) -> Floats:
        return read_numbers(source.column(self.y, "y"), self.y, "y")

    def predictors(self, source: Source) -> tuple[Predictor, ...]:
        columns = map(require_kind, (source.column(name, "x") for name in self.x), self.x, self.kinds)
        return tuple(
            read_predictor(column, name)
            if levels is None
            else Predictor(level_codes(column, levels, name), dummies=dummies)
            for name, column, levels, dummies in zip(self.x, columns, self.levels, self._dummies, strict=True)
        )


def is_formula(y: Hashable, names: Sequence[Hashable] = ()) -> bool:
    """A column's name is never a formula."""
    return isinstance(y, str) and "~" in y and y not in names


def check_formula(text: str) -> "Formula":
    """Parse a formula, refusing one that uses anything but columns, arithmetic and the listed functions."""
    from robustframe.columns.formula import parse_formula  # formulaic is slow to import.

    return parse_formula(text)


def model_columns(options: Options, names: Sequence[Hashable] = ()) -> tuple[Hashable, ...]:
    """The columns that y and x, or the formula, read from a table that has these names."""
    if not is_formula(options.y, names):
        return tuple(dict.fromkeys((options.y, *options.x)))
    formula = check_formula(str(options.y))
    return tuple(dict.fromkeys(formula.response.columns + formula.x_columns))


def response_label(options: Options, names: Sequence[Hashable] = ()) -> str:
    return check_formula(str(options.y)).response.label if is_formula(options.y, names) else str(options.y)


def learn_terms(source: Source, options: Options, scan: Scan | None = None) -> Terms:
    """With `scan`, the table need not fit in memory, and `source` gives only its names and types."""
    kind = _kind(is_formula(options.y, source.names))
    terms = kind.learn(source, options, scan or (lambda _: [source]))
    check_width(len(terms.names))
    check_ratio(terms, options)
    return terms


def check_ratio(terms: Terms, options: Options) -> None:
    """log(10,000) is within a factor of 1.5 of log(1,000), so a ratio of logarithms excuses gross errors."""
    if options.min_ratio > 1 and terms.label not in terms.y_columns and re.search(r"\blog\w*\(", terms.label):
        raise RobustFrameError(
            f"min_ratio would compare values of {terms.label}, and so excuse a value that is many times too "
            f"large. Give min_gap in its place: on the scale of log, {math.log(options.min_ratio):.3g} is a "
            f"factor of {options.min_ratio:g}."
        )


def restore_terms(state: Mapping[str, Any], options: Options) -> Terms:
    try:
        terms = _kind(state["kind"] == "formula").restore(state, options)
        check_width(len(terms.names))
    except RobustFrameError:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OSError,
        StopIteration,
        pa.ArrowException,
    ) as error:
        raise RobustFrameError(
            f"The saved terms are damaged ({error!r:.100}). Fit the model again."
        ) from None
    return terms


def _kind(formula: bool) -> "type[ColumnTerms | FormulaTerms]":
    if not formula:
        return ColumnTerms
    from robustframe.columns.formula import FormulaTerms  # formulaic is slow to import.

    return FormulaTerms


def read_rows(source: Source, terms: Terms, options: Options) -> Rows:
    weights, train = options.weights, options.train
    return Rows(
        terms.response(source),
        terms.predictors(source),
        terms.intercept,
        None if weights is None else read_weights(source.column(weights, "weights"), weights),
        None if train is None else read_train(source.column(train, "train"), train),
    )


def check_width(coefficients: int) -> None:
    if coefficients == 0:
        raise RobustFrameError("There is nothing to fit: give x, or leave intercept=True.")
    if coefficients > MAX_COEFFICIENTS:
        raise RobustFrameError(
            f"The model has {coefficients:,} coefficients, and the limit is {MAX_COEFFICIENTS}. "
            "A category adds one for each level: give the large ones as by, not as x."
        )
