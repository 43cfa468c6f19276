"""Values and counts as a person reads them: on the page, in a picture, in a terminal and in a message."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from robustframe.options import Options

# Control characters steer a terminal, and the marks of writing direction reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile("[0-9]+")
_LONGEST_LABEL = 60
# Outside these sizes a number is shorter with an exponent.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-5, 1e15

# Begins the slip of a cell that holds the value of another column.
SWAP = "swap with "
_SLIP_WORDS = {"zero": "a zero in place of the value", "sign": "the wrong sign"}


def printable(text: object) -> str:
    """The text with an escape such as \\x1b in place of each character that would not show as itself."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def label(value: object) -> str:
    """A key or any other cell that is not a measurement."""
    if value is None or value != value:
        return "(null)"
    if isinstance(value, datetime.datetime):
        value = str(value).removesuffix(" 00:00:00")
    elif isinstance(value, float):  # pandas turns whole numbers into floats once one is missing.
        value = str(value).removesuffix(".0")
    text = printable(str(value)[: _LONGEST_LABEL + 1])
    return text[:_LONGEST_LABEL] + "…" if len(text) > _LONGEST_LABEL else text or "(empty)"


def labels(values: Iterable[object]) -> str:
    return " / ".join(map(label, values))


def listed(names: Sequence[object], show: Callable[[Any], str] = label) -> str:
    """Such as "a, b and c"."""
    *others, last = map(show, names)
    return f"{', '.join(others)} and {last}" if others else last


def named(names: Iterable[object], values: Iterable[object]) -> str:
    """Such as "store=North, day=2025-07-25"."""
    return ", ".join(f"{label(name)}={label(value)}" for name, value in zip(names, values, strict=True))


def number(value: float | None, resolution: float = 0.0) -> str:
    """A value as it stands. With a `resolution`, rounded to show three digits of a difference that large."""
    if value is None or value != value:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if value and not _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return f"{value:.4g}"
    if not 0 < resolution < math.inf:
        return f"{value:,.15g}" if float(f"{value:.15g}") == value else f"{value:,.7g}"
    # However wide the difference, the value keeps three digits of its own.
    decimals = 2 - math.floor(math.log10(min(resolution, abs(value) or resolution)))
    return f"{value:,.{min(max(decimals, 0), 12)}f}"


def rounded(value: float, digits: int = 4) -> str:
    """An estimate, to so many significant digits. The digits before the decimal point all stay."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < _LARGEST_PLAIN else f"{value:,.{digits}g}"


def estimate(value: float, step: float) -> str:
    """An expected value, to the first digit of `step`. The digits before the decimal point all stay."""
    decimals = -math.floor(math.log10(step)) if 0 < step < 1 else 0
    return number(round(value, decimals) + 0.0)  # Adding 0 turns −0 into 0.


def describe_slip(slip: str | None) -> str:
    """Such as "probably 10 times too large" for "x10", or nothing."""
    if slip is None:
        return ""
    if slip.startswith(SWAP):
        return f"probably swapped with {label(slip.removeprefix(SWAP))}"
    if slip in _SLIP_WORDS:
        return f"probably {_SLIP_WORDS[slip]}"
    return f"probably {int(slip[1:]):,} times too {'large' if slip[0] == 'x' else 'small'}"


def chance(p_value: float) -> str:
    return "< 1e-300" if p_value < 1e-300 else f"{p_value:.2g}"


def percent(part: float, whole: float) -> str:
    """Never rounded to none or all, unless it is so."""
    if not part:
        return "0%"
    share = 100 * part / whole
    if share < 0.01:
        return "< 0.01%"
    return "> 99.9%" if 99.9 < share < 100 else f"{share:.{2 if share < 10 else 3}g}%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def utc(time: datetime.datetime) -> str:
    return f"{time.astimezone(datetime.UTC):%Y-%m-%d %H:%M} UTC"


def model(options: Options) -> str:
    """Such as "votes on valid_votes, by municipality"."""
    on = " on " + ", ".join(map(str, options.x)) if options.x else ""
    by = ", by " + ", ".join(map(str, options.by)) if options.by else ""
    over = "" if options.time is None else f", over {options.time}"
    return printable(f"{options.y}{on}{by}{over}")


def padded(labels: Sequence[str]) -> list[str]:
    """With their numbers at one width, load-10 sorts after load-9, and 2025-10-1 after 2025-9-30."""
    width = max((len(run) for label in labels for run in _NUMBER.findall(label)), default=0)
    return [_NUMBER.sub(lambda run: run[0].zfill(width), label) for label in labels]
