"""Whether the rows that count were all there, and could all be checked."""

from collections.abc import Iterator, Sequence

from robustframe.checks.attendance import Absence, Newcomer
from robustframe.checks.census import NULL_GROUP, Gap
from robustframe.checks.evidence import Evidence
from robustframe.checks.reasons import stuck
from robustframe.checks.reasons.reason import FAILING_LOADS, Reason, factor_finding, listing, load_name
from robustframe.checks.volume import Size, lasting_step
from robustframe.checks.window import Window
from robustframe.engine.series.events import describe_factor
from robustframe.engine.status import LAST_CHECKED, STATUS_NAMES
from robustframe.formats.anomalies import Anomaly
from robustframe.text import counted, labels, percent

# A group that stays away warns until this many loads have passed.
_WARNING_LOADS = 31
_SPARSE = "too_sparse"
_FALLBACK = "fallback=[], or coarser keys in that list, checks the rows of small and new groups too."
_MISSING = "A row is missing where y, x or its weight is empty or not a number."


def unchecked(evidence: Evidence) -> dict[str, int]:
    counts = evidence.status_counts
    return {name: counts[name] for name in STATUS_NAMES[LAST_CHECKED + 1 :] if name in counts}


def describe_unchecked(evidence: Evidence) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in unchecked(evidence).items())


def too_little(evidence: Evidence) -> Iterator[Reason]:
    rows, checked, least = evidence.rows, evidence.checked, evidence.rules.min_checked
    loading = evidence.scope.loading
    if not rows:
        cause = "" if loading is None else f": no value of {loading.loads.column!r} marks a newest load"
        until = " up to the time of the run" if loading is not None and loading.later.number else ""
        yield Reason(f"There are no rows to check{cause}{until}.", "too_little_checked")
    elif loading is not None and loading.loads.are_row_times:
        text = f"{loading.loads.column!r} holds the times of single rows, so its newest value marks no load."
        yield Reason(text, "too_little_checked", ("Give batch a column that holds the date or the hour.",))
    elif (judged := checked + _sparse(evidence)) < least * rows or not judged:
        limit = f", and min_checked is {least:g}" if checked else ""
        share = f"{checked:,} of {counted(rows, 'row')}"
        text = f"Only {share} could be checked ({describe_unchecked(evidence)}){limit}."
        yield Reason(text, "too_little_checked", tuple(_advice(evidence)), rows=rows - checked)


def _sparse(evidence: Evidence) -> int:
    """A sparse series is still watched for extreme values, and no option could make it denser."""
    return evidence.status_counts.get(_SPARSE, 0)


def _advice(evidence: Evidence) -> Iterator[str]:
    loading = evidence.scope.loading
    if loading is not None and loading.loads.sizes.sum() + loading.loads.unmarked == evidence.rows:
        yield "batch holds the newest load against earlier ones, and there are none: pass their rows too."
    elif "too_few_rows" in evidence.status_counts:
        yield from _suggest_fallback(evidence)
    if "missing" in evidence.status_counts:
        yield _MISSING


def _suggest_fallback(evidence: Evidence) -> tuple[str, ...]:
    return (_FALLBACK,) if evidence.options.by and evidence.options.fallback is None else ()


def blanks(evidence: Evidence) -> Iterator[Reason]:
    """Groups that still send rows, but no y."""
    return stuck.reasons(evidence, [each for each in evidence.streaks if each.value is None])


def gaps(evidence: Evidence) -> Iterator[Reason]:
    """Unchecked rows beyond the usual share. Those of new or blank groups are named with their groups."""
    found = {gap.kind: gap for gap in evidence.gaps}
    if "missing" in found and any(blanks(evidence)):
        missing = found["missing"]
        blank_rows = sum(each.new_rows for each in evidence.streaks if each.value is None)
        if missing.rows - blank_rows <= missing.usual * missing.out_of:
            del found["missing"]
    newcomers = [each for each in evidence.attendance.newcomers if each.unchecked]
    of_newcomers = None
    if evidence.status_counts.get("too_few_rows", 0) <= sum(each.unchecked for each in newcomers):
        of_newcomers = found.pop("too_few_rows", None)
    if NULL_GROUP in found:  # That gap tells of them.
        newcomers = [each for each in newcomers if None not in each.group]
    if newcomers and evidence.window is not None and not evidence.window.fresh.all():
        yield _newcomers(evidence, newcomers, grave=of_newcomers is not None and of_newcomers.grave)
    for gap in found.values():
        if gap.kind != _SPARSE:
            yield _gap(evidence, gap)
    # A usual share of sparse rows is only noted, unless it leaves too few rows that were fully checked.
    too_few_others = evidence.checked < evidence.rules.min_checked * evidence.rows
    if (count := _sparse(evidence)) and (_SPARSE in found or too_few_others):
        yield Reason(
            f"{count:,} of {counted(evidence.rows, 'row')} could be checked for extreme values alone, since "
            f"their series are mostly zero ({_SPARSE}).",
            "coverage",
            warns=True,
            rows=count,
        )


