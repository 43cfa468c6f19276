"""A history that was rewritten or deleted since the last run, and the losses that are usual for a table."""

import pandas as pd
import pytest

from tests.checks.shop import ROWS, day, night, scaled, shop

SHOP = shop(45)


@pytest.fixture
def tonight(tmp_path):
    """The check of a table, in a store that has judged the sound shop up to day 34."""
    night(SHOP, 34, store=tmp_path)
    return lambda table, number=35, **options: night(table, number, store=tmp_path, **options)


@pytest.mark.parametrize(("factor", "words"), [(100, "×100 what"), (0, "all zero"), (-1, "×-1 what")])
def test_a_rewritten_history_fails_and_names_its_factor(hosted, tonight, factor, words):
    result = tonight(hosted(scaled(SHOP, SHOP.id >= 0, factor)))
    assert result.failures[0] == "change"
    assert words in result.reasons[0]


def test_a_history_that_is_computed_anew_at_its_level_only_warns(tonight):
    assert tonight(scaled(SHOP, SHOP.id >= 0, 1.02)).status == "warn"


REVISED = {
    "rewritten": scaled(SHOP, SHOP.id >= 0, 100),
    "cut to two days": SHOP[SHOP.day >= day(34)],
    "a product purged": SHOP[SHOP["product"] != "p05"],
    "a load gone": SHOP[SHOP.day != day(20)],
}


@pytest.mark.parametrize("what", REVISED)
def test_a_revised_history_fails_until_it_is_accepted(tonight, what):
    results = [tonight(REVISED[what], number) for number in (35, 35, 36)]
    assert [result.status for result in results] == ["fail"] * 3
    results[-1].accept()
    assert [tonight(REVISED[what], number).status for number in (36, 37)] == ["pass"] * 2


@pytest.mark.parametrize("what", REVISED)
def test_a_history_that_is_restored_passes(tonight, what):
    tonight(REVISED[what])
    assert tonight(SHOP, 36).status == "pass"


def test_lost_rows_are_blamed_on_their_own_loads(tonight):
    assert tonight(SHOP[(SHOP.day >= day(35)) | (SHOP.id % ROWS >= 36) | (SHOP.day == day(0))]).reasons == (
        "Since the last run, the table has lost 1,224 rows of 34 loads, such as 36 of the load 2025-06-02.",
    )


def test_a_few_rows_that_leave_every_night_warn_once(tonight):
    tables = {number: SHOP.drop(range(500, 500 + 40 * (number - 34), 10)) for number in range(35, 39)}
    assert [tonight(table, number).status for number, table in tables.items()] == ["warn"] + ["pass"] * 3


def test_a_window_that_rolls_into_its_oldest_load_passes(tonight):
    statuses = [tonight(SHOP[(number - 34) * ROWS + 100 :], number).status for number in (35, 36, 37)]
    assert statuses == ["pass"] * 3


def test_a_window_that_drops_a_week_at_a_time_warns_the_first_time(tonight):
    statuses = [
        tonight(SHOP[first * ROWS :], number).status for first, number in ((7, 35), (7, 42), (14, 43))
    ]
    assert statuses == ["warn", "pass", "pass"]


def test_taking_the_second_copy_out_of_a_failed_load_is_no_loss(tonight):
    assert tonight(pd.concat([SHOP, SHOP[SHOP.day == day(35)]])).failures == ("size",)
    assert tonight(SHOP, 36).status == "pass"


def test_a_check_that_reads_a_further_column_still_sees_a_rewritten_load(tonight):
    table = SHOP.assign(weight=1.0)
    assert not tonight(scaled(table, table.day == day(20), 100), weights="weight")
    assert tonight(table, weights="weight").status == "pass"
