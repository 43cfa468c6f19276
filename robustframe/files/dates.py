"""Dates and times as people spell them."""

import datetime
import zoneinfo
from collections.abc import Sequence

from duckdb import DuckDBPyRelation

from robustframe.errors import RobustFrameError
from robustframe.files.expressions import any_match, first, literal, matches, measure, substitute

_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
# Two-digit years come first, since %Y would read 24 as the year 24.
_YEARS = ("%y", "%Y")
_NAMED = [form.format(month) for month in ("%b", "%B") for form in ("%d {} ", "%d-{}-", "{} %d, ", "{} %d ")]
_MONTHS = ["%b %Y", "%B %Y"]
_YEAR_FIRST = r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?"
_YEAR_LAST = r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d),?"
_WITH_NAME = r"(?i)(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d[\d, ]+"
MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])[-/.]((?:19|20)\d\d)"
# 2024-01, 2024M01, 2024-Q1 and 20240131.
PERIOD = r"(19|20)\d\d([-/M](0?[1-9]|1[0-2])|[- ]?Q[1-4]|[01]\d[0-3]\d)"
_OFFSET = r".*:\d\d(?:\.\d+)? ?(Z|[-+]\d\d(?::?\d\d)?)"
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )"
_HALF_DAY = r".*\d ?[AaPp][Mm]"


def like_date(text: str) -> str:
    """SQL that is true where a cell has the shape of a date."""
    return matches(text, rf"{_WEEKDAY}?({_YEAR_FIRST}|{_YEAR_LAST}|{_WITH_NAME})([ T]\d.*)?|{MONTH_AND_YEAR}")


def period_start(text: str) -> str:
    """SQL for the first day of a `PERIOD`, as text."""
    year, rest = f"{text}[:4]", f"ltrim({text}[5:], '-/M ')"
    month = (
        f"CASE WHEN {rest}[1] = 'Q' THEN CAST(3 * CAST({rest}[2] AS INT) - 2 AS VARCHAR) ELSE {rest}[:2] END"
    )
    return f"{year} || '-' || {month} || '-' || coalesce(nullif({rest}[3:], ''), '1')"


def read_dates(relation: DuckDBPyRelation, text: str, order: str | None) -> str:
    """SQL for the cell's date, or its time if any cell has one; null where it has neither."""
    name = text
    if any_match(relation, text, f"{_WEEKDAY}.*"):
        text = substitute(text, f"^{_WEEKDAY}", "")
    moment = _year_first(relation, text)
    if first(relation, text, f"{text} IS NOT NULL AND {moment} IS NULL"):
        times = _TIMES if first(relation, text, f"contains({text}, ':')") else _TIMES[:1]
        named = [day + year + time for time in times for day in _NAMED for year in _YEARS]
        numeric = _year_last(text, order or _order(relation, text, name))
        month = _parsed(text, MONTH_AND_YEAR, ["%m/%Y", "%m-%Y", "%m.%Y"])
        moment = f"coalesce({moment}, {numeric}, {month}, {_parsed(text, _WITH_NAME, named + _MONTHS)})"
    timed = first(relation, text, f"{moment} <> date_trunc('day', {moment})")
    return moment if timed else f"CAST({moment} AS DATE)"


def zone_of(relation: DuckDBPyRelation, text: str) -> str | None:
    """A time zone that has the offsets of the column's times: UTC if none has, and None if they have none."""
    if not _has_offsets(relation, text):
        return None
    offset, moment = f"regexp_extract({text}, {literal(_OFFSET + '$')}, 1)", _year_first(relation, text)
    times = relation.project(f"{offset} AS mark, {moment} AS utc").filter("mark <> '' AND utc IS NOT NULL")
    # The first and the last time of each offset in each month show where the clocks change.
    ends = times.aggregate("mark, min(utc), max(utc)", "mark, date_trunc('month', utc)").fetchall()
    shown = [(time.replace(tzinfo=datetime.UTC), _shift(mark)) for mark, *both in ends for time in both]
    return _zone_showing(shown) if any(shift for _, shift in shown) else "UTC"


def named_zone(zone: str) -> str:
    """DuckDB knows no zone such as +05:30, so it gets one that has that offset all year."""
    if zone[0] not in "+-":
        return zone
    months = (
        datetime.datetime(year, month, 1, tzinfo=datetime.UTC) for year in (2010, 2025) for month in (1, 7)
    )
    return _zone_showing([(time, _shift(zone)) for time in months])