def _gap(evidence: Evidence, gap: Gap) -> Reason:
    rows = f"{gap.rows:,} of {counted(gap.out_of, 'row')}"
    if gap.kind == NULL_GROUP:
        text = f"{' or '.join(map(repr, evidence.options.by))} is null in {rows}"
    else:
        text = f"{rows} could not be checked ({gap.kind})"
    usual = f"usually it is {percent(gap.usual, 1)}" if gap.usual else "usually there is none"
    advice: tuple[str, ...] = ()
    if gap.kind == "missing":
        advice = (_MISSING,)
    elif gap.kind == "too_few_rows":
        advice = _suggest_fallback(evidence)
    finding = Anomaly("coverage", f"{gap.kind} in {_tonight(evidence)}", gap.rows)
    text = f"{text}. That is {percent(gap.rows, gap.out_of)}, and {usual}."
    return Reason(
        text,
        "coverage",
        advice,
        (finding,),
        counts_unchecked=gap.kind != NULL_GROUP,
        warns=not gap.grave,
        rows=gap.rows,
    )


def _tonight(evidence: Evidence) -> str:
    return evidence.scope.identity.load or evidence.scope.identity.contents.digest


def _newcomers(evidence: Evidence, newcomers: Sequence[Newcomer], grave: bool) -> Reason:
    rows, names = sum(each.unchecked for each in newcomers), [labels(each.group) for each in newcomers]
    verb = "is new, so its" if len(names) == 1 else "are new, so their"
    text = (
        f"{labels(evidence.options.by)} {listing(names)} {verb} {counted(rows, 'row')} could not be checked."
    )
    finding = Anomaly("coverage", f"{listing(names)} new in {_tonight(evidence)}", rows)
    return Reason(text, "coverage", _suggest_fallback(evidence), (finding,), warns=not grave, rows=rows)


def absences(evidence: Evidence) -> Iterator[Reason]:
    """A reason for each load from which some groups have been absent."""
    window, found = evidence.window, evidence.attendance.absences
    if window is None:
        return
    for start in sorted({each.start for each in found}, reverse=True):
        if window.fresh[start] or window.length - start <= _WARNING_LOADS:
            yield _absence(evidence, window, [each for each in found if each.start == start])


def _absence(evidence: Evidence, window: Window, absent: Sequence[Absence]) -> Reason:
    start, names = absent[0].start, [labels(each.group) for each in absent]
    load = window.loads.label(window.first + start)
    when = "since" if start < window.length - 1 and all(each.ongoing for each in absent) else "in"
    text = f"{labels(evidence.options.by)} {listing(names)} sent nothing {when} the load {load}."
    grave = absent[0].grave and (window.fresh[start] or window.length - start <= FAILING_LOADS)
    findings = tuple(Anomaly("coverage", f"{each.group!r} absent from {load}", 1) for each in absent)
    return Reason(text, "coverage", (), findings, warns=not grave)


def doubles(evidence: Evidence) -> Iterator[Reason]:
    """A duplicate key or an unusual size says the same, and fails."""
    groups = evidence.attendance.doubles
    if groups and not evidence.duplicates.rows and not any(size.odd for size in evidence.sizes.values()):
        names = f"{labels(evidence.options.by)} {listing([labels(group) for group in groups])}"
        finding = Anomaly("coverage", f"doubles in {_tonight(evidence)}", len(groups))
        text = f"{names} sent several rows in one load, where one is usual."
        yield Reason(text, "coverage", (), (finding,), warns=True)


def sizes(evidence: Evidence) -> Iterator[Reason]:
    if (loading := evidence.scope.loading) is None:
        return
    loads = loading.loads
    odd = {at: size for at, size in evidence.sizes.items() if size.odd and not loading.news.resent[at]}
    if not odd:
        return
    last = max(odd)
    subject = "newest load" if last == loads.number - 1 else f"load {load_name(loads, last)}"
    text = f"The size of the {subject} is unusual: {_describe(odd[last])}."
    if others := [loads.label(at) for at in odd if at != last]:
        text += f" So is that of {listing(others)}."
    findings = tuple(Anomaly("size", loads.label(at), size.rows) for at, size in odd.items())
    cause = "delivered twice" if odd[last].rows > odd[last].upper else "cut short"
    rows = sum(size.rows for size in odd.values())
    yield Reason(text, "size", (f"See whether the load was {cause}.",), findings, rows=rows)


def new_size(evidence: Evidence) -> Iterator[Reason]:
    """The model of time soon follows a lasting change of size, but nobody has yet said that it is right."""
    window, size = evidence.window, evidence.size
    if window is None or size is None or size.odd or (step := lasting_step(window)) is None:
        return
    start, factor = step
    load = window.loads.label(window.first + start)
    text = f"The loads have been {describe_factor(factor)} their earlier size since {load}."
    yield Reason(text, "size", (), (factor_finding("size", f"since {load}", factor),), warns=True)


def _describe(size: Size) -> str:
    expected = f"{size.expected:,} ({size.lower:,} to {size.upper:,})"
    return f"{counted(size.rows, 'row')}, where the earlier loads suggest {expected}"
