"""What the store knows that bears on this run: the run before, and what was judged and accepted."""

import datetime
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from robustframe.checks.ledger import Contents
from robustframe.checks.rules import Rules
from robustframe.formats import store
from robustframe.formats.acceptance_file import Acceptance, read_acceptances
from robustframe.formats.footer import Footer, run_options
from robustframe.formats.run_state import Ledger, RunState
from robustframe.options import Options

# So many different checks can share a name and still find their own runs.
_NAMESAKES = 8
# The times of so many arrivals are handed from run to run.
_ARRIVALS = 15


class Identity(NamedTuple):
    """What tells a run from those of other checks with its name, and its data from that of other nights."""

    options: dict[str, Any]  # as JSON holds them
    contents: Contents
    load: str | None  # the label of the newest load, where labels tell loads apart
    as_of: datetime.datetime  # in UTC

    def is_same_check(self, run: Footer) -> bool:
        """Whether it had the same options, and some of the same rows. Older files record less of both."""
        theirs, sample = run["options"], run.get("sample")
        if any(theirs.get(name, value) != value for name, value in self.options.items()):
            return False
        return not (sample and self.contents.sample and set(sample).isdisjoint(self.contents.sample))

    def has_same_load(self, run: Footer) -> bool:
        if self.load is None:
            return bool(run["digest"] == self.contents.digest)
        return bool(run["load"] == self.load)


class Past(NamedTuple):
    before: Footer | None = None  # the latest other run
    flagged: pa.Table | None = None  # its rows
    state: RunState = RunState()
    judged: Ledger | None = None  # by the run from which on everything counts
    judged_load: str | None = None  # the newest load of that run, which must do where it has no ledger
    arrivals: Sequence[datetime.datetime] = ()  # when runs first saw each of the last loads, tonight's too
    backfill: bool = False  # whether a later night has been judged already
    acceptances: Sequence[Acceptance] = ()

    @property
    def status_counts(self) -> dict[str, int]:
        """Those of the run before."""
        return {} if self.before is None else dict(self.before["status_counts"])


def recorded_options(options: Options, rules: Rules) -> dict[str, Any]:
    return run_options(options, rules.batch, rules.max_flagged, rules.min_checked, rules.key)


def recall(folder: str, name: str, run_id: str, identity: Identity) -> Past:
    files = store.list_files(folder, name)
    # A retry is not held against the attempt that it replaces.
    others = (run for run in store.newest_first(files, name) if run.footer["run_id"] != run_id)
    backfill, runs = _until(_of_same_check(others, identity), identity.as_of)
    past = Past(arrivals=[identity.as_of], backfill=backfill, acceptances=read_acceptances(files, name))
    for run in runs:
        if (content := run.read()) is None:
            continue
        footer, state = run.footer, content.state
        if past.before is None:
            arrivals = _arrivals(footer, identity)
            past = past._replace(before=footer, flagged=content.flagged, state=state, arrivals=arrivals)
        on_this_load = identity.load is not None and identity.has_same_load(footer)
        # A history that was rewritten or cut must not become the standard, until that run is accepted.
        held = _ledger(state.held, identity, past.acceptances)
        if held is not None and (on_this_load or not any(each.is_of(footer) for each in past.acceptances)):
            return past._replace(judged=held)
        # To try again must not turn a failure into a pass, so all that the failed run judged still counts.
        if not (on_this_load and footer["status"] == "fail"):
            return past._replace(
                judged=_ledger(state.ledger, identity, past.acceptances), judged_load=footer["load"]
            )
    return past


def _of_same_check(runs: Iterator[store.StoredRun], identity: Identity) -> Iterator[store.StoredRun]:
    """The runs of this check. Where none of the last runs is, its options have changed, and all serve."""
    recent = []
    for run in itertools.islice(runs, _NAMESAKES):
        if identity.is_same_check(run.footer):
            return itertools.chain([run], (each for each in runs if identity.is_same_check(each.footer)))
        recent.append(run)
    return itertools.chain(recent, runs)


def _until(
    runs: Iterator[store.StoredRun], as_of: datetime.datetime
) -> tuple[bool, Iterator[store.StoredRun]]:
    """Whether a run at `as_of` is a backfill, and the runs that come before it.

    Only another backfill goes by a backfill, or an old night would become the last one that was judged.
    """

    def is_later(run: store.StoredRun) -> bool:
        return "as_of" in run.footer and datetime.datetime.fromisoformat(run.footer["as_of"]) > as_of

    def is_regular(run: store.StoredRun) -> bool:
        return not run.footer.get("backfill")

    ahead, runs = itertools.tee(runs)
    latest = next(filter(is_regular, ahead), None)
    backfill = latest is not None and is_later(latest)
    return backfill, (run for run in runs if not is_later(run) and (backfill or is_regular(run)))


def _arrivals(before: Footer, identity: Identity) -> list[datetime.datetime]:
    if "arrivals" not in before:
        return [identity.as_of]
    times = list(map(datetime.datetime.fromisoformat, before["arrivals"]))
    return times if identity.has_same_load(before) else [*times, identity.as_of][-_ARRIVALS:]


def _ledger(ledger: Ledger | None, identity: Identity, acceptances: Sequence[Acceptance]) -> Ledger | None:
    """A ledger serves as long as the check has the same batch and y."""
    now = identity.contents.ledger
    if ledger is None or now is None or not np.array_equal(ledger.columns[:2], now.columns[:2]):
        return None
    # An acceptance shows that someone has seen the failures up to then.
    latest = acceptances[-1].time.timestamp() if acceptances else 0.0
    return ledger._replace(failed_at=np.where(ledger.failed_at > latest, ledger.failed_at, 0.0))
