"""Whether the loads came, and on time."""

import datetime

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.checks.shop import ROWS, day, night, shop

HOUR = pd.Timedelta(hours=1)


def test_later_loads_are_left_out(hosted):
    result = night(hosted(shop()), 32)
    assert (result.status, result.rows, result.summary()["load"]) == ("pass", ROWS, "2025-07-03")
    assert "later than as_of: 3 loads" in str(result)


@pytest.mark.parametrize(
    "as_of", ["2025-07-03", "2025-07-03T23:00:00Z", datetime.date(2025, 7, 3), np.datetime64("2025-07-03T12")]
)
def test_as_of_takes_dates_times_and_text(as_of):
    assert night(shop(), as_of=as_of).summary()["load"] == "2025-07-03"


def test_a_date_takes_in_its_whole_day_and_a_time_goes_by_its_zone():
    table = shop().assign(day=lambda table: (table.day + 22 * HOUR).dt.tz_localize("America/New_York"))
    loads = [night(table, as_of=as_of).summary()["load"] for as_of in ("2025-07-03", "2025-07-04T01:00Z")]
    assert loads == ["2025-07-03 22:00:00-04:00", "2025-07-02 22:00:00-04:00"]


@pytest.mark.parametrize(
    ("hours", "max_age", "status"),
    [
        (30, None, "pass"),
        (54, None, "warn"),
        (30, "36h", "pass"),
        (37, "36h", "fail"),
        (54, "3 days", "pass"),
    ],
)
def test_yesterdays_load_is_on_time_and_an_older_one_is_not(hosted, hours, max_age, status):
    result = night(hosted(shop()), as_of=day(35) + hours * HOUR, max_age=max_age)
    assert (result.status, result.failures) == (status, ("stale",) if status == "fail" else ())


def test_without_as_of_it_is_now():
    assert "overdue" in night(shop(), as_of=None).reasons[0]
    recent = shop().assign(day=lambda table: table.day + (pd.Timestamp.now().normalize() - day(35)))
    assert night(recent, as_of=None, max_age=datetime.timedelta(days=2)).status == "pass"


@pytest.mark.parametrize("batch", ["day", "number"])
def test_a_night_on_which_nothing_came_fails_and_a_rerun_does_not(hosted, tmp_path, batch):
    table = shop().assign(number=lambda table: table.id // ROWS)

    def run(loads, morning, minutes=0):
        as_of = day(morning) + pd.Timedelta(minutes=330 + minutes)
        return night(hosted(table[table.number < loads]), batch=batch, as_of=as_of, store=tmp_path)

    assert [run(35, 35).status, run(36, 36).status, run(36, 36, 10).status] == ["pass"] * 3
    assert [run(36, 37, minutes).failures for minutes in (-15, -14)] == [("stale",)] * 2
    assert "Nothing new has come" in run(36, 38).reasons[0]


@pytest.mark.parametrize(("step", "batch"), [("W", "day"), ("W", "number"), ("MS", "day"), ("ME", "day")])
def test_a_nightly_job_waits_for_rarer_loads_until_they_are_due(tmp_path, step, batch):
    dates = pd.date_range(end="2025-04-30", periods=30, freq=step)
    table = shop(30).assign(number=lambda table: table.id // ROWS)
    table["day"] = dates[table.number]

    def run(load, as_of):
        return night(table[table.number <= load], batch=batch, as_of=as_of + 30 * HOUR, store=tmp_path).status

    assert [run(load, dates[load]) for load in (26, 27, 28)] == ["pass"] * 3
    assert {run(28, each) for each in pd.date_range(dates[28], dates[29], inclusive="neither")} == {"pass"}
    assert run(28, dates[29] + 24 * HOUR * (0 if step == "W" else 4)) == "fail"


def test_a_weekend_without_loads_is_neither_late_nor_missing(tmp_path):
    table = shop(48)[lambda table: table.day.dt.day_of_week < 5]
    for morning in range(34, 46):
        so_far = table[table.day < day(morning)]
        assert night(so_far, as_of=day(morning) + 6 * HOUR, store=tmp_path).status == "pass", morning


def test_max_age_without_dates_goes_by_the_store(tmp_path):
    with pytest.raises(rf.RobustFrameError, match="max_age needs"):
        night(shop(), batch=None, max_age="36h")
    runs = [night(shop(), number, batch=None, max_age="36h", store=tmp_path) for number in (35, 36, 37)]
    assert [run.failures for run in runs] == [(), (), ("stale",)]


def test_absent_loads_fail_once(hosted):
    table = shop(37)[lambda table: ~table.day.between(day(32), day(34))]
    result = night(hosted(table))
    assert result.failures == ("missing_loads",)
    assert result.reasons == ("3 loads are missing: there is none between 2025-07-02 and 2025-07-06.",)
    assert night(hosted(table), 36).status == "pass"


def test_a_gap_that_the_history_has_shown_twice_only_warns():
    assert night(shop()[lambda table: ~table.day.isin([day(9), day(20), day(34)])]).status == "warn"


def test_loads_on_every_second_day_have_their_own_gaps():
    table = shop(61)[lambda table: table.id // ROWS % 2 == 0]
    assert night(table, 60).status == "pass"
    assert night(table[table.day != day(58)], 60).failures == ("missing_loads",)


@pytest.mark.parametrize("as_of", [None, day(35)])
def test_a_load_dated_in_the_future_is_named_and_tonights_is_judged(hosted, as_of):
    table = shop()
    table.loc[table.day == day(3), "day"] = pd.Timestamp("2099-01-01")
    result = night(hosted(table), as_of=as_of)
    assert (result.status, result.summary()["load"]) == ("warn", "2025-07-06")
    assert "2099-01-01" in result.reasons[-1]


def test_yesterdays_rows_under_tonights_date_fail():
    table = shop(35)
    assert night(pd.concat([table, table[-ROWS:].assign(day=day(35))])).failures == ("stale",)


def hourly(zone, seed=0):
    """Five weeks of loads that follow the working day in Berlin, up to two days after its clocks moved."""
    rng, hours = np.random.default_rng(seed), pd.date_range(end="2025-04-01", periods=840, freq="h", tz="UTC")
    local = hours.tz_convert("Europe/Berlin")
    sizes = np.where((local.hour >= 8) & (local.hour < 18), 60, 12) + rng.integers(0, 3, len(hours))
    labels = {"UTC": hours, "local": local}[zone].repeat(sizes)
    return pd.DataFrame({"hour": labels, "total": rng.uniform(90, 110, len(labels))})


@pytest.mark.parametrize("zone", ["UTC", "local"])
def test_a_clock_change_fails_no_hourly_load(zone):
    table = hourly(zone)
    hours = [
        hour for hour in table.hour.unique()[-50:] if hour.tz_convert("UTC").hour in (0, 1, 2, 6, 7, 16, 17)
    ]
    assert [hour for hour in hours if not rf.check(table, "total", batch="hour", as_of=hour)] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"as_of": "yesterday"}, "as_of must be"),
        ({"max_age": 36}, "max_age must be"),
        ({"max_age": "36"}, "'36h'"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(options, message):
    with pytest.raises(rf.RobustFrameError, match=message):
        night(shop(), **options)
