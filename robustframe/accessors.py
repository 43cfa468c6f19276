"""`.robust` on pandas and polars frames, and on polars expressions: the public functions as methods."""

import dataclasses
from collections.abc import Callable
from typing import Any, Unpack

import pandas as pd
import polars as pl

from robustframe.columns.roles import named_columns
from robustframe.hosts.polars_lazy import deferred_struct, output_name
from robustframe.options import Keywords, Names, Options
from robustframe.pipeline.audit import run
from robustframe.pipeline.results import result_schema

NAME = "robust"


def register(*functions: Callable[..., Any]) -> None:
    """Give frames an accessor whose methods are these functions, each of which takes a frame first."""
    methods = {function.__name__: _bound(function) for function in functions}
    accessor = type("RobustAccessor", (_Accessor,), methods)
    pd.api.extensions.register_dataframe_accessor(NAME)(accessor)
    pl.api.register_dataframe_namespace(NAME)(accessor)
    pl.api.register_lazyframe_namespace(NAME)(accessor)
    pl.api.register_expr_namespace(NAME)(_ExpressionAccessor)


class _Accessor:
    """robustframe's functions as methods of this frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame


class _ExpressionAccessor:
    """robustframe's functions as methods of the expression that gives y."""

    def __init__(self, y: pl.Expr) -> None:
        self._y = y

    def audit(self, x: Names | None = None, **options: Unpack[Keywords]) -> pl.Expr:
        """A struct of the result columns of `robustframe.audit`. Give the groups as `by`, not by `over`."""
        y, parsed = self._y, Options.parse(output_name(self._y), x, **options)
        others = [name for role, names in named_columns(parsed).items() if role != "y" for name in names]
        if parsed.y in others and not y.meta.is_column():
            # An expression is named after its first column, for which it must not stand in as weights or x.
            parsed = dataclasses.replace(parsed, y=f"the expression of {parsed.y}")
            y = y.alias(str(parsed.y))
        others = [name for name in dict.fromkeys(others) if name != parsed.y]
        added = result_schema(parsed.prefix, parsed.columns)
        return deferred_struct(y, others, lambda table: run(table, parsed).table, added)


def _bound(function: Callable[..., Any]) -> property:
    # A bound method keeps the function's name, signature and help.
    return property(lambda accessor: function.__get__(accessor._frame), doc=function.__doc__)
