"""The newest rows of a table, judged from earlier times alone."""

import numpy as np
import pandas as pd
import pytest

from robustframe.engine.series.events import describe_change, describe_event
from tests.time.tables import Night, orders, scaled, visits

TABLES = pytest.mark.parametrize(
    ("table", "x"), [(visits(days=60), None), (orders(), "quantity")], ids=["series", "lines"]
)


def replay(table, x, nights):
    return [Night(table[table.day <= day], x) for day in np.unique(table.day)[-nights:]]


def test_few_sound_nights_alarm():
    assert sum(night.alarms for night in replay(visits(stores=20), None, 50)) <= 2


def test_a_load_is_judged_alike_whatever_came_after_it():
    table = visits(days=70)
    new = table.day >= "2024-03-08"
    first = Night(table, new=new).rows.query("day == '2024-03-08'")
    other = Night(scaled(table, table.day > "2024-03-08", 5), new=new).rows.query("day == '2024-03-08'")
    pd.testing.assert_frame_equal(first, other)


@pytest.mark.parametrize("factor", [100, 1.2, 0.5])
@pytest.mark.parametrize("products", [1, 3, 20])
def test_a_wrong_factor_on_every_line_is_one_event(factor, products):
    table = orders(products)
    (event,) = Night(scaled(table, table.day == table.day.max(), factor), "quantity").events
    assert describe_event(event, 126) == f"all 126 rows are ×{factor} what was expected"


@TABLES
def test_a_load_of_zeros_alarms(table, x):
    assert Night(scaled(table, table.day == table.day.max(), 0), x).alarms


@TABLES
@pytest.mark.parametrize("share", [0.3, 0.5, 0.7])
def test_a_wrong_factor_on_some_groups_alarms(table, x, share):
    some = (table.day == table.day.max()) & (table.group < share * table.group.nunique())
    assert Night(scaled(table, some, 2), x).alarms


@TABLES
def test_the_first_of_two_loads_is_the_event(table, x):
    first = np.unique(table.day)[-2]
    night = Night(scaled(table, table.day == first, 100), x, new=table.day >= first)
    assert [event.time for event in night.events] == [pd.Timestamp(first)]
    assert night.flagged.empty


@TABLES
def test_an_old_load_that_was_rewritten_is_an_event(table, x):
    old = table.day == np.unique(table.day)[-12]
    (event,) = Night(scaled(table, old, 100), x, new=old).events
    assert event.factor == pytest.approx(100, rel=0.1)


@TABLES
def test_late_rows_cannot_outvote_those_of_their_day(table, x):
    day = table[table.day == np.unique(table.day)[-12]]
    late = pd.concat([day, day]).assign(y=lambda rows: 100 * rows.y)
    night = Night(
        pd.concat([table, late], ignore_index=True), x, new=np.arange(len(table) + len(late)) >= len(table)
    )
    assert (len(night.flagged), night.events) == (len(late), [])


@TABLES
def test_a_lasting_change_alarms_twice_and_is_then_named_while_errors_are_still_found(table, x):
    since = np.unique(table.day)[-14]
    table = scaled(table, (table.group == 1) & (table.day >= since), 1.35)
    nights = replay(table, x, 14)
    assert [1 in set(night.flagged.group) for night in nights[2:]] == [False] * 12
    assert set(nights[0].flagged.group) == {1}
    for loads, night in enumerate(nights[2:], 3):
        (change,) = night.changes
        assert (change.group, change.since, change.loads, change.until) == (
            (1,),
            pd.Timestamp(since),
            loads,
            None,
        )
        assert change.factor == pytest.approx(1.35, rel=0.06)
    wrong = table.index[table.group == 1][-1]
    assert Night(scaled(table, table.index == wrong, 1.5), x).flagged.index.tolist() == [wrong]


def test_a_change_of_all_groups_is_two_events_and_then_one_change():
    table = orders()
    nights = replay(scaled(table, table.day >= "2025-07-10", 100), "quantity", 6)
    assert [night.alarms for night in nights] == [True, True, False, False, False, False]
    (change,) = nights[-1].changes
    assert describe_change(change, ["product"]) == "20 groups have been ×100 since 10 July 2025"


