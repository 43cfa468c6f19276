"""The columns that options name, checked against a table's names before any row is read."""

from collections.abc import Hashable, Sequence

from robustframe.columns.source import require_column
from robustframe.columns.terms import is_formula, model_columns
from robustframe.options import LIST_ROLES, SINGLE_ROLES, Options


def named_columns(options: Options) -> dict[str, tuple[Hashable, ...]]:
    """The columns that each option names, y being taken for a column."""
    single = {role: (name,) for role in SINGLE_ROLES if (name := getattr(options, role)) is not None}
    return single | {role: getattr(options, role) or () for role in LIST_ROLES}


def columns_read(options: Options, names: Sequence[Hashable]) -> list[Hashable]:
    """All that an audit reads of a table with these names, each once. One that is not there is an error."""
    named = named_columns(options)
    if is_formula(options.y, names):
        named["y"] = model_columns(options, names)
    for role, columns in named.items():
        for name in columns:
            require_column(name, names, role)
    return list(dict.fromkeys(name for columns in named.values() for name in columns))
