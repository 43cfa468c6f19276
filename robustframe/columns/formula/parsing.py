"""A formula's text as its response and its terms. formulaic does the algebra of + - * / : and **."""

import ast
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import formulaic  # type: ignore[import-untyped]
import pandas as pd
from formulaic.errors import FormulaicError  # type: ignore[import-untyped]
from formulaic.parser import DefaultFormulaParser  # type: ignore[import-untyped]
from formulaic.parser.types import ASTNode  # type: ignore[import-untyped]

from robustframe.columns.formula.factors import Column, Factor, Formula, read_factor
from robustframe.columns.formula.names import column_name, disguise, reveal
from robustframe.engine.rows import MAX_COEFFICIENTS
from robustframe.errors import RobustFrameError

# formulaic writes out every product before it drops the repeats, which for this many takes 0.1 seconds.
_MAX_PRODUCTS = 10_000
# An interaction of more categories than this is past the limit of coefficients, even with two levels each.
_MAX_ORDER = int(math.log2(MAX_COEFFICIENTS))


@functools.lru_cache(maxsize=64)
def parse_formula(text: str) -> Formula:
    """Refuses a formula that uses anything but columns, numbers, arithmetic and the listed functions."""
    try:
        return _parse(disguise(text))
    except RobustFrameError as error:
        reason = str(error)
    except RecursionError:
        reason = "it is too long, or nested too deeply."
    except (FormulaicError, SyntaxError, ValueError, TypeError, OverflowError) as error:
        reason = f"it cannot be read. {reveal(str(error).splitlines()[0])}"
    raise RobustFrameError(f"y: in the formula {text!r:.200}: {reason}")


def _parse(text: str) -> Formula:
    if text.rstrip().endswith("~") or "``" in text:
        raise RobustFrameError("a term is missing. To compare with the group's level, write 'y ~ 1'.")
    tree = DefaultFormulaParser().get_ast(text)
    if not isinstance(tree, ASTNode) or tree.operator.symbol != "~" or len(tree.args) != 2:
        raise RobustFrameError("write the column to check, then ~, then the terms, as in 'y ~ a + b'.")
    for side in tree.args:
        _count_products(side)
    parsed: Any = formulaic.Formula(text)
    left, right = ([term.factors for term in side] for side in (parsed.lhs, parsed.rhs))
    if [len(term) for term in left] != [1]:
        raise RobustFrameError(
            "there must be one column to the left of ~. For arithmetic, write I(a + b) or I(a / b)."
        )
    terms = tuple(tuple(map(_read, term)) for term in right if list(term) != ["1"])
    if len(terms) > MAX_COEFFICIENTS or max(map(len, terms), default=0) > _MAX_ORDER:
        raise _too_large()
    formula = Formula(_read(left[0][0]), len(terms) < len(right), terms)
    checked = formula.response.columns
    if len(checked) == 1 and checked[0] in formula.x_columns:
        raise RobustFrameError(f"{checked[0]!r} is on both sides, and would explain every value of itself.")
    return formula


def _read(factor: Any) -> Factor:
    if factor.eval_method.value == "lookup":
        return Column(column_name(factor.expr), ())
    read = read_factor(ast.parse(factor.expr, mode="eval").body)
    if not read.columns:
        raise RobustFrameError(f"{read.label} uses no column. Put arithmetic inside I(), as in I(2 * x).")
    return read


def _count_products(node: Any) -> int:
    """A bound on the terms that a part of a formula expands to, found without expanding it."""
    if not isinstance(node, ASTNode):
        return 1
    symbol, counts = node.operator.symbol, [_count_products(part) for part in node.args]
    if symbol in "~|.":
        raise RobustFrameError(f"{symbol} has no meaning here. Name each column, and give groups as by.")
    count = sum(counts)
    if symbol in ("*", ":"):
        count = math.prod(counts) + (count if symbol == "*" else 0)
    elif symbol in ("**", "^"):
        power = str(list(node.args)[1])
        if not power.isdigit() or counts[0] == 1:
            raise RobustFrameError(f"{symbol} crosses terms, as in (a + b)**2. For a power, write I(x**2).")
        count = counts[0] ** min(int(power), _MAX_PRODUCTS.bit_length())
    if count > _MAX_PRODUCTS:
        raise _too_large()
    return count


def _too_large() -> RobustFrameError:
    return RobustFrameError(
        f"it expands too far. The limits are {MAX_COEFFICIENTS} coefficients, and {_MAX_ORDER} factors in "
        "one interaction. Use fewer interactions, or give a category as by."
    )


def code_terms(
    terms: Sequence[Sequence[Hashable]], categories: Sequence[Hashable], intercept: bool
) -> list[list[tuple[Hashable, bool]]]:
    """Products of factors that span the terms without repeating a column, and whether each has a baseline.

    That depends only on which factors are categories, so formulaic is asked about a stand-in of one row.
    """
    aliases = {label: f"f{j}" for j, label in enumerate({label: 0 for term in terms for label in term})}
    labels = {alias: label for label, alias in aliases.items()}
    kinds = {True: pd.Categorical(["a"], ["a", "b"]), False: [1.0]}
    stand_in = pd.DataFrame({alias: kinds[label in categories] for label, alias in aliases.items()})
    text = " + ".join([str(int(intercept)), *(":".join(aliases[label] for label in term) for term in terms)])
    spec: Any = formulaic.model_matrix(text, stand_in, context={}).model_spec
    products = (product.factors for term in spec.structure for product in term.scoped_terms)
    return [[(labels[part.factor.expr], part.reduced) for part in product] for product in products if product]
