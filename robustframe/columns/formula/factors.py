"""A factor of a formula, such as log(x + 1), as a tree of columns, numbers and listed functions.

The tree is built from Python's syntax tree, and whatever it has no node for is refused. So no formula is ever
run as code, wherever it came from.
"""

import ast
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.formula.names import column_name, reveal
from robustframe.columns.formula.transforms import TRANSFORMS, Transform
from robustframe.columns.levels import is_category
from robustframe.columns.source import Source
from robustframe.columns.values import decoded, joined, read_predictor, to_floats
from robustframe.errors import RobustFrameError, suggest
from robustframe.kernels.views import Floats

# What each transform has learned, by its label.
States: TypeAlias = Mapping[Hashable, list[float]]

_NUMPY = "log log2 log10 log1p exp expm1 sqrt square abs sign floor ceil sin cos tanh arcsinh minimum maximum"
FUNCTIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NUMPY.split()} | {"I": np.positive}

_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# By the name that numpy and Arrow share.
_COMPARISONS: dict[type[ast.AST], str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


@dataclass(frozen=True)
class Factor:
    label: Hashable  # its text in the formula, or the name of its column
    parts: tuple["Factor", ...]

    def numbers(self, source: Source, states: States) -> Floats:
        """A value for each row, NaN where there is none; for a basis, one such row for each function."""
        raise NotImplementedError

    def values(self, source: Source, states: States) -> pa.Array:
        return pa.array(self.vector(source, states), from_pandas=True)

    def vector(self, source: Source, states: States) -> Floats:
        numbers = self.numbers(source, states)
        if numbers.ndim > 1:
            raise RobustFrameError(
                f"y: {self.label} is several columns, so it can only be a term of its own."
            )
        return numbers

    def unbounded(self, source: Source, states: States) -> Floats:
        """`vector` for the left side, where a value that is out of range is infinite and not missing."""
        return self.vector(source, states)

    def walk(self) -> Iterator["Factor"]:
        """Its parts before itself."""
        for part in self.parts:
            yield from part.walk()
        yield self

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(part.label for part in self.walk() if isinstance(part, Column)))


@dataclass(frozen=True)
class Column(Factor):
    def values(self, source: Source, states: States) -> pa.Array:
        return source.column(self.label, "y")

    def numbers(self, source: Source, states: States) -> Floats:
        column = decoded(self.values(source, states))
        if is_category(column.type) and column.null_count < len(column):
            raise RobustFrameError(
                f"y: the formula computes with column {self.label!r}, which holds text, such as "
                f"{column.drop_null()[0].as_py()!r:.60}. Convert it to numbers, or make it a term of its own."
            )
        return joined(read_predictor(column, self.label))


@dataclass(frozen=True)
class Number(Factor):
    value: float

    def numbers(self, source: Source, states: States) -> Floats:
        return np.broadcast_to(self.value, source.length)


@dataclass(frozen=True)
class Call(Factor):
    function: Callable[..., Any]

    def numbers(self, source: Source, states: States) -> Floats:
        return _where_finite(self.function, *(part.vector(source, states) for part in self.parts))

    def unbounded(self, source: Source, states: States) -> Floats:
        arguments = [part.unbounded(source, states) for part in self.parts]
        with np.errstate(all="ignore"):
            result = np.asarray(self.function(*arguments), np.float64)
        if len(arguments) == 1:  # The logarithm or root of a negative number lies below all others.
            result[np.isnan(result)] = -np.inf
        for argument in arguments:
            result[np.isnan(argument)] = np.nan
        return result


@dataclass(frozen=True)
class Learner(Factor):
    transform: Transform

    def numbers(self, source: Source, states: States) -> Floats:
        apply = functools.partial(self.transform.apply, state=states[self.label])
        return _where_finite(apply, self.parts[0].vector(source, states))


@dataclass(frozen=True)
class TextComparison(Factor):
    """A column against quoted text, which is read in the column's type: kind == 'a', day >= '2024-03-01'."""

    comparison: str
    text: str

    def numbers(self, source: Source, states: States) -> Floats:
        column = decoded(self.parts[0].values(source, states))
        if is_category(column.type) or pa.types.is_null(column.type):
            column = column.cast(pa.large_string())
        try:
            return to_floats(
                pc.call_function(self.comparison, [column, pa.scalar(self.text).cast(column.type)])
            )
        except pa.ArrowException as error:
            raise RobustFrameError(f"y: {self.label} cannot be worked out. {error}") from None


