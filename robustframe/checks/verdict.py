"""From the evidence to pass, warn or fail, with the reasons and the options that would help."""

import math
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from robustframe.checks.evidence import Evidence
from robustframe.checks.rules import Rules
from robustframe.checks.wording import describe_values
from robustframe.columns.terms import response_label
from robustframe.columns.values import to_floats
from robustframe.engine.status import LAST_CHECKED, STATUS_NAMES
from robustframe.options import Options
from robustframe.text import counted

Outcome: TypeAlias = Literal["pass", "warn", "fail"]
Failure: TypeAlias = Literal["too_little_checked", "duplicate_keys", "size", "flagged"]

# A lost digit, a zero or a doubling lies beyond this factor, and most honest surprises within it.
_USUAL_RATIO = 1.5
_USUAL_LOG_GAP = round(math.log(_USUAL_RATIO), 3)
# From this share of a usual load on, the rows without a batch may be tonight's load itself.
_LOST_LOAD = 0.5


class Reason(NamedTuple):
    text: str
    failure: Failure | None = None  # None only warns
    advice: tuple[str, ...] = ()


def judge(evidence: Evidence, options: Options, rules: Rules) -> tuple[Reason, ...]:
    tests = (_coverage, _duplicates, _size, _flags, _unmarked)
    return tuple(filter(None, (test(evidence, options, rules) for test in tests)))


def outcome(reasons: tuple[Reason, ...]) -> Outcome:
    if any(reason.failure for reason in reasons):
        return "fail"
    return "warn" if reasons else "pass"


def notes(evidence: Evidence, rules: Rules) -> Iterator[str]:
    """What a reader should know, though it does not change the verdict."""
    loads, size = evidence.loads, evidence.size
    if loads is not None and loads.label is not None:
        yield f"Only the newest load counts: {describe_values([loads.column], [loads.values[-1].as_py()])}."
        if size is None:
            yield "The size of the load was not audited: that takes two earlier loads."
        elif size.blind and not size.odd:
            yield (
                f"The size of the load says little: any from {size.lower:,} to {size.upper:,} rows passes, "
                "as the earlier loads are few, small or uneven."
            )
    if evidence.accepted.any():
        yield f"On record but not counted: {counted(int(evidence.accepted.sum()), 'accepted flag')}."
    if evidence.strays.number:
        example = describe_values(rules.key, evidence.strays.example)
        yield f"Keys in accept that match no row: {evidence.strays.number:,}, such as {example}."


def _coverage(evidence: Evidence, options: Options, rules: Rules) -> Reason | None:
    rows, checked, loads = evidence.rows, evidence.checked, evidence.loads
    if not rows:
        cause = "" if loads is None else f": no value of {loads.column!r} marks a newest load"
        return Reason(f"There are no rows to check{cause}.", "too_little_checked")
    if loads is not None and loads.are_events:
        text = f"Only {rows:,} of {loads.rows:,} rows would count: {loads.column!r} times rows, not loads."
        return Reason(text, "too_little_checked", ("Give batch a column that holds its date or its hour.",))
    if checked and checked / rows >= rules.min_checked:
        return None
    counts = evidence.findings.status_counts
    unchecked = {name: counts[name] for name in STATUS_NAMES[LAST_CHECKED + 1 :] if name in counts}
    causes = ", ".join(f"{name}: {count:,}" for name, count in unchecked.items())
    limit = f", and min_checked is {rules.min_checked:g}" if checked else ""
    text = f"Only {checked:,} of {counted(rows, 'row')} could be checked ({causes}){limit}."
    return Reason(text, "too_little_checked", tuple(_coverage_advice(evidence, options, unchecked)))


def _coverage_advice(evidence: Evidence, options: Options, unchecked: dict[str, int]) -> Iterator[str]:
    if evidence.loads is not None and evidence.loads.rows == evidence.rows:
        yield "batch holds the newest load against earlier ones, and there are none: pass their rows too."
    elif "too_few_rows" in unchecked and options.by and options.fallback is None:
        yield "fallback=[], or coarser keys in that list, checks the rows of small and new groups too."
    if "missing" in unchecked:
        yield "A row is missing where y, x or its weight is null, NaN or infinite."


