"""A group whose y has stopped at one value or at null, and the repeats that are usual for a group."""

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.checks.shop import day, night, scaled, shop
from tests.checks.test_coverage import store_night, stores


def meters(days=12):
    hours = pd.date_range(day(0), periods=24 * days, freq="h")
    table = pd.MultiIndex.from_product([hours, list("abcdef")], names=["hour", "meter"]).to_frame(index=False)
    noise = np.random.default_rng(0).lognormal(0, 0.05, len(table))
    reading = 500 * (1 + 0.5 * np.sin(table.hour.dt.hour * np.pi / 12)) * noise
    return table.assign(day=table.hour.dt.normalize(), reading=reading.round(2))


@pytest.mark.parametrize("batch", ["hour", "day"])
def test_a_stuck_meter_fails_and_is_named(hosted, tmp_path, batch):
    table = meters()
    table.loc[(table.meter == "c") & (table.day == day(11)), "reading"] = 500.0
    options = {"by": "meter", "batch": batch, "time": "hour", "store": tmp_path}
    rf.check(hosted(table), "reading", as_of=day(10).date(), **options)
    result = rf.check(hosted(table), "reading", as_of=day(11).date(), **options)
    assert "change" in result.failures
    assert (
        "reading is 500 in 24 rows of meter c, without a break from the load 2025-06-12 on." in result.reasons
    )


def test_a_frozen_store_fails_three_nights_and_warns_until_it_is_accepted(tmp_path):
    table = stores(120)
    table.loc[(table.store == "store 3") & (table.day >= day(35)), "total"] = 1000.0
    results = [store_night(table, number, store=tmp_path) for number in (40, 41, 43, 44, 110)]
    assert [result.status for result in results] == ["pass", "fail", "fail", "warn", "warn"]
    results[-1].accept()
    assert store_night(table, 111, store=tmp_path).status == "pass"


@pytest.mark.parametrize(("factor", "words"), [(0, "total is 0"), (np.nan, "total is null")])
def test_a_product_without_totals_does_not_become_usual(hosted, factor, words):
    table = shop(70)
    table = hosted(scaled(table, (table["product"] == "p05") & (table.day >= day(35)), factor))
    results = [night(table, number) for number in (36, 69)]
    assert (results[0].status, [len(result.reasons) for result in results]) == ("fail", [1, 1])
    assert all(words in result.reasons[0] and "product p05" in result.reasons[0] for result in results)


USUAL_REPEATS = {
    "a price for each day": lambda rng, hours: rng.uniform(1, 2, len(hours) // 24).repeat(24),
    "a price for each week": lambda rng, hours: rng.uniform(1, 2, 9).repeat(7 * 24)[: len(hours)],
    "mostly one value": lambda rng, hours: np.where(rng.random(len(hours)) < 0.1, 2, 1) ** (hours < day(8)),
    "small counts": lambda rng, hours: rng.poisson(1.5, len(hours)),
    "a standby at weekends": lambda rng, hours: np.where(
        hours.day_of_week > 4, 5, rng.uniform(20, 30, len(hours))
    ),
    "nulls at weekends": lambda rng, hours: np.where(
        hours.day_of_week > 4, np.nan, rng.uniform(20, 30, len(hours))
    ),
}


@pytest.mark.parametrize("what", USUAL_REPEATS)
def test_repeats_that_a_group_has_always_had_are_no_streak(what):
    hours = pd.date_range(day(0), periods=24 * 50, freq="h")
    table = pd.DataFrame(
        {"day": hours.normalize(), "y": USUAL_REPEATS[what](np.random.default_rng(0), hours)}
    )
    results = [rf.check(table, "y", batch="day", as_of=day(number)) for number in range(43, 50)]
    assert not any(result.evidence.streaks for result in results)
