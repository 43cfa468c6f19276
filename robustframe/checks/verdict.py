"""From the evidence to pass, warn or fail: the list of tests, less what was accepted, with each cause once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from robustframe.checks.acceptance import Acceptance, Finding
from robustframe.checks.evidence import Evidence
from robustframe.checks.reasons import arrival, coverage, values
from robustframe.checks.reasons.reason import Failure, Reason, load_name
from robustframe.text import counted, named, printable, utc

Outcome: TypeAlias = Literal["pass", "warn", "fail"]

TESTS: tuple[Callable[[Evidence], Iterator[Reason]], ...] = (
    coverage.too_little,
    arrival.staleness,
    arrival.missing_loads,
    arrival.repeats,
    values.duplicates,
    coverage.absences,
    coverage.gaps,
    coverage.sizes,
    values.values,
    arrival.strays,
)

# A holiday or a storm shows in all of these at once, and so do groups that have gone or were renamed.
_OF_THE_WHOLE_LOAD = ("event", "too_little_checked", "coverage", "size")


class Verdict(NamedTuple):
    reasons: tuple[Reason, ...]  # those that fail come first
    notes: tuple[str, ...]  # what a reader should know, though it does not change the status

    @property
    def status(self) -> Outcome:
        return "fail" if self.failures else "warn" if self.reasons else "pass"

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(dict.fromkeys(each for r in self.reasons if r.failure for each in (r.failure, *r.also)))

    @property
    def findings(self) -> list[Finding]:
        """What an acceptance of this run would record, beside its flagged rows."""
        return [finding for reason in self.reasons for finding in reason.findings]


def judge(evidence: Evidence) -> Verdict:
    reasons, accepted = [], []
    for reason in (reason for test in TESTS for reason in test(evidence)):
        if (acceptance := _acceptance(reason, evidence.scope.past.acceptances)) is None:
            findings = tuple(finding._replace(text=reason.text) for finding in reason.findings)
            reasons.append(reason._replace(findings=findings))
        else:
            note = f" ({printable(acceptance.note)})" if acceptance.note else ""
            accepted.append(f"Accepted on {utc(acceptance.time)}{note}: {reason.text}")
    told = sorted(_each_cause_once(reasons), key=lambda reason: reason.failure is None)
    return Verdict(tuple(told), (*accepted, *_notes(evidence, told)))


def _acceptance(reason: Reason, acceptances: Sequence[Acceptance]) -> Acceptance | None:
    """The latest of those that together cover all of the reason's findings."""
    covering = [
        next(
            (each for each in reversed(acceptances) if any(own.covers(finding) for own in each.findings)),
            None,
        )
        for finding in reason.findings
    ]
    return max(filter(None, covering), key=lambda each: each.time) if covering and all(covering) else None


def _each_cause_once(reasons: list[Reason]) -> list[Reason]:
    whole = [reason for failure in _OF_THE_WHOLE_LOAD for reason in reasons if reason.failure == failure]
    if any(reason.failure == "too_little_checked" for reason in whole):  # It has counted the unchecked rows.
        whole = [reason for reason in whole if not reason.counts_unchecked]
        reasons = [reason for reason in reasons if not reason.counts_unchecked]
    if len(whole) < 2:
        return reasons
    merged = Reason(
        " ".join(reason.text for reason in whole),
        whole[0].failure,
        tuple(advice for reason in whole for advice in reason.advice),
        tuple(finding for reason in whole for finding in reason.findings),
        tuple(reason.failure for reason in whole[1:] if reason.failure),
    )
    return [merged if reason is whole[0] else reason for reason in reasons if reason not in whole[1:]]


def _notes(evidence: Evidence, reasons: Sequence[Reason]) -> Iterator[str]:
    yield from _notes_on_loads(evidence)
    if coverage.unchecked(evidence) and not any(r.counts_unchecked or r.failure for r in reasons):
        yield f"Not checked: {coverage.describe_unchecked(evidence)}."
    if evidence.excused:
        yield f"Not flagged, since most loads have rows as far out in the same way: {counted(evidence.excused, 'row')}."
    if count := int(evidence.marks.accepted.sum()):
        yield f"On record but not counted: {counted(count, 'accepted flag')}."
    if evidence.strays.number:
        example = named(evidence.rules.key, evidence.strays.example)
        yield f"Keys in accept that match no row: {evidence.strays.number:,}, such as {example}."


def _notes_on_loads(evidence: Evidence) -> Iterator[str]:
    loading, size = evidence.scope.loading, evidence.size
    if loading is None or not loading.loads.number:
        return
    loads, news = loading.loads, loading.news
    others = int(news.fresh.sum()) - 1
    late = 0 if news.buckets is None else evidence.rows - int(loads.sizes[news.fresh].sum())
    since = [counted(others, "other load")] * bool(others) + [counted(late, "late or changed row")] * bool(
        late
    )
    if since:
        yield f"The newest load counts, {load_name(loads)}, and so do {' and '.join(since)} since the last run."
    elif not news.rewritten:
        yield f"Only the newest load counts: {load_name(loads)}."
    if count := loading.later.number - loading.future.number:
        yield f"Left out, as later than as_of: {counted(count, 'load')}."
    if size is None:
        yield "The size of the load was not audited: that takes two earlier loads."
    elif size.blind and not size.odd:
        yield (
            f"The size of the load says little: any from {size.lower:,} to {size.upper:,} rows passes, "
            "as the earlier loads are few, small or uneven."
        )