def _duplicates(evidence: Evidence, options: Options, rules: Rules) -> Reason | None:
    rows, example, across_loads = evidence.duplicates
    if not rows:
        return None
    text = f"The key is a duplicate in {counted(rows, 'row')}, such as {describe_values(rules.key, example)}."
    advice = (
        f"The other rows are in earlier loads. If each load repeats its keys, add {rules.batch!r} to key."
    )
    return Reason(text, "duplicate_keys", (advice,) if across_loads else ())


def _size(evidence: Evidence, options: Options, rules: Rules) -> Reason | None:
    size = evidence.size
    if size is None or not size.odd:
        return None
    text = (
        f"The size of the newest load is unusual: {counted(size.rows, 'row')}, where the earlier loads "
        f"suggest {size.expected:,} ({size.lower:,} to {size.upper:,})."
    )
    cause = "delivered twice" if size.rows > size.upper else "cut short"
    return Reason(text, "size", (f"See whether the load was {cause}.",))


def _flags(evidence: Evidence, options: Options, rules: Rules) -> Reason | None:
    count, most = int((~evidence.accepted).sum()), rules.most_flagged(evidence.checked)
    if not count:
        return None
    new = "" if evidence.new is None else f" ({(evidence.new & ~evidence.accepted).sum():,} new)"
    text = (
        f"{count:,} of {counted(evidence.checked, 'checked row')} {'is' if count == 1 else 'are'} "
        f"flagged{new}, and max_flagged allows {most:,}."
    )
    return (
        Reason(text, "flagged", tuple(_flag_advice(evidence, options, rules)))
        if count > most
        else Reason(text)
    )


def _flag_advice(evidence: Evidence, options: Options, rules: Rules) -> Iterator[str]:
    if rules.batch is None:
        yield "If these rows are old, give batch, the column that marks loads: then only the newest counts."
    if not rules.key:
        yield "To stop counting rows that you have looked into, give key, and list their keys in accept."
    else:
        stored = "" if rules.store is None else " This run's file will serve."
        yield f"To stop counting rows that you have looked into, list their keys in accept.{stored}"
    yield from _ratio_advice(evidence, options)


def _ratio_advice(evidence: Evidence, options: Options) -> Iterator[str]:
    """min_ratio compares the response of a formula, so it only suits one that is a plain column."""
    flags = evidence.counted
    fitted, residual = (
        to_floats(flags[options.prefix + name].combine_chunks()) for name in ("fitted", "residual")
    )
    response = _transformed_response(evidence, options)
    if response is None:
        with np.errstate(all="ignore"):
            near = np.abs(np.log1p(residual / fitted)) <= np.log(_USUAL_RATIO)
        option, factor = f"min_ratio={_USUAL_RATIO}", "that factor"
    elif re.fullmatch(r"log\([^()]*\)", response):
        near = np.abs(residual) < _USUAL_LOG_GAP
        option, factor = f"min_gap={_USUAL_LOG_GAP}", f"a factor of {_USUAL_RATIO}"
    else:
        return
    if count := int(near.sum()):
        yield f"{option} would drop {counted(count, 'flag')} on values within {factor} of the expected one."


def _transformed_response(evidence: Evidence, options: Options) -> str | None:
    """Such as log(total); None where the response is a column."""
    names = evidence.findings.flagged.column_names
    response = response_label(options, names)
    return None if response in names else response


def _unmarked(evidence: Evidence, options: Options, rules: Rules) -> Reason | None:
    loads = evidence.loads
    if loads is None or not loads.unmarked:
        return None
    text = f"{rules.batch!r} is null in {counted(loads.unmarked, 'row')}, which no load holds"
    if len(loads.sizes) and loads.unmarked >= _LOST_LOAD * np.median(loads.sizes):
        advice = f"Give those rows their {rules.batch!r}, or leave them out."
        return Reason(f"{text}: a whole load may have gone unjudged.", "too_little_checked", (advice,))
    return Reason(f"{text}. Such rows are taken for earlier ones, and do not count.")
