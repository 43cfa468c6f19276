"""From a report's contents to its page."""

import base64
import dataclasses
import html
import importlib.metadata
import io
import os
from contextlib import suppress
from typing import Any

from robustframe import text as wording
from robustframe.columns.source import Source
from robustframe.engine.status import CHECKED_STATUSES, STATUS_MEANINGS, STATUS_NAMES
from robustframe.errors import RobustFrameError, require
from robustframe.files.storage import atomic_output, resolve
from robustframe.options import Options
from robustframe.report.html.contents import Report
from robustframe.report.html.listing import list_flags
from robustframe.report.html.surveying import (
    LARGE_SHARE,
    LISTED_GROUPS,
    MANY_FLAGS,
    PLOTTED_GROUPS,
)

# Nobody reads further on a page; the audit file holds every row.
LISTED_ROWS = 500
# The rest are folded away, so that the sections below the table stay within reach.
_OPEN_ROWS = 12
_CHARTED_RUNS, _LISTED_RUNS = 120, 10
# Sharp on a dense screen and in print.
_PICTURE_DPI = 130
# These change how an audit runs or what it attaches, but no flag.
_INCIDENTAL = ("columns", "prefix", "threads", "progress")
# In the footer of every page.
_SIGNATURE = "Made by robustframe"


def require_extra() -> None:
    """Raise MissingExtraError now, rather than once the audit is done."""
    for module in ("jinja2", "matplotlib"):
        require(module, "report")


def write_report(report: Report, destination: str | os.PathLike[str]) -> None:
    """Write the page whole or not at all."""
    page = render(report).encode()
    with atomic_output(destination) as stream:
        stream.write(page)


def withdraw_report(destination: str, reason: str) -> None:
    """Put the reason in the place of an earlier report, which would look current. Other files stay."""
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>No report</title>'
        f"<h1>The last run ended in an error</h1><p>{html.escape(wording.printable(reason))}</p>"
        f"<footer>{_SIGNATURE}.</footer></html>"
    )
    with suppress(OSError, RobustFrameError):  # The error to tell is the run's own.
        filesystem, path = resolve(destination)
        with filesystem.open_input_stream(path) as earlier:
            is_report = _SIGNATURE.encode() in earlier.read()
        if is_report:
            with atomic_output(destination) as stream:
                stream.write(page.encode())


def render(report: Report) -> str:
    require_extra()
    counts, survey = report.status_counts, report.survey
    page: str = _template().render(
        report=report,
        survey=survey,
        rows=sum(counts.values()),
        checked=sum(counts.get(status, 0) for status in CHECKED_STATUSES),
        flagged=len(report.flagged) - report.marks.count("accepted"),
        statuses={status: counts[status] for status in STATUS_NAMES if counts.get(status)},
        listing=list_flags(report.flagged, report.options, LISTED_ROWS, report.key, report.batch),
        picture=_picture(report),
        unusual=_unusual(report),
        runs=report.runs[-_CHARTED_RUNS:],
        settings=_settings(report),
        version=importlib.metadata.version("robustframe"),
    )
    return page


def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        wording.counted,
        wording.label,
        wording.number,
        wording.percent,
        wording.printable,
        wording.utc,
    )
    environment.filters |= {function.__name__: function for function in filters}
    environment.globals |= {
        "wording": wording,
        "CHECKED_STATUSES": CHECKED_STATUSES,
        "STATUS_MEANINGS": STATUS_MEANINGS,
        "OPEN_ROWS": _OPEN_ROWS,
        "LISTED_RUNS": _LISTED_RUNS,
        "LISTED_GROUPS": LISTED_GROUPS,
        "MANY_FLAGS": MANY_FLAGS,
        "LARGE_SHARE": LARGE_SHARE,
    }
    return environment.get_template("report.html")


def _picture(report: Report) -> str | None:
    """A PNG, in base 64. Unlike a drawing, its size does not follow the number of points."""
    if report.survey.plotted is None:
        return None
    from robustframe.report.plots import draw_audited

    image = io.BytesIO()
    figure = draw_audited(Source.of(report.survey.plotted), report.options, panels=PLOTTED_GROUPS)
    figure.savefig(image, format="png", dpi=_PICTURE_DPI)
    return base64.b64encode(image.getvalue()).decode()


def _unusual(report: Report) -> list[dict[str, Any]]:
    table, keys = report.survey.unusual, len(report.options.by)
    return [
        row | {"group": wording.labels(list(row.values())[:keys])}
        for row in ([] if table is None else table.slice(0, LISTED_GROUPS).to_pylist())
    ]


def _settings(report: Report) -> list[tuple[str, str, bool]]:
    """Each option and fact: its name, its value, and whether the user chose it."""
    options = [
        (field.name, value, value != field.default)
        for field in dataclasses.fields(Options)
        if field.name not in _INCIDENTAL
        for value in [getattr(report.options, field.name)]
    ]
    facts = [(name, value, False) for name, value in report.facts.items()]
    return [(name, _setting(value), chosen) for name, value, chosen in options + facts]


def _setting(value: object) -> str:
    if isinstance(value, tuple | list):
        return wording.printable(", ".join(map(str, value))) or "[]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "none" if value is None else wording.printable(value)
