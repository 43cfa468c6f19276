"""The sections of an audit's report. None of them grows with the table."""

import base64
import dataclasses
import io
import os
from typing import Any

import numpy as np

from robustframe import text
from robustframe.columns.keys import match
from robustframe.columns.values import python_values
from robustframe.engine.series.events import describe_change, describe_event, describe_time
from robustframe.engine.status import CHECKED_STATUSES, STATUS_MEANINGS, STATUS_NAMES, Status
from robustframe.findings.temporal import by_size, shown_changes
from robustframe.kernels.views import Floats, Ints
from robustframe.options import INCIDENTAL, Options
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.summaries import unusual_groups
from robustframe.report.html.contents import Report
from robustframe.report.html.page import require_extra, write_page
from robustframe.report.listing import Listing, list_flags, marked
from robustframe.report.signoff import sign_off
from robustframe.report.tallies import FlagTallies, FlagTally, tally

# Nobody reads further on a page; the audit file holds every row.
_LISTED_ROWS = 500
_LISTED_GROUPS, _CHARTED_LOADS = 15, 120
_PLOTTED_GROUPS, _PLOTTED_SERIES = 6, 4
# Stray values are rare. From this many flags and this share, the group's model is in doubt as well.
_MANY_FLAGS, _LARGE_SHARE = 3, 0.1
# Sharp on a dense screen and in print.
_PICTURE_DPI = 130
_MEANINGS_OVER_TIME = {
    "ok": "Compared with what its group held at other times.",
    "missing": "The value, its time or a predictor is empty or unusable, or the time is far from all others.",
}


def write_report(report: Report, destination: str | os.PathLike[str]) -> None:
    require_extra()
    audit, options = report.audit, report.audit.options
    listing = list_flags(
        audit, report.flagged, _LISTED_ROWS, order=report.order, key=report.key, batch=report.batch
    )
    groups = tally(audit, options.by)
    accepted = int(marked(report.flagged.whole, options.prefix + "accepted").sum())
    write_page(
        "report.html",
        destination,
        report=report,
        options=options,
        flagged=report.flagged.whole.length - accepted,
        accepted=accepted,
        sign_off=sign_off(audit, report.flagged),
        findings=report.findings,
        listing=listing,
        picture=_picture(report, listing, groups),
        loads=_loads(report),
        settings=_settings(report),
        **_coverage(groups, options),
        **_whole_groups(audit, groups),
        **_over_time(report),
    )


def _coverage(groups: FlagTallies, options: Options) -> dict[str, Any]:
    meanings = STATUS_MEANINGS | ({} if options.time is None else _MEANINGS_OVER_TIME)
    counts = dict(zip(STATUS_NAMES, groups.statuses.sum(axis=0).tolist(), strict=True))
    sparse = groups.statuses[:, Status.TOO_SPARSE]
    return {
        "rows": int(groups.rows.sum()),
        "checked": int(groups.checked.sum()),
        "statuses": [
            (name, count, name in CHECKED_STATUSES, meanings[name]) for name, count in counts.items() if count
        ],
        "least_checked": _top(groups, groups.rows - groups.checked - sparse),
        "sparse": _top(groups, sparse),
        "sparse_count": int(np.count_nonzero(sparse)),
    }


def _whole_groups(audit: Audit, groups: FlagTallies) -> dict[str, Any]:
    share = groups.flagged / np.maximum(groups.checked, 1)
    options, unusual = audit.options, None
    if audit.groups is not None and options.by:
        unusual = unusual_groups(audit.groups, options, audit.plan.terms)
    first = (
        []
        if unusual is None
        else zip(*(python_values(each[:_LISTED_GROUPS]) for each in unusual.columns), strict=True)
    )
    return {
        "group_count": int(np.count_nonzero(groups.rows)),
        "unusual": [(text.labels(row[: len(options.by)]), *row[len(options.by) :]) for row in first],
        "unusual_count": None if unusual is None else len(unusual),
        "most_flagged": _top(groups, share * (groups.flagged >= _MANY_FLAGS) * (share >= _LARGE_SHARE)),
        "many_flags": _MANY_FLAGS,
        "large_share": _LARGE_SHARE,
    }