def _zone_showing(offsets: Sequence[tuple[datetime.datetime, datetime.timedelta | None]]) -> str:
    """A zone that has each of these offsets at its time, or else UTC."""
    names = (name for name in zoneinfo.available_timezones() if "/" in name)
    for name in sorted(names, key=lambda name: (not name.startswith("Etc/"), "Europe/" not in name, name)):
        if all(time.astimezone(zoneinfo.ZoneInfo(name)).utcoffset() == shift for time, shift in offsets):
            return name
    return "UTC"


def _shift(mark: str) -> datetime.timedelta | None:
    return datetime.datetime.strptime(mark.replace("Z", "+00").ljust(5, "0"), "%z").utcoffset()


def _has_offsets(relation: DuckDBPyRelation, text: str) -> bool:
    return first(relation, text, f"strlen({text}) > 16 AND {matches(text, _OFFSET)}") is not None


def _parsed(text: str, shape: str, formats: list[str]) -> str:
    """The shape spares other cells a trial of each format, and keeps out words such as `infinity`."""
    attempt = f"try_strptime({text}, [{', '.join(map(literal, formats))}])"
    return f"CASE WHEN {matches(text, shape + '.*')} THEN {attempt} END"


def _year_first(relation: DuckDBPyRelation, text: str) -> str:
    iso = text
    if first(relation, text, f"NOT {matches(text, '[0-9]{4}-.*')}"):
        dashed = substitute(text, f"^{_YEAR_FIRST}", r"\1-\2-\3")
        iso = f"CASE WHEN {matches(text, _YEAR_FIRST + '.*')} THEN {dashed} END"
    local = f"try_cast({iso} AS TIMESTAMP)"
    if first(relation, text, f"{text}[-1] IN ('M', 'm')"):  # The cast takes PM for the name of a zone.
        clock = substitute(f"upper({iso})", " ?([AP]M)$", r" \1")
        twelve = _parsed(clock, _HALF_DAY, ["%Y-%m-%d" + time for time in _TIMES if "%p" in time])
        local = f"CASE WHEN {matches(text, _HALF_DAY)} THEN {twelve} ELSE {local} END"
    if not _has_offsets(relation, text):
        return local
    # A cast to TIMESTAMP drops the offset, and one to TIMESTAMPTZ needs the seconds.
    full = substitute(iso, r"([ T]\d\d:\d\d)([-+Z])", r"\1:00\2")
    utc = f"make_timestamp(epoch_us(try_cast({full} AS TIMESTAMPTZ)))"
    return f"CASE WHEN {matches(text, _OFFSET)} THEN {utc} ELSE {local} END"


def _year_last(text: str, order: str) -> str:
    day = {"dmy": "%d/%m/", "mdy": "%m/%d/"}[order]
    slashed = substitute(text, f"^{_YEAR_LAST}", r"\1/\2/\3")
    return _parsed(slashed, r"\d+/", [day + year + time for time in _TIMES for year in _YEARS])


def _order(relation: DuckDBPyRelation, text: str, name: str) -> str:
    """Whether the day or the month comes first. One day above 12 settles it for the column."""
    cells = relation.filter(matches(text, _YEAR_LAST + ".*")).project(f"{text} AS cell").distinct()
    dmy, mdy = _year_last("cell", "dmy"), _year_last("cell", "mdy")
    if short := first(cells, "cell", matches("cell", r"\d\d-\d\d-\d\d( .*)?")):
        raise RobustFrameError(
            f"Column {name} holds {short!r}, which may start or end with the year. "
            "Write years in full; or, if the year is last, give --date-order."
        )
    day_first, month_first, unsure = measure(
        cells,
        f"min(CASE WHEN {mdy} IS NULL AND {dmy} IS NOT NULL THEN cell END)",
        f"min(CASE WHEN {dmy} IS NULL AND {mdy} IS NOT NULL THEN cell END)",
        # Where dates are written with points, the day comes first.
        f"min(CASE WHEN {dmy} <> {mdy} AND NOT contains(cell[:3], '.') THEN cell END)",
    )
    if day_first and month_first:
        problem = f"has the day first in {day_first!r} and the month first in {month_first!r}"
    elif day_first or month_first or not unsure:
        return "mdy" if month_first else "dmy"
    else:
        problem = f"holds {unsure!r}, which may have the day or the month first"
    raise RobustFrameError(f"Column {name} {problem}. Give --date-order dmy or --date-order mdy.")