@dataclass(frozen=True)
class Category(Factor):
    def values(self, source: Source, states: States) -> pa.Array:
        return self.parts[0].values(source, states)

    def numbers(self, source: Source, states: States) -> Floats:
        raise RobustFrameError(f"y: {self.label} is a category, so it can only be a term to the right of ~.")


@dataclass(frozen=True)
class Formula:
    """A model. One that is given as y and x is a formula whose factors are all columns."""

    response: Factor
    intercept: bool
    terms: tuple[tuple[Factor, ...], ...]  # each is the product of its factors

    @property
    def factors(self) -> list[Factor]:
        """Those to the right of ~, each once."""
        return list({factor.label: factor for term in self.terms for factor in term}.values())

    @property
    def x_columns(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))


def _where_finite(function: Callable[..., Any], *arguments: Floats) -> Floats:
    """Missing stays missing, though NaN > 0 is false and 1/inf is 0."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*arguments), np.float64)
    for argument in arguments:
        result[..., ~np.isfinite(argument)] = np.nan
    result[np.isinf(result)] = np.nan
    return result


def read_factor(node: ast.expr) -> Factor:
    label = reveal(ast.unparse(node))
    match node:
        case ast.Name(name):
            return Column(column_name(name), ())
        case ast.Constant(int() | float() as value):
            return Number(label, (), float(value))
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            return Call(label, (read_factor(operand),), _OPERATORS[type(operator)])
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Call(label, (read_factor(left), read_factor(right)), _OPERATORS[type(operator)])
        case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
            comparison = _COMPARISONS[type(operator)]
            if isinstance(right, ast.Constant) and isinstance(right.value, str):
                return TextComparison(label, (read_factor(left),), comparison, right.value)
            return Call(label, (read_factor(left), read_factor(right)), getattr(np, comparison))
        case ast.Compare(ops=[_, _, *_]):
            raise RobustFrameError(
                f"in {label}, put each comparison in parentheses, as in (a > 1) & (b < 2)."
            )
        case ast.Call():
            return _read_call(node, label)
        case ast.BinOp(op=ast.BitXor()):
            raise RobustFrameError(f"in {label}, write a power with **, not ^.")
    raise RobustFrameError(
        f"{label} is not allowed: a formula may use only columns, numbers, arithmetic, comparisons and the "
        "listed functions. Put a column's name in backticks if it holds a dot, a space or a sign."
    )


def _read_call(node: ast.Call, label: str) -> Factor:
    name = reveal(ast.unparse(node.func))
    function = FUNCTIONS.get(name.removeprefix("np."))
    if name in TRANSFORMS and node.args:
        return Learner(label, (read_factor(node.args[0]),), _read_transform(node, name, label))
    if function is None and name != "C" and name not in TRANSFORMS:
        known = suggest(name, ["C", *TRANSFORMS, *FUNCTIONS])
        raise RobustFrameError(f"{name} is not allowed: it is not one of the listed functions. {known}")
    count = 1 if function is None else function.nin
    if node.keywords or len(node.args) != count:
        raise RobustFrameError(
            f"in {label}, {name} takes {'one argument' if count == 1 else 'two arguments'}."
        )
    parts = tuple(map(read_factor, node.args))
    return Category(label, parts) if function is None else Call(label, parts, function)


def _read_transform(node: ast.Call, name: str, label: str) -> Transform:
    try:
        settings = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
        return TRANSFORMS[name](*map(ast.literal_eval, node.args[1:]), **settings)
    except RobustFrameError as error:
        raise RobustFrameError(f"in {label}, {error}") from None
    except (TypeError, ValueError):
        allowed = ", ".join(getattr(TRANSFORMS[name], "__match_args__", ())) or "nothing else"
        raise RobustFrameError(
            f"in {label}, {name} takes a column and, as plain numbers, {allowed}."
        ) from None
