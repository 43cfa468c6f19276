"""The options of the library and of the reader, as options of a command.

Only those that the user gives are passed on, so defaults and allowed values stay with their owners.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import typer

from robustframe.checks.rules import Rules
from robustframe.files.request import ReadOptions
from robustframe.options import LIST_ROLES, SINGLE_ROLES, Options, ScoringKeywords

Function = TypeVar("Function", bound=Callable[..., Any])

Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON in place of the summary.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings, failures and errors.")]
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A TOML file of checks.")]
Table = Annotated[str | None, typer.Option(metavar="NAME", help="A table or view of the database.")]
Sql = Annotated[
    str | None,
    typer.Option(metavar="QUERY", help="A query, run by the database or else by DuckDB."),
]
MemoryLimit = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="Such as 4GB. A table that is large for it streams from disk.",
        show_default="80% of the machine's",
    ),
]

_WHOLE_TABLE = "[]"
_FLAGS = "Flags and results"

# The options that the library does not declare with a meaning.
_RULES = {
    "key": "A column that names a row.",
    "min_checked": "Exit with 1 if a smaller share of the rows could be checked.",
}
_READING = {
    "where": "A condition in SQL on the rows to keep.",
    "encoding": "Such as cp1252. Otherwise it is detected.",
    "decimal": "The decimal mark, . or ,",
    "date_order": "How to read 01/02/2024: dmy or mdy.",
    "sheet": "The sheet of a workbook.",
}


def with_audit_options(function: Function) -> Function:
    """Show typer these options in place of the function's **keywords. One that is not given is None."""
    taken = inspect.signature(function).parameters
    scoring = ScoringKeywords.__annotations__
    declared = [
        _parameter(field, field.metadata["meaning"], _FLAGS if field.name in scoring else "Model")
        for field in dataclasses.fields(Options)
        if field.name not in taken
    ]
    declared += [
        _parameter(field, _RULES[field.name], _FLAGS)
        for field in dataclasses.fields(Rules)
        if field.name in _RULES
    ]
    return with_reading_options(function, declared)


def with_reading_options(function: Function, others: Sequence[inspect.Parameter] = ()) -> Function:
    """The same for the options of the reader."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    reading = [
        _parameter(field, _READING[field.name], "Reading") for field in dataclasses.fields(ReadOptions)
    ]
    function.__signature__ = signature.replace(parameters=[*own, *others, *reading])  # type: ignore[attr-defined]
    return function


def _parameter(field: dataclasses.Field[Any], meaning: str, panel: str) -> inspect.Parameter:
    """The option takes the first type of the field's annotation. Names of columns are text here."""
    first = get_args(field.type)[0] if get_origin(field.type) in (Union, UnionType) else field.type
    kind = list[str] if get_origin(first) is tuple else first if first in (bool, int, float) else str
    if get_origin(first) is tuple:
        meaning += " Repeat it for more."
    elif field.default is not None:
        meaning += f" Default: {str(field.default).lower()}."
    flag = field.name.replace("_", "-")
    option = typer.Option(
        None,
        f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
        metavar="COLUMN" if field.name in (*SINGLE_ROLES, *LIST_ROLES, "key") else None,
        help=meaning,
        show_default=False,
        rich_help_panel=panel,
    )
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None
    )


def given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave, as the library takes them."""
    chosen = {name: value for name, value in keywords.items() if value not in (None, [])}
    if chosen.get("fallback") == [_WHOLE_TABLE]:
        chosen["fallback"] = []
    if chosen.get("spread", "").replace(".", "", 1).isdecimal():
        chosen["spread"] = float(chosen["spread"])
    return chosen
