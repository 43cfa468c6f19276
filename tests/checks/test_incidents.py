"""Each incident gets its verdict whatever the table's shape, its kind of dates and its host."""

import numpy as np
import pandas as pd
import pytest

from tests.incidents import INCIDENTS
from tests.replays import Replay, missed_incidents, untouched

DAYS = pd.date_range("2025-01-06", periods=75)
GROUPS = np.array([f"g{number}" for number in range(20)])
OF_GROUPS = {name for name in INCIDENTS if any(word in name for word in ("group", "by is", "labels"))}


def lines(rows_a_day, seed=0):
    """Rows of 20 groups with a price each, and a tenth less at weekends. The noise is bounded."""
    rng, day = np.random.default_rng(seed), DAYS.repeat(rows_a_day)
    group, x = np.arange(len(day)) % len(GROUPS), rng.integers(1, 9, len(day))
    level = np.where(day.day_of_week >= 5, 0.9, 1.0) * rng.uniform(0.95, 1.05, len(day))
    return pd.DataFrame({"day": day, "group": GROUPS[group], "x": x, "price": 30.0 + group, "level": level})


def priced():
    return lines(100).assign(y=lambda table: table.price * table.x)


def metered():
    return lines(100).assign(y=lambda table: 12 + 40 * table.x * table.level)


def totals(rows_a_day):
    return lines(rows_a_day).assign(y=lambda table: (100 * table.price * table.level).round())


def dated(convert):
    return lambda table: table.assign(day=convert(table.day))


def keyed(table):
    return table.assign(id=table.groupby("day").cumcount())


UNGROUPED = (("by", None),)
SHAPES = {
    "by and x, dates": Replay(priced(), "x", deliver=dated(lambda day: day.dt.date)),
    "by, x and key": Replay(priced(), "x", options=(("key", ["day", "id"]),), deliver=keyed),
    "a total for each group, ISO text": Replay(totals(20), deliver=dated(lambda day: day.dt.strftime("%F"))),
    "many amounts in each group, zoned times": Replay(
        totals(100), deliver=dated(lambda day: (day + pd.Timedelta(hours=4)).dt.tz_localize("Europe/Paris"))
    ),
    "x alone, ISO times": Replay(
        metered(), "x", options=UNGROUPED, deliver=dated(lambda day: day.dt.strftime("%FT02:10:00"))
    ),
    "amounts alone": Replay(totals(100), options=UNGROUPED),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_incident_is_caught_in_a_table_of_any_shape(shape):
    replay = SHAPES[shape]
    ignored = OF_GROUPS if replay.options == UNGROUPED else ()
    incidents = {name: each for name, each in INCIDENTS.items() if name not in ignored}
    assert missed_incidents(replay, DAYS[-1], incidents) == {}
    assert [run["reasons"] for run in untouched(replay, 7).values()] == [[]] * 7


def test_every_incident_is_caught_on_every_host(hosted):
    assert missed_incidents(Replay(totals(20), deliver=hosted), DAYS[-1], INCIDENTS) == {}


@pytest.mark.parametrize("factor", [0, 0.5, 100, np.nan])
def test_a_single_series_is_judged_too(factor):
    table = lines(1).assign(y=lambda table: 1000 * table.level)
    replay, night = Replay(table, options=UNGROUPED), Replay(table).night(DAYS[-1])
    assert replay.check(table, DAYS[-1], None).status == "pass"
    assert replay.check(night.scaled(night.load(), factor), DAYS[-1], None).status == "fail"
