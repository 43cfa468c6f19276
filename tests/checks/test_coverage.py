"""Whether all rows and groups are there, and were checked, as far as is usual for the table."""

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.checks.shop import ROWS, day, night, shop


def blanked(table, column, rows):
    return table.assign(**{column: table[column].mask(rows)})


def stores(days=36, count=20, seed=0):
    """One total for each store and day."""
    table = pd.MultiIndex.from_product(
        [pd.date_range(day(0), periods=days), [f"store {number}" for number in range(count)]],
        names=["day", "store"],
    ).to_frame(index=False)
    return table.assign(total=np.random.default_rng(seed).uniform(950, 1050, len(table)))


def store_night(table, number=35, **options):
    return night(table, number, x=None, by="store", **options)


@pytest.mark.parametrize("column", ["total", "quantity", "product"])
def test_nulls_that_were_never_there_fail_with_one_reason(hosted, column):
    table = shop()
    result = night(hosted(blanked(table, column, (table.day == day(35)) & (table.id % 5 < 2))))
    assert (result.failures, len(result.reasons)) == (("coverage",), 1)
    assert "51 of 126 rows" in result.reasons[0]


def test_one_unchecked_row_warns_where_the_history_has_none(hosted):
    result = night(hosted(blanked(shop(), "total", shop().id == 35 * ROWS)))
    assert (result.status, result.checked) == ("warn", ROWS - 1)


@pytest.mark.parametrize("share", [0.005, 0.1, 0.4])
def test_a_usual_share_of_nulls_passes(share):
    table = blanked(shop(50), "total", np.random.default_rng(1).random(50 * ROWS) < share)
    statuses = [night(table, number).status for number in range(35, 50)]
    assert statuses.count("pass") >= 14


def test_nulls_that_are_usual_on_sundays_are_not_on_a_tuesday():
    table = shop(58)
    some = table.id % 5 < 2
    table = blanked(table, "total", some & ((table.day.dt.day_of_week == 6) | (table.day == day(51))))
    assert [night(table, number).status for number in (49, 51)] == ["pass", "fail"]


def test_nulls_that_stay_do_not_soon_become_usual():
    table = blanked(shop(56), "total", lambda total: (total.index >= 35 * ROWS) & (total.index % 5 < 2))
    assert "pass" not in {night(table, number).status for number in range(35, 56, 4)}


def test_without_batch_the_run_before_shows_what_is_usual(tmp_path):
    runs = [
        night(table, batch=None, store=tmp_path)
        for table in (shop(), blanked(shop(), "total", shop().id % 5 < 2))
    ]
    assert [run.failures for run in runs] == [(), ("coverage",)]


@pytest.mark.parametrize(("sparse", "status"), [(2, "pass"), (15, "warn")])
def test_sparse_series_warn_only_where_they_are_most_of_the_load(sparse, status):
    table = stores(60)
    rare_sales = np.random.default_rng(1).random(len(table)) < 0.15
    result = store_night(
        table.assign(total=table.total.mask(table.index % 20 < sparse, 1.0 * rare_sales)), 59
    )
    assert (result.status, "too_sparse" in str(result)) == (status, True)


def test_a_store_that_always_sends_is_missed_and_named(hosted):
    result = store_night(hosted(stores()[:-1]))
    assert (result.failures, result.reasons) == (
        ("coverage",),
        ("store store 19 sent nothing in the load 2025-07-06.",),
    )


@pytest.mark.parametrize("since", [35, 25])
def test_a_store_that_sends_twice_is_named_without_a_key(hosted, since):
    again = stores()[lambda table: (table.store == "store 19") & (table.day >= day(since))]
    result = store_night(hosted(pd.concat([stores(), again], ignore_index=True)))
    assert result.reasons == ("store store 19 sent several rows in one load, where one is usual.",)


def test_a_store_that_stays_away_fails_three_nights_and_then_warns_for_a_month():
    table = stores(70)[lambda table: (table.store != "store 3") | (table.day < day(35))]
    assert [store_night(table, number).status for number in (35, 37, 38, 60, 69)] == [
        *["fail", "fail", "warn", "warn", "pass"]
    ]


def test_labels_that_turn_upper_case_are_named_in_one_reason(hosted):
    table = stores()
    table.loc[table.index[-8:], "store"] = table.store.str.upper()
    result = store_night(hosted(table))
    assert (result.failures, len(result.reasons)) == (("coverage",), 1)
    assert all(name in result.reasons[0] for name in ("store 12", "store 19", "STORE 12", "STORE 19"))


def test_a_store_that_closes_on_sundays_is_missed_on_a_tuesday_alone():
    table = stores(52)[lambda table: (table.store != "store 3") | (table.day.dt.day_of_week != 6)]
    assert store_night(table, 49).status == "pass"
    assert store_night(table[(table.store != "store 3") | (table.day != day(51))], 51).failures == (
        "coverage",
    )


def test_stores_that_drop_out_every_night_are_usual():
    table = stores(50, count=300).sample(frac=0.99, random_state=0)
    assert not any("coverage" in store_night(table, number).failures for number in range(40, 50))


def test_rare_products_are_not_missed_and_the_best_sellers_are():
    rng = np.random.default_rng(0)
    table = shop(60).assign(
        product=rng.zipf(1.3, 60 * ROWS).clip(max=40), total=lambda table: 3.0 * table.quantity
    )
    assert sum("coverage" in night(table, number).failures for number in range(40, 60)) == 0
    gone = table.assign(product=table["product"].mask((table.day == day(59)) & (table["product"] == 2), 1))
    assert night(gone, 59).reasons[0].startswith("product 2 sent nothing")


def test_a_new_product_is_named_as_unchecked_or_judged_against_the_others(hosted):
    table = shop()
    table.loc[table.index[-1], ["product", "total"]] = ["novel", 100 * table.total.iloc[-1]]
    result = night(hosted(table))
    assert (result.status, result.reasons) == (
        "warn",
        ("product novel is new, so its 1 row could not be checked.",),
    )
    assert night(hosted(table), fallback=[]).failures == ("flagged",)


def test_a_quantity_that_a_product_never_had_is_no_plain_pass(hosted):
    table = shop()
    table.loc[table["product"] == "p17", ["quantity", "total"]] = [1, 9.5]
    table.loc[table.index[-1], ["quantity", "total"]] = [2, 1900.0]
    assert night(hosted(table)).status != "pass"


def test_small_weekend_loads_seldom_fail():
    rng, days = np.random.default_rng(0), pd.date_range(day(0), periods=240)
    labels = days.repeat(rng.poisson(np.where(days.day_of_week >= 5, 6, 120)))
    table = pd.DataFrame({"day": labels, "total": rng.uniform(90, 110, len(labels))})
    nights = [each for each in table.day.unique()[35:] if each.day_of_week in (0, 5, 6)]
    assert sum(not rf.check(table, "total", batch="day", as_of=each) for each in nights) <= 1
