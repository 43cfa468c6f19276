"""Terms given as a formula."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.columns.formula.factors import Category, Column, Factor, Learner, States
from robustframe.columns.formula.parsing import Formula, code_terms, parse_formula
from robustframe.columns.formula.transforms import learn_state
from robustframe.columns.kinds import kind_of, require_kind
from robustframe.columns.levels import (
    dummy_names,
    is_category,
    learn_levels,
    level_codes,
    levels_from_text,
    levels_to_text,
)
from robustframe.columns.source import Source, require_column
from robustframe.columns.terms import INTERCEPT, Scan, check_width
from robustframe.columns.values import is_text, read_numbers, read_predictor
from robustframe.engine.rows import Predictor
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats
from robustframe.options import Options


class _Part(NamedTuple):
    """A factor as one product uses it."""

    factor: Factor
    names: list[str]
    dummies: range | None = None


@dataclass(frozen=True)
class FormulaTerms:
    formula: Formula
    intercept: bool
    levels: Mapping[str, pa.Array]  # of each factor that is a category, by its label
    states: States
    kinds: Mapping[str, str | None]  # what each column to the right of ~ held

    @classmethod
    def learn(cls, source: Source, options: Options, scan: Scan) -> "FormulaTerms":
        formula = formula_of(options)
        for name in formula.response.columns + formula.x_columns:
            require_column(name, source.names, "y")
        states: dict[str, list[float]] = {}
        for factor in (formula.response, *formula.factors):
            for part in factor.walk():
                if isinstance(part, Learner) and part.label not in states:
                    values = [part.parts[0].vector(batch, states) for batch in scan(part.columns)]
                    states[part.label] = learn_state(part.transform, np.concatenate([np.empty(0), *values]))
        columns = {name: source.column(name, "y") for name in formula.x_columns}
        levels = {
            factor.label: learn_levels(
                (factor.values(b, states) for b in scan(factor.columns)),
                factor.label,
                "y",
                declared=isinstance(factor, Category) or not is_text(columns[factor.label].type),
            )
            for factor in formula.factors
            if isinstance(factor, Category)
            or (isinstance(factor, Column) and is_category(columns[factor.label].type))
        }
        kinds = {name: kind_of(column) for name, column in columns.items()}
        return cls(formula, formula.intercept and options.intercept, levels, states, kinds)

    @classmethod
    def restore(cls, state: Mapping[str, Any], options: Options) -> "FormulaTerms":
        formula = formula_of(options)
        levels = {label: levels_from_text(text) for label, text in state["levels"].items()}
        states = {label: list(map(float, numbers)) for label, numbers in state["transforms"].items()}
        kinds = {name: state["kinds"][name] for name in formula.x_columns}
        return cls(formula, formula.intercept and options.intercept, levels, states, kinds)

    def state(self) -> dict[str, Any]:
        levels = {label: levels_to_text(levels) for label, levels in self.levels.items()}
        return {
            "kind": "formula",
            "levels": levels,
            "transforms": dict(self.states),
            "kinds": dict(self.kinds),
        }

    @property
    def label(self) -> str:
        return self.formula.response.label

    @property
    def y_columns(self) -> tuple[Hashable, ...]:
        return self.formula.response.columns

    @property
    def x_columns(self) -> tuple[Hashable, ...]:
        return self.formula.x_columns

    @cached_property
    def _products(self) -> list[list[_Part]]:
        factors = {factor.label: factor for factor in self.formula.factors}
        terms = [[factor.label for factor in term] for term in self.formula.terms]
        products = [
            [self._part(factors[label], has_baseline) for label, has_baseline in product]
            for product in code_terms(terms, list(self.levels), self.intercept)
        ]
        check_width(self.intercept + sum(math.prod(len(part.names) for part in parts) for parts in products))
        return products

    def _part(self, factor: Factor, has_baseline: bool) -> _Part:
        label = factor.label
        if label in self.levels:
            dummies = range(int(has_baseline), len(self.levels[label]))
            return _Part(factor, dummy_names(label, self.levels[label], dummies), dummies)
        no_rows = Source(factor.columns, 0, lambda _: pa.nulls(0))
        *basis, _ = factor.numbers(no_rows, self.states).shape
        return _Part(factor, [f"{label}[{j + 1}]" for j in range(basis[0])] if basis else [label])

    @property
    def names(self) -> list[str]:
        names = [":".join(cell) for parts in self._products for cell in _cells([p.names for p in parts])]
        return [INTERCEPT] * self.intercept + names

    def response(self, source: Source) -> Floats:
        factor = self.formula.response
        if isinstance(factor, Column):
            return read_numbers(factor.values(source, self.states), factor.label, "y")
        return factor.vector(source, self.states)

    def predictors(self, source: Source) -> tuple[Predictor, ...]:
        for name, kind in self.kinds.items():
            require_kind(source.column(name, "y"), name, kind)
        codes = {
            factor.label: level_codes(
                factor.values(source, self.states), self.levels[factor.label], factor.label
            )
            for factor in self.formula.factors
            if factor.label in self.levels
        }
        predictors = [
            predictor for parts in self._products for predictor in self._write(parts, source, codes)
        ]
        # These have no dummies of their own. They tell the engine of nulls and unseen levels.
        crossed = {part.factor.label for parts in self._products if len(parts) > 1 for part in parts}
        return (
            *predictors,
            *(Predictor(codes[label], dummies=range(0)) for label in codes if label in crossed),
        )

    def _write(self, parts: list[_Part], source: Source, codes: Mapping[str, Floats]) -> Iterator[Predictor]:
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

    def _columns(self, part: _Part, source: Source, codes: Mapping[str, Floats]) -> list[Any]:
        if part.dummies is None:
            return list(np.atleast_2d(part.factor.numbers(source, self.states)))
        return [codes[part.factor.label] == code for code in part.dummies]


def formula_of(options: Options) -> Formula:
    if options.x:
        raise RobustFrameError(
            f"x: y is the formula {options.y!r:.200}, which names the predictors itself. Move x into it."
        )
    return parse_formula(str(options.y))


def _cells(choices: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """Every way to take one of each, the first varying fastest, as in R."""
    return (cell[::-1] for cell in itertools.product(*reversed(choices)))
