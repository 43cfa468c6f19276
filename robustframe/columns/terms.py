"""A model's terms: how a table's columns become y and the predictors, now and for new rows."""

import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from robustframe.columns.formula.factors import Category, Column, Factor, Formula, Learner, States
from robustframe.columns.formula.transforms import learn_state
from robustframe.columns.kinds import kind_of, require_kind
from robustframe.columns.levels import dummy_names, is_category, learn_levels, level_codes, some_levels
from robustframe.columns.source import Source, require_column
from robustframe.columns.values import is_text, read_numbers, read_predictor, read_train, read_weights
from robustframe.engine.rows import MAX_COEFFICIENTS, Predictor, Rows
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats
from robustframe.options import Options

INTERCEPT = "Intercept"

# Applies a function to each piece of a whole table, of which it reads the named columns.
Fold: TypeAlias = Callable[[Sequence[Hashable], Callable[[Source], Any]], list[Any]]


class _Part(NamedTuple):
    """A factor as one product uses it."""

    factor: Factor
    names: list[str]
    dummies: range | None = None


@dataclass(frozen=True)
class Terms:
    """A formula, with what it has learned from a table."""

    formula: Formula
    role: str  # the option that named the predictors: "x", or "y" for a formula
    intercept: bool
    levels: Mapping[Hashable, pa.Array]  # of each factor that is a category, by its label
    states: States
    kinds: Mapping[Hashable, str | None]  # what each column among the predictors held

    @property
    def label(self) -> str:
        """What is checked: the name of y, or the left side of a formula."""
        return str(self.formula.response.label)

    @property
    def is_plain(self) -> bool:
        """Whether what is checked is a column as it stands."""
        return isinstance(self.formula.response, Column)

    @property
    def y_columns(self) -> tuple[Hashable, ...]:
        return self.formula.response.columns

    @property
    def x_columns(self) -> tuple[Hashable, ...]:
        return self.formula.x_columns

    @property
    def names(self) -> list[str]:
        """One for each coefficient, the intercept first."""
        names = [":".join(cell) for parts in self._products for cell in _cells([p.names for p in parts])]
        return [INTERCEPT] * self.intercept + names

    def response(self, source: Source) -> Floats:
        factor = self.formula.response
        if isinstance(factor, Column):
            return read_numbers(factor.values(source, self.states), factor.label, "y")
        return factor.unbounded(source, self.states)

    def predictors(self, source: Source) -> tuple[Predictor, ...]:
        for name, kind in self.kinds.items():
            require_kind(source.column(name, self.role), name, kind)
        codes = {
            label: level_codes(factor.values(source, self.states), self.levels[label], label)
            for factor in self.formula.factors
            if (label := factor.label) in self.levels
        }
        predictors = [each for parts in self._products for each in self._write(parts, source, codes)]
        # These have no dummies of their own. They tell the engine of nulls and unseen levels.
        crossed = {part.factor.label for parts in self._products if len(parts) > 1 for part in parts}
        markers = [Predictor(codes[label], dummies=range(0)) for label in codes if label in crossed]
        return (*predictors, *markers)

    @cached_property
    def _products(self) -> list[list[_Part]]:
        factors = {factor.label: factor for factor in self.formula.factors}
        products = [
            [self._part(factors[label], has_baseline) for label, has_baseline in product]
            for product in self._coded()
        ]
        check_width(self.intercept + sum(math.prod(len(part.names) for part in parts) for parts in products))
        return products

    def _coded(self) -> list[list[tuple[Hashable, bool]]]:
        """The factors of each product, and whether each has a baseline level that gets no dummy."""
        terms = [[factor.label for factor in term] for term in self.formula.terms]
        if self.levels and any(len(term) > 1 for term in terms):
            from robustframe.columns.formula.parsing import code_terms

            return code_terms(terms, list(self.levels), self.intercept)
        first_category = next(iter(self.levels), None)  # Without an intercept, its dummies take that place.
        return [[(label, self.intercept or label != first_category) for label in term] for term in terms]

    def _part(self, factor: Factor, has_baseline: bool) -> _Part:
        label = factor.label
        if label in self.levels:
            dummies = range(int(has_baseline), len(self.levels[label]))
            return _Part(factor, dummy_names(label, self.levels[label], dummies), dummies)
        if not isinstance(factor, Learner):
            return _Part(factor, [str(label)])
        no_rows = Source(factor.columns, 0, lambda _: pa.nulls(0))
        *basis, _ = factor.numbers(no_rows, self.states).shape
        return _Part(factor, [f"{label}[{j + 1}]" for j in range(basis[0])] if basis else [str(label)])

    def _write(
        self, parts: list[_Part], source: Source, codes: Mapping[Hashable, Floats]
    ) -> Iterator[Predictor]:
        factor, _, dummies = parts[0]
        if len(parts) == 1 and dummies is not None:
            yield Predictor(codes[factor.label], dummies=dummies)
        elif len(parts) == 1 and isinstance(factor, Column):
            yield read_predictor(factor.values(source, self.states), factor.label)  # It keeps every digit.
        else:
            for cell in _cells([self._columns(part, source, codes) for part in parts]):
                with np.errstate(all="ignore"):
                    product = math.prod(cell, start=np.ones(source.length))
                yield Predictor(product)

    def _columns(self, part: _Part, source: Source, codes: Mapping[Hashable, Floats]) -> list[Any]:
        if part.dummies is None:
            return list(np.atleast_2d(part.factor.numbers(source, self.states)))
        return [codes[part.factor.label] == code for code in part.dummies]