def test_a_new_group_is_unchecked():
    table = visits()
    night = Night(pd.concat([table, table[-1:].assign(group=99)], ignore_index=True))
    assert night.rows.robust_status.tolist() == ["ok"] * 12 + ["too_few_rows"]


@pytest.mark.parametrize("holidays", [["2023-12-25", "2024-12-25"], ["2023-11-23", "2024-11-28"]])
def test_a_yearly_holiday_is_named_as_one(holidays):
    table = visits(days=730, start="2023-01-01")
    table = table[table.day <= holidays[1]]
    for days, yearly in ((holidays, True), (holidays[1:], False)):
        (event,) = Night(scaled(table, table.day.isin(pd.to_datetime(days)), 0.3)).events
        assert describe_event(event).endswith("as a year ago") is yearly


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Berlin"])
@pytest.mark.parametrize("start", ["2025-02-10", "2025-10-01"])
def test_a_daily_season_recorded_in_utc_may_follow_the_clocks(zone, start):
    rng, times = np.random.default_rng(0), pd.date_range(start, periods=56 * 24, freq="h", tz="UTC")
    local = times.tz_convert(zone)
    level = np.where((local.hour >= 8) & (local.hour < 18), 1000, 100)
    y = (level * rng.normal(1, 0.03, (6, len(times)))).ravel()
    table = pd.DataFrame({"day": np.tile(times, 6), "group": np.arange(6).repeat(len(times)), "y": y})
    assert not Night(table, new=table.day >= times[24 * 24]).alarms


@pytest.mark.parametrize("busy", ["MS", "ME", "BMS", "BME"])
def test_a_day_that_stands_out_every_month_is_usual_and_another_is_not(busy):
    table = visits(days=200)
    days = pd.date_range("2024-01-01", "2024-07-02", freq=busy)
    table = scaled(table, table.day.isin(days), 3)
    assert not Night(table[table.day <= days[-1]]).alarms
    assert Night(scaled(table, table.day == table.day.max(), 3)).events


@pytest.mark.parametrize("start", pd.date_range("2024-01-01", periods=7))
def test_the_season_of_the_first_week_is_no_change(start):
    table = visits(start=start)
    assert Night(scaled(table, table.day.dt.day_of_week > 2, 0.3)).changes == ()


@pytest.mark.parametrize("loads", [3, 4, 5, 20])
def test_another_unit_is_an_abrupt_change_by_its_factor_in_any_season(loads):
    table = visits()
    since = np.unique(table.day)[-loads]
    (change,) = Night(scaled(table, (table.group == 1) & (table.day >= since), 0.001)).changes
    assert change.abrupt
    assert change.factor == pytest.approx(0.001, rel=0.1)


def test_negated_loads_are_flagged_for_as_long_as_they_come():
    table = visits()
    night = Night(scaled(table, (table.group == 1) & (table.day >= np.unique(table.day)[-6]), -1))
    assert (night.flagged.group.tolist(), night.changes) == ([1], ())


def test_a_fifth_more_in_all_groups_nearly_always_alarms():
    table = visits(stores=20, days=70, noise=0.06)
    days = np.unique(table.day)[-14:]
    assert sum(Night(scaled(table, table.day == day, 1.2)[table.day <= day]).alarms for day in days) >= 13


def test_a_collapse_is_not_abrupt():
    table = visits()
    days = (table.day - pd.Timestamp("2024-04-10")).dt.days
    (change,) = Night(scaled(table, (table.group == 1) & (days >= 0), np.where(days, 0.001, 0.1))).changes
    assert not change.abrupt


def test_a_series_that_starts_from_zero_has_an_infinite_factor():
    table = visits()
    (change,) = Night(scaled(table, (table.group == 1) & (table.day < "2024-04-26"), 0)).changes
    assert change.factor == np.inf
