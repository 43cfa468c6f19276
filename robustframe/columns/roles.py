"""The columns that options name, checked against a table's schema before any row is read."""

from collections.abc import Hashable, Sequence

import pyarrow as pa

from robustframe.columns.levels import is_category
from robustframe.columns.source import require_column
from robustframe.columns.terms import is_formula, model_columns
from robustframe.errors import RobustFrameError
from robustframe.options import Options


def named_columns(options: Options) -> dict[str, tuple[Hashable, ...]]:
    """The columns that each option names, y being taken for a column."""
    single = {"y": options.y, "weights": options.weights, "train": options.train}
    several = {"x": options.x, "by": options.by, "fallback": options.fallback or ()}
    return {role: (name,) for role, name in single.items() if name is not None} | several


def columns_read(options: Options, names: Sequence[Hashable]) -> list[Hashable]:
    """All that an audit reads of a table with these names, each once. One that is not there is an error."""
    named = named_columns(options)
    if is_formula(options.y, names):
        named["y"] = model_columns(options, names)
    for role, columns in named.items():
        for name in columns:
            require_column(name, names, role)
    return list(dict.fromkeys(name for columns in named.values() for name in columns))


def refuse_formula(names: Sequence[Hashable], options: Options, engine: str) -> None:
    if is_formula(options.y, names):
        raise RobustFrameError(
            f"y: {engine} takes no formula. Compute its terms as columns, and give y and x."
        )


def refuse_categories(schema: pa.Schema, options: Options, engine: str) -> None:
    for name in options.x:
        if is_category(schema.field(name).type):
            raise RobustFrameError(
                f"x: column {name!r} holds text, but {engine} takes numbers and dates as predictors. "
                "Give it as by, or turn its levels into columns of 0 and 1."
            )