def _cells(choices: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """Every way to take one of each, the first varying fastest, as in R."""
    return (cell[::-1] for cell in itertools.product(*reversed(choices)))


def is_formula(y: Hashable, names: Sequence[Hashable] = ()) -> bool:
    """A column's name is never a formula."""
    return isinstance(y, str) and "~" in y and y not in names


def formula_of(options: Options, names: Sequence[Hashable] = ()) -> Formula:
    """The model that the options describe, for a table that has these names."""
    if not is_formula(options.y, names):
        if options.y in options.x:
            raise RobustFrameError(f"x: {options.y!r} is also y, and would explain every value of itself.")
        return Formula(Column(options.y, ()), True, tuple((Column(name, ()),) for name in options.x))
    if options.x:
        raise RobustFrameError(
            f"x: y is the formula {options.y!r:.200}, which names the predictors itself. Move x into it."
        )
    from robustframe.columns.formula.parsing import parse_formula

    return parse_formula(str(options.y))


def model_columns(options: Options, names: Sequence[Hashable] = ()) -> tuple[Hashable, ...]:
    """The columns that y and x, or the formula, read from a table that has these names."""
    formula = formula_of(options, names)
    return tuple(dict.fromkeys(formula.response.columns + formula.x_columns))


def learn_terms(source: Source, options: Options, fold: Fold | None = None) -> Terms:
    """With `fold`, the table need not be in memory, and `source` gives only its names and types."""
    formula, role = formula_of(options, source.names), "y" if is_formula(options.y, source.names) else "x"
    fold = fold or (lambda _, work: [work(source)])
    columns = {name: source.column(name, role) for name in formula.x_columns}
    for name in formula.response.columns:
        require_column(name, source.names, "y")

    states: dict[Hashable, list[float]] = {}
    for part in (part for factor in (formula.response, *formula.factors) for part in factor.walk()):
        if isinstance(part, Learner) and part.label not in states:
            values = fold(part.columns, partial(part.parts[0].vector, states=states))
            states[part.label] = learn_state(part.transform, np.concatenate([np.empty(0), *values]))

    levels = {}
    for factor in formula.factors:
        declared = isinstance(factor, Category)
        if declared or (isinstance(factor, Column) and is_category(columns[factor.label].type)):
            found = fold(factor.columns, partial(_levels_of, factor, states))
            declared = declared or not is_text(columns[factor.label].type)
            levels[factor.label] = learn_levels(found, factor.label, role, declared)

    kinds = {name: kind_of(column) for name, column in columns.items()}
    terms = Terms(formula, role, formula.intercept and options.intercept, levels, states, kinds)
    check_width(len(terms.names))
    check_ratio(terms, options)
    return terms


def _levels_of(factor: Factor, states: States, source: Source) -> pa.Array:
    return some_levels(factor.values(source, states))


def check_ratio(terms: Terms, options: Options) -> None:
    """log(10,000) is within a factor of 1.5 of log(1,000), so a ratio of logarithms excuses gross errors."""
    if options.min_ratio > 1 and not terms.is_plain and re.search(r"\blog\w*\(", terms.label):
        raise RobustFrameError(
            f"min_ratio would compare values of {terms.label}, and so excuse a value that is many times too "
            f"large. Give min_gap in its place: on the scale of log, {math.log(options.min_ratio):.3g} is a "
            f"factor of {options.min_ratio:g}."
        )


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
