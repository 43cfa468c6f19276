"""The options of the library and of the reader, as options of a command.

Only those that the user gives are passed on, so defaults and allowed values stay with their owners.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from robustframe.checks.rules import Rules
from robustframe.options import METHODS, SKEWS, SPREADS, Options

Function = TypeVar("Function", bound=Callable[..., Any])

Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON in place of the summary.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings, failures and errors.")]
MemoryLimit = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="Such as 4GB. A table that is large for it streams from disk.",
        show_default="80% of the machine's",
    ),
]

_WHOLE_TABLE = "[]"

# For each panel of the help: each option's type, the word for its value, and its meaning.
_PANELS: dict[str, dict[str, tuple[Any, str | None, str]]] = {
    "Model": {
        "x": (
            list[str],
            "COLUMN",
            "A predictor; repeat for more. Without one, the group's level is expected.",
        ),
        "by": (list[str], "COLUMN", "Fit one model for each value; repeat for more keys."),
        "method": (str, "NAME", f"One of {', '.join(METHODS)}."),
        "intercept": (bool, None, "Fit an intercept."),
        "weights": (str, "COLUMN", "Positive inverse variances, in place of --spread."),
        "train": (str, "COLUMN", "Rows where it is false are scored but not fitted."),
        "spread": (str, "NAME", f"How noise grows: auto, {', '.join(SPREADS)}, or a power from 0 to 1."),
        "skew": (str, "NAME", f"The scale on which noise is symmetric: auto, {', '.join(SKEWS)}."),
        "pool": (bool, None, "Small groups borrow evidence about the noise."),
        "fallback": (
            list[str],
            "COLUMN",
            f"A coarser key for small groups; '{_WHOLE_TABLE}' is the whole table.",
        ),
        "efficiency": (float, "NUMBER", "MM's efficiency at the normal."),
        "refit": (bool, None, "Fit the fuzzy line without the outlying rows."),
        "seed": (int, "INTEGER", "The seed of the search."),
    },
    "Flags": {
        "alpha": (float, "NUMBER", "The false-discovery rate."),
        "scope": (str, "NAME", "Where alpha holds: group or table."),
        "cutoff": (
            float,
            "NUMBER",
            "In place of --alpha: flag residuals beyond so many standard deviations.",
        ),
        "side": (str, "NAME", "Flag values that are high, low, or both."),
        "min_gap": (float, "NUMBER", "Never flag a residual smaller than this."),
        "min_ratio": (float, "NUMBER", "Never flag a value within this factor of the expected one."),
        "min_checked": (float, "SHARE", "Exit with 1 if a smaller share of the rows could be checked."),
    },
    "Reading": {
        "where": (str, "SQL", "A condition on the rows to keep."),
        "encoding": (str, "NAME", "Such as cp1252. Otherwise it is detected."),
        "decimal": (str, "MARK", "The decimal mark, . or ,"),
        "date_order": (str, "ORDER", "How to read 01/02/2024: dmy or mdy."),
        "sheet": (str, "NAME", "The sheet of a workbook."),
    },
    "Results": {
        "columns": (list[str], "NAME", "A result column for --out; repeat for more, or give all."),
        "prefix": (str, "TEXT", "What the names of result columns start with."),
        "threads": (int, "INTEGER", "Otherwise all usable cores."),
        "progress": (bool, None, "Otherwise shown on a terminal, once the work is long."),
    },
}


def with_audit_options(function: Function) -> Function:
    """Show typer these options in place of the function's **keywords. One that is not given is None."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    added = [_parameter(panel, name, *rest) for panel in _PANELS for name, rest in _PANELS[panel].items()]
    function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    return function


def _parameter(panel: str, name: str, kind: Any, metavar: str | None, meaning: str) -> inspect.Parameter:
    default = getattr(Options, name, getattr(Rules, name, None))
    shown = default is not None and not isinstance(default, tuple)
    text = f"{meaning} Default: {str(default).lower()}." if shown else meaning
    flag = name.replace("_", "-")
    option = typer.Option(
        None,
        f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
        metavar=metavar,
        help=text,
        show_default=False,
        rich_help_panel=panel,
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None)


def given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave, as the library takes them."""
    chosen = {name: value for name, value in keywords.items() if value not in (None, [])}
    if chosen.get("fallback") == [_WHOLE_TABLE]:
        chosen["fallback"] = []
    if chosen.get("spread", "").replace(".", "", 1).isdecimal():
        chosen["spread"] = float(chosen["spread"])
    return chosen