def _top(groups: FlagTallies, measure: Ints | Floats) -> list[FlagTally]:
    order = np.argsort(-measure, kind="stable")[:_LISTED_GROUPS]
    return groups.take(order[measure[order] > 0]).listed()


def _over_time(report: Report) -> dict[str, Any]:
    """What a verdict may not have named. Of the events, a check of new loads shows the latest."""
    audit = report.audit
    if report.verdict is None:  # They are among its findings.
        return {"events": [], "changes": []}
    events, changes = by_size(audit.events), by_size(shown_changes(audit))
    if audit.plan.judged is not None:
        events = list(reversed(audit.events))
    return {
        "change_count": len(changes),
        "events": [
            (describe_time(each.time), describe_event(each), each.judged) for each in events[:_LISTED_GROUPS]
        ],
        "changes": [
            (describe_change(each, audit.options.by), each.loads) for each in changes[:_LISTED_GROUPS]
        ],
    }


def _loads(report: Report) -> list[FlagTally]:
    if report.loads is None:
        return []
    loads = tally(report.audit, [report.batch], with_history=True)
    places = match([report.loads.drop_null()], loads.keys, [report.batch], len(loads.flagged))
    # A row without a load has no place, and so comes first.
    return loads.take(np.argsort(places)[-_CHARTED_LOADS:]).listed()


def _picture(report: Report, listing: Listing, groups: FlagTallies) -> str | None:
    """A PNG, in base 64. Unlike a drawing, its size does not follow the number of points."""
    audit = report.audit
    if not len(chosen := _plotted(audit, listing, groups)):
        return None
    from robustframe.report.plots import plot_groups

    # A panel's title names the group, and its axis may tell the time.
    naming = [
        name for name in listing.naming if name not in (*audit.options.by, report.batch, audit.options.time)
    ]
    naming = naming or [name for name in listing.naming if name == audit.options.time]
    image = io.BytesIO()
    plot_groups(audit, groups.take(chosen), naming).savefig(image, format="png", dpi=_PICTURE_DPI)
    return base64.b64encode(image.getvalue()).decode()


def _plotted(audit: Audit, listing: Listing, groups: FlagTallies) -> Ints:
    """The groups of the first listed rows. Over time, those that changed and the largest fill the rest."""
    by, listed = audit.options.by, listing.rows.grouping(audit.options.by)
    chosen = match(groups.keys, listed.keys, by, listed.count)
    if audit.options.time is None:
        return chosen[:_PLOTTED_GROUPS]
    changed = {change.group for change in by_size(shown_changes(audit))[:_PLOTTED_SERIES]}
    keys = zip(*map(python_values, groups.keys), strict=True) if changed else ()
    others = [at for at, key in enumerate(keys) if key in changed]
    largest = np.argsort(-groups.checked, kind="stable")[:_PLOTTED_SERIES]
    return np.array([*dict.fromkeys([*chosen, *others, *largest])][:_PLOTTED_SERIES], np.int64)


def _settings(report: Report) -> list[tuple[str, str, bool]]:
    """Each fact, and each option that bears on a flag: its name, its value, and whether the user chose it."""
    options = [
        (field.name, value, value != field.default)
        for field in dataclasses.fields(Options)
        if field.name not in (*INCIDENTAL, "columns", "prefix")
        for value in [getattr(report.audit.options, field.name)]
    ]
    facts = [(name, value, False) for name, value in report.facts.items()]
    return [(name, _setting(value), chosen) for name, value, chosen in options + facts]


def _setting(value: object) -> str:
    if isinstance(value, tuple | list):
        return text.printable(", ".join(map(str, value))) or "[]"
    if isinstance(value, float):
        return text.rounded(value, 6)
    return "none" if value is None else text.printable(value)
