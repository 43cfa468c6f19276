"""What one run is to judge: the loads up to its time, and among them all that no earlier run has judged."""

import dataclasses
import datetime
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from robustframe.checks.ledger import Contents, read_contents
from robustframe.checks.loads import Loads, find_loads
from robustframe.checks.news import News, compare
from robustframe.checks.past import Identity, Past, recall, recorded_options
from robustframe.checks.revision import Revision, find_revision
from robustframe.checks.rules import Rules
from robustframe.checks.timetable import Timetable
from robustframe.columns.roles import columns_read
from robustframe.columns.terms import model_columns
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Table
from robustframe.options import Options


class Loading(NamedTuple):
    """All that is known of the loads before any model is fitted."""

    loads: Loads  # up to the time of the run
    later: Loads  # those that were left out
    future: Loads  # those of them that cannot have come yet
    news: News
    timetable: Timetable | None  # None without dates
    revision: Revision | None  # None where no ledger has any of these loads


class Scope(NamedTuple):
    table: Table  # without the later loads
    options: Options  # with a dated batch as time
    columns: list[Hashable]  # those on which the flags depend
    as_of: datetime.date  # the one given, or the time of the run on this machine's clock
    loading: Loading | None  # None without batch, where all rows count
    identity: Identity
    past: Past
    batch_is_time: bool = False


def find_scope(table: Table, options: Options, rules: Rules, run_id: str, time: datetime.datetime) -> Scope:
    now = time.astimezone()
    scope = partial(_scope, options=options, rules=rules, run_id=run_id, as_of=rules.as_of or now)
    all_loads = None if rules.batch is None else find_loads(table, rules.batch)
    _require_ages(rules, all_loads)
    if all_loads is None:
        return scope(table, None)

    in_future = all_loads.in_future(now)
    is_later = in_future if rules.as_of is None else all_loads.after(rules.as_of)
    loads, later = all_loads.only(~is_later), all_loads.only(is_later)
    found = scope(table.where([later.column], later.others) if later.number else table, loads)

    contents, past = found.identity.contents, found.past
    if contents.ledger is not None and past.judged is not None:
        news = compare(found.table, loads, contents, past.judged)
        revision = find_revision(contents.ledger, past.judged, later.hashes)
    else:
        news, revision = News.after(loads, past.judged_load), None
    future = all_loads.only(in_future & is_later)
    found = found._replace(loading=Loading(loads, later, future, news, _timetable(loads, news), revision))
    is_timed = options.time is None and loads.number and loads.dates is not None and not loads.are_row_times
    return _with_time(found, loads) if is_timed else found


def _with_time(scope: Scope, loads: Loads) -> Scope:
    """With the dates of the loads as time. Where they stand within labels, they get a column of their own."""
    table, time = scope.table, loads.column
    if not loads.holds_times:
        time = name = scope.options.prefix + "time"
        table.require_free([name])
        schema = pa.schema([(name, pa.timestamp("us"))])
        table, _ = table.attach([loads.column], None, schema, partial(loads.times, name))
    return scope._replace(
        table=table, options=dataclasses.replace(scope.options, time=time), batch_is_time=True
    )


def _require_ages(rules: Rules, loads: Loads | None) -> None:
    undated = loads is None or (loads.number and loads.dates is None)
    if rules.max_age is not None and rules.store is None and undated:
        raise RobustFrameError(
            "max_age needs a batch that holds dates, or a store that shows when data came."
        )


def _scope(
    table: Table, loads: Loads | None, options: Options, rules: Rules, run_id: str, as_of: datetime.date
) -> Scope:
    """What the table holds and what the store knows, before the two are compared."""
    batch = [] if rules.batch is None else [rules.batch]
    columns = list(dict.fromkeys([*columns_read(options, table.names), *batch]))
    # Only loads that have labels of their own can be told again by a later run.
    labelled = loads if loads is not None and loads.number and not loads.is_switch else None
    contents = Contents()
    if rules.store is not None or labelled is not None:
        y = model_columns(options, table.names)[0]
        contents = read_contents(table, y, columns, labelled, rules.store is not None, options.threads)
    newest = None if labelled is None else labelled.label()
    identity = Identity(recorded_options(options, rules), contents, newest, _in_utc(as_of))
    past = Past() if rules.store is None else recall(rules.store, rules.name, run_id, identity)
    return Scope(table, options, columns, as_of, None, identity, past)


def _in_utc(moment: datetime.date) -> datetime.datetime:
    """A time without a zone is taken for UTC. It only serves to order the runs of one check."""
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    return moment.replace(tzinfo=datetime.UTC) if moment.tzinfo is None else moment.astimezone(datetime.UTC)


def _timetable(loads: Loads, news: News) -> Timetable | None:
    """It is learned from the loads before the fresh ones, if those have shown two gaps."""
    if loads.dates is None or loads.number < 2:
        return None
    earlier = loads.dates.local[~news.fresh]
    return Timetable(earlier if len(earlier) > 2 else loads.dates.local)
