"""A scan's models as the config file of a nightly job."""

import json
import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from robustframe.checks.rules import Rules
from robustframe.quoting import identifier
from robustframe.scanning.findings import Findings
from robustframe.scanning.layout import HOLDS_DATES
from robustframe.scanning.wording import Description
from robustframe.text import printable

STORE = "audits"

_PREFACE = """\
# `robustframe run` fails on the rows that stand out, and on its first night on the old ones too.
# Once you have looked into a check's rows, `robustframe accept CONFIG NAME` stops counting them.
"""
_BATCH_ADVICE = "# If this column marks the loads, take out the # to judge each new load against the earlier ones."
# A scan flags slips, and an audit also small differences where a model is very sharp.
_MIN_RATIO = 1.5


class Variable(str):
    """The name of an environment variable, from which `run` reads a value."""


def draft_config(findings: Findings, shared: Mapping[str, Any]) -> str:
    """TOML with a check for each judged column. Every check gets the keys in `shared`, such as its source."""
    dates = [column.name for column in findings.layout.columns if column.reason == HOLDS_DATES]
    lines = [_PREFACE, _entry("store", STORE)]
    for name, description in zip(_check_names(findings.judged), findings.judged, strict=True):
        entries = {"name": name, **shared, **_model(description), **_limits(description, findings.rows)}
        if conditions := _conditions(description, findings):
            entries["where"] = _joined(shared.get("where"), conditions)
        lines += ["", f"# {printable(description.words)}", "[[check]]"]
        lines += [_entry(key, value) for key, value in entries.items()]
        if dates:
            # It is only offered. With a date of birth as its batch, a check would pass nearly all rows unseen.
            lines += [_BATCH_ADVICE, f"# {_entry('batch', dates[0])}"]
    return "\n".join([*lines, ""])


def _check_names(descriptions: list[Description]) -> Iterator[str]:
    """The names of the columns. `run` refuses two that differ in case alone."""
    taken = set()
    for description in descriptions:
        name = str(description.column) or "column"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        yield name


def _model(description: Description) -> dict[str, Any]:
    model: dict[str, Any] = {"y": description.formula}
    if description.formula is None:
        model = {"y": description.column, "x": list(description.predictors)}
    # As in the scan, the rows of a small or new group are still judged.
    return model | ({"by": list(description.by), "fallback": []} if description.by else {})


def _limits(description: Description, rows: int) -> dict[str, Any]:
    return {"min_ratio": _MIN_RATIO}


def _conditions(description: Description, findings: Findings) -> list[str]:
    """SQL that leaves out the rows in which the column holds one of its habits."""
    return [f"{identifier(description.column)} IS DISTINCT FROM {value!r}" for value in description.habits]


def _joined(given: str | None, conditions: list[str]) -> str:
    return " AND ".join([*([] if given is None else [f"({given})"]), *conditions])


def _entry(key: str, value: Any) -> str:
    return f"{key} = {_toml(value)}"


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Variable):
        return f'"${{{value}}}"'
    if not isinstance(value, str):
        return str(value)
    literal = re.sub(r"\$\{[A-Za-z_]\w*\}", r"$\g<0>", value)  # `run` would read it from the environment.
    # A string of JSON is one of TOML, which also wants DEL escaped.
    return json.dumps(literal, ensure_ascii=False).replace("\x7f", r"\u007f")
