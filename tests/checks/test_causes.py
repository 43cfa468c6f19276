"""Events, lasting changes and a table's habits, each named once."""

import numpy as np
import pandas as pd
import pytest

from tests.checks.orders import flagged_ids
from tests.checks.shop import ROWS, day, night, scaled, shop


def from_day(number, factor, days=70, **keywords):
    table = shop(days, **keywords)
    return scaled(table, (table["product"] == "p05") & (table.day >= day(number)), factor)


@pytest.mark.parametrize("batch", ["day", "number"])
@pytest.mark.parametrize(("factor", "noise"), [(100, 0.0), (100, 0.05), (1.2, 0.0)])
def test_a_load_that_moved_as_a_whole_is_one_reason(hosted, batch, factor, noise):
    table = shop(noise=noise).assign(number=lambda table: table.id // ROWS)
    result = night(hosted(scaled(table, table.day == day(35), factor)), batch=batch)
    assert (result.failures, len(result.reasons)) == (("event",), 1)
    assert f"ll 126 rows are ×{factor}" in result.reasons[0] or noise


def test_a_load_that_stays_moved_is_still_one_reason():
    table = shop(37, noise=0.05)
    result = night(scaled(table, table.day >= day(35), 1.5), 36)
    assert (result.failures, len(result.reasons)) == (("change",), 1)


def test_the_first_night_of_a_change_names_its_group_and_factor():
    [text] = night(from_day(35, 100)).findings["text"]
    assert text.startswith("In 7 rows of product p05, total is about 100 times what is expected")


@pytest.mark.parametrize("factor", [0, 100])
def test_a_load_whose_x_is_wrong_along_with_y_fails(hosted, factor):
    table = scaled(shop(), shop().day == day(35), factor)
    table.loc[table.day == day(35), "quantity"] *= factor
    assert night(hosted(table)).failures == ("event",)


def test_a_change_that_is_over_is_told_where_no_run_has_seen_it():
    table = shop(60)[["day", "product"]].drop_duplicates()
    table["total"] = np.random.default_rng(0).uniform(98, 102, len(table))
    table = scaled(table, (table["product"] == "p05") & table.day.between(day(30), day(39)), 2)
    assert "p05 was ×" in str(night(table, x=None, batch=None, time="day").reasons)
    assert night(table, 59, x=None).status == "pass"


@pytest.mark.parametrize("form", ["orders_%Y-%m-%d.csv", "%Y%m%d"])
def test_labels_that_hold_a_date_act_as_time(hosted, form):
    table = from_day(35, 1.35, days=41)
    labels = table.day.dt.strftime(form)
    result = night(hosted(table.assign(day=labels.astype(int) if form[0] == "%" else labels)), 40)
    assert (result.status, result.reasons) == ("warn", ("product p05 has been ×1.35 since 6 July 2025.",))


def test_min_ratio_and_side_excuse_an_event_as_they_do_a_row():
    table = scaled(shop(), shop().day == day(35), 1.2)
    assert [night(table, **options).status for options in ({"min_ratio": 1.5}, {"side": "low"})] == [
        "pass"
    ] * 2


def test_a_holiday_is_one_reason_however_it_shows():
    table = shop(noise=0.05)
    result = night(scaled(table, table.day == day(35), 0.3)[:-72])
    assert (result.failures, len(result.reasons)) == (("event", "size"), 1)


def test_time_that_is_given_takes_the_place_of_batch():
    table = shop().assign(sold=lambda table: table.day - pd.Timedelta(days=1))
    assert (night(table).options.time, night(table, time="sold").options.time) == ("day", "sold")


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_a_new_price_fails_briefly_then_warns_for_a_month(noise):
    table = from_day(35, 1.35, noise=noise)
    results = [night(table, number) for number in (35, 38, 60, 69)]
    assert [result.status for result in results] == ["fail", "warn", "warn", "pass"]
    assert results[2].reasons[0].startswith("product p05 has been ×1.3")
    assert results[2].reasons[0].endswith("since 6 July 2025.")


def test_errors_are_still_found_at_the_new_price(hosted):
    table = from_day(35, 1.35, days=46)
    assert flagged_ids(night(hosted(scaled(table, table.id == 45 * ROWS + 5, 2)), 45)) == [45 * ROWS + 5]


def test_a_product_that_stays_in_cents_fails_for_good(hosted):
    table = hosted(from_day(35, 100, days=100))
    assert [night(table, number).failures for number in (36, 40, 99)] == [("change",)] * 3


@pytest.mark.parametrize(
    ("factor", "status"), [(10, "fail"), (0.11, "warn"), (80, "fail"), (0.012, "fail"), (40, "warn")]
)
def test_only_a_step_that_looks_like_another_unit_keeps_failing(factor, status):
    assert night(from_day(35, factor), 45).status == status


def half_price(noise=0.0):
    table = shop(40, noise=noise)
    return scaled(table, np.random.default_rng(5).random(len(table)) < 0.2, 0.5)


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_what_the_history_shows_every_night_is_usual(noise):
    assert [night(half_price(noise), number).status for number in range(33, 40)] == ["pass"] * 7


@pytest.mark.parametrize("factor", [1.5, 0.75, 0.1, 0])
def test_what_the_history_never_shows_is_not(hosted, factor):
    table, row = half_price(), 35 * ROWS + 17
    table.loc[row, "total"] = factor * shop().total[row]
    result = night(hosted(table))
    assert (result.failures, flagged_ids(result)) == (("flagged",), [row])


def test_the_audited_table_has_the_same_flags():
    table = half_price()
    result = night(scaled(table, table.id == 35 * ROWS, 3))
    assert (
        result.audited.query("robust_newest and robust_outlier").id.tolist()
        == flagged_ids(result)
        == [35 * ROWS]
    )


def test_a_habit_excuses_neither_a_far_larger_share_nor_another_group():
    tonight = shop(40).day == day(35)
    assert (
        night(
            scaled(
                half_price(),
                tonight & (half_price().id % 3 == 0) & (half_price().total == shop(40).total),
                0.5,
            )
        ).status
        == "fail"
    )
    table = scaled(shop(), (shop()["product"] == "p03") & (shop().id % 5 == 0), 0.5)
    assert flagged_ids(night(scaled(table, table.id == 35 * ROWS + 1, 0.5))) == [35 * ROWS + 1]


def test_a_heavy_tail_seldom_fails_a_night_and_a_slip_still_does():
    table = shop(70)
    table["total"] *= np.exp(0.03 * np.random.default_rng(0).standard_t(3, len(table)))
    assert sum(not night(table, number) for number in range(40, 70)) <= 2
    assert night(scaled(table, table.id == 69 * ROWS, 10), 69).failures == ("flagged",)


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_infinite_values_never_become_usual(noise):
    table = shop(noise=noise)
    table.loc[np.random.default_rng(0).random(len(table)) < 0.35, "total"] = np.inf
    result = night(table)
    assert "flagged" in result.failures
    assert len(flagged_ids(result)) == np.isinf(table.total[table.day == day(35)]).sum()
