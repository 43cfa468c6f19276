"""With a store, every row that came or changed since the last run counts."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from robustframe.checks.acceptance import accept_stored
from robustframe.formats import run_state, store
from tests.checks.orders import PER_DAY, check, flagged_ids, orders
from tests.checks.shop import ROWS, day, night, scaled, shop
from tests.checks.test_store import VERSION_1


@pytest.fixture
def tonight(tmp_path):
    """The check of a table on day 35, in a store that has judged the sound shop up to day 33."""
    assert night(shop(), 33, store=tmp_path).status == "pass"
    return lambda table, number=35, **options: night(table, number, store=tmp_path, **options)


def late(table, number, count=3):
    return table[table.day == day(number)][:count].assign(id=lambda rows: -1 - rows.id)


def test_a_load_that_no_run_has_seen_counts(hosted, tonight):
    result = tonight(hosted(scaled(shop(), shop().day == day(34), 100)))
    assert (result.failures, result.rows) == (("event",), 2 * ROWS)
    assert result.reasons == ("On 5 July 2025, all 126 rows are ×100 what was expected.",)


def test_a_retry_of_a_failed_run_fails_and_the_next_night_moves_on(tonight):
    table = scaled(shop(37), shop(37).id == 34 * ROWS, 100)
    assert [flagged_ids(tonight(table, number)) for number in (35, 35, 36)] == [[34 * ROWS]] * 2 + [[]]


def test_a_first_run_and_a_rerun_judge_the_newest_load(tmp_path):
    table = scaled(shop(), shop().day == day(20), 100)
    runs = [night(table, store=tmp_path) for _ in range(2)]
    assert [(run.status, run.rows) for run in runs] == [("pass", ROWS)] * 2


def test_late_rows_count_and_the_rest_of_their_load_does_not(hosted, tonight):
    table, rows = shop(), late(shop(), 20)
    result = tonight(hosted(pd.concat([table, scaled(rows, rows.id < 0, 100)], ignore_index=True)))
    assert (result.failures, flagged_ids(result)) == (("flagged",), sorted(rows.id))
    assert 2 * ROWS + 3 <= result.rows < 2 * ROWS + 12


def test_sound_late_rows_pass(tonight):
    result = tonight(pd.concat([shop(), late(shop(), 20), late(shop(), 33)]))
    assert result.status == "pass"
    assert "late or changed rows" in str(result)


@pytest.mark.parametrize("number", [0, 2, 20, 33])
def test_a_rewritten_load_fails(hosted, tonight, number):
    assert tonight(hosted(scaled(shop(), shop().day == day(number), 100))).status == "fail"


@pytest.mark.parametrize("number", [1, 20])
def test_an_old_load_that_was_sent_again_or_cut_fails(hosted, tonight, number):
    table = shop()
    assert tonight(
        hosted(pd.concat([table, table[table.day == day(number)]], ignore_index=True))
    ).failures == ("size",)
    assert tonight(hosted(table[(table.day != day(number)) | (table.id % ROWS < 54)])).failures == ("size",)


def test_a_load_that_has_been_completed_passes(tmp_path):
    assert night(shop()[: 35 * ROWS - 54], 34, store=tmp_path).failures == ("size",)
    assert night(shop(), store=tmp_path).status == "pass"


def test_no_changed_row_is_missed_however_many_there_are(tmp_path):
    table = shop(noise=0.02)
    night(table, 34, store=tmp_path)
    changed = (np.random.default_rng(0).random(len(table)) < 0.1) & (table.day < day(35))
    result = night(table.assign(total=table.total + 0.01 * changed), store=tmp_path)
    assert result.audited.robust_newest[changed].all()
    assert result.rows < 2 * changed.sum()


def test_the_rounding_of_a_sum_and_a_rolling_window_change_nothing(tonight):
    table = shop().assign(total=lambda table: table.total * (1 + 2e-16))[lambda table: table.day > day(1)]
    assert (result := tonight(table)).rows == 2 * ROWS
    assert result.status == "pass"


def test_where_most_rows_have_changed_all_count(tonight):
    table = scaled(shop(), shop().id >= 0, 3)
    result = tonight(scaled(table, table.id == 500, 10))
    assert (result.rows, flagged_ids(result)) == (len(table), [500])
    assert "every row of the table counts" in result.reasons[0]


def test_a_backfill_gives_that_nights_verdict_and_leaves_the_next_run_alone(tonight):
    table = scaled(shop(37), shop(37).id == 25 * ROWS, 100)
    tonight(table)
    assert (flagged_ids(backfill := tonight(table, 25)), backfill.rows) == ([25 * ROWS], ROWS)
    assert (tonight(table, 36).status, tonight(table, 36).rows) == ("pass", ROWS)


def test_the_ledger_is_bounded_and_still_sees_its_oldest_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(run_state, "_MOST_LOADS", 10)
    night(shop(), 33, store=tmp_path)
    (run,) = store.newest_first(store.list_files(tmp_path, "total"), "total")
    assert len(run.read().state.ledger.labels) == 10
    assert night(shop(), 34, store=tmp_path).rows == ROWS
    assert flagged_ids(night(scaled(shop(), shop().id == 700, 100), store=tmp_path)) == [700]


def test_a_runs_file_does_not_grow_with_the_rows(tmp_path):
    sizes = [
        Path(night(shop(days), days - 1, store=tmp_path, name=days).path).stat().st_size for days in (40, 200)
    ]
    assert sizes[1] < 1.2 * sizes[0] < 60_000


def test_a_store_of_the_first_format_goes_on_as_a_new_one_does(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    options = {"batch": "day", "key": "id", "store": tmp_path}
    with pytest.raises(rf.RobustFrameError, match="Run the check again"):
        accept_stored(tmp_path, "total", None)
    rerun = check(orders(wrong=[239]), **options)
    assert (rerun.failures, rerun.summary()["new"]) == (("flagged",), 0)
    accept_stored(tmp_path, "total", "seen")
    assert check(orders(wrong=[239]), **options).status == "pass"
    assert flagged_ids(check(orders(wrong=[50, 239]), **options)) == [50, 239]
    assert (tmp_path / "total/first.parquet").read_bytes() == (VERSION_1 / "total/first.parquet").read_bytes()


def test_a_run_of_the_first_format_tells_which_loads_it_saw(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "store")
    result = check(
        orders(22, wrong=[245]), batch="day", key="id", store=tmp_path / "store", as_of="2025-03-22"
    )
    assert (result.rows, flagged_ids(result), len(rf.history(tmp_path / "store"))) == (2 * PER_DAY, [245], 2)
