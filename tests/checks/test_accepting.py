"""An acceptance holds for that value, event or change alone, and is on record."""

import datetime
import json

import pandas as pd
import pyarrow.parquet as pq
import pytest

import robustframe as rf
from robustframe.checks.acceptance import accept_stored
from robustframe.cli.main import execute
from tests.checks.shop import PRODUCTS, ROWS, day, night, scaled, shop
from tests.checks.test_causes import from_day

ROW = 35 * ROWS + 3


def reading(value):
    table = shop()
    return table.assign(total=table.total.mask(table.id == ROW, value))


@pytest.mark.parametrize("key", [None, "id"])
def test_a_row_is_accepted_with_its_value(hosted, tmp_path, key):
    def run(value):
        return night(hosted(reading(value)), key=key, store=tmp_path)

    value = 1.3 * shop().total[ROW]
    run(value).accept()
    assert (run(value).status, run(value).summary()["accepted"]) == ("pass", 1)
    assert [run(other).failures for other in (-9e9, value + 1)] == [("flagged",)] * 2


@pytest.mark.parametrize("listed", ["run", "frame", "csv", "keys"])
def test_a_listed_row_is_not_accepted_at_any_value(tmp_path, listed):
    first = night(reading(77.7), key="id", store=tmp_path)
    first.flagged.to_csv(tmp_path / "seen.csv")
    accept = {
        "run": first.path,
        "frame": first.flagged,
        "csv": tmp_path / "seen.csv",
        "keys": first.flagged[["id"]],
    }
    statuses = [night(reading(value), key="id", accept=accept[listed]).status for value in (77.7, -9e9)]
    assert statuses == ["pass", "fail"]


def test_a_store_holds_a_listed_key_to_the_value_that_it_first_had(tmp_path):
    options = {"key": "id", "accept": shop()[["id"]][ROW : ROW + 1], "store": tmp_path}
    assert [night(reading(value), **options).status for value in (77.7, 777, 77.7)] == [
        "pass",
        "fail",
        "pass",
    ]


def test_an_event_is_accepted_at_its_time_and_size(tmp_path):
    def run(factor, number=35):
        return night(scaled(shop(37), shop(37).day == day(number), factor), number, store=tmp_path)

    run(1.2).accept(note="a surcharge for the festival")
    assert run(1.2).status == "pass"
    assert "(a surcharge for the festival): On 6 July 2025, all 126 rows" in run(1.2).notes[0]
    assert (run(100).failures, run(1.2, 36).failures) == (("event",), ("event",))


def test_an_accepted_event_does_not_cover_a_row_that_goes_wrong_later(hosted, tmp_path):
    table = scaled(shop(), shop().day == day(35), 1.2)
    night(hosted(table), store=tmp_path).accept()
    assert night(hosted(scaled(table, table.id == ROW, -1e8)), store=tmp_path).failures == ("flagged",)


@pytest.mark.parametrize(("factor", "status"), [(1.35, "warn"), (100, "fail")])
def test_a_change_is_accepted_for_good_and_the_next_is_not(tmp_path, factor, status):
    table = from_day(35, factor, noise=0.02)
    result = night(table, 40, store=tmp_path)
    result.accept()
    assert [result.status, *(night(table, number, store=tmp_path).status for number in (41, 50))] == [
        status,
        "pass",
        "pass",
    ]
    again = scaled(table, (table["product"] == "p05") & (table.day > day(50)), 2)
    assert "×2" in str(night(again, 55, store=tmp_path).reasons)


@pytest.mark.parametrize("factor", [1.35, 100])
@pytest.mark.parametrize("products", [["p05"], PRODUCTS], ids=["one", "all"])
def test_a_change_that_is_accepted_on_its_first_night_stays_so(tmp_path, factor, products):
    table = shop(40, noise=0.02)
    table = scaled(table, table["product"].isin(products) & (table.day >= day(35)), factor)
    night(table, store=tmp_path).accept()
    assert [night(table, number, store=tmp_path).reasons for number in range(36, 40)] == [()] * 4


def test_an_accepted_row_covers_no_change_that_begins_later_or_goes_further(tmp_path):
    table = scaled(shop(40), shop(40).id == 35 * ROWS + 5, 100)
    night(table, store=tmp_path).accept()
    of_product = table["product"] == "p05"
    later = scaled(table, of_product & (table.day >= day(36)), 100)
    further = scaled(shop(40), of_product & (table.day >= day(35)), 1000)
    assert [night(each, 39, store=tmp_path).failures for each in (later, further)] == [("change",)] * 2


def test_a_backfill_is_accepted_by_its_id_and_not_in_the_place_of_tonights_failure(tmp_path):
    night(reading(999), store=tmp_path, run_id="tonight")
    night(reading(999), 20, store=tmp_path, run_id="backfill")
    assert rf.history(tmp_path)["backfill"].tolist() == [False, True]
    assert accept_stored(tmp_path, "total", None).run_id == "tonight"
    assert accept_stored(tmp_path, "total", None, "backfill").run_id == "backfill"
    with pytest.raises(rf.RobustFrameError, match="no run 'other'"):
        accept_stored(tmp_path, "total", None, "other")


def test_a_failure_is_noted_until_it_is_mended_or_accepted(tmp_path):
    def noted(table, number):
        return "nor accepted: 2025-07-06." in str(night(table, number, store=tmp_path))

    wrong = scaled(shop(40), shop(40).id == ROW, 10)
    assert [noted(wrong, 35), noted(wrong, 36), noted(shop(40), 37)] == [False, True, False]
    result = night(scaled(shop(40), shop(40).id == 38 * ROWS, 10), 38, store=tmp_path)
    result.accept()
    assert "nor accepted" not in str(night(result.frame, 39, store=tmp_path))


@pytest.mark.parametrize("factor", [2, float("nan")])
def test_a_fault_becomes_usual_only_once_it_is_accepted(tmp_path, factor):
    table = shop(40)
    table = scaled(table, (table.day >= day(12)) & (table.id % 5 < 2), factor)
    results = [night(table, number, store=tmp_path) for number in (11, *range(12, 39, 2))]
    assert [result.passed for result in results] == [True] + [False] * 14
    results[-1].accept()
    assert night(table, 39, store=tmp_path).status == "pass"


def test_loads_that_stay_doubled_warn_until_that_is_accepted(tmp_path):
    table = shop(45)
    table = pd.concat([table, table[table.day >= day(35)]])
    results = [night(table, number, store=tmp_path) for number in range(35, 44)]
    assert results[-1].reasons == ("The loads have been ×2 their earlier size since 2025-07-06.",)
    results[-1].accept()
    assert night(table, 44, store=tmp_path).status == "pass"


def test_a_size_a_gap_and_an_absent_group_can_be_accepted_and_staleness_cannot(tmp_path):
    table = shop()[lambda t: (t.day != day(34)) & ((t.day < day(35)) | (t.id % 18 < 9))]
    result = night(table, 37, store=tmp_path, max_age="1d")
    assert result.failures == ("stale", "missing_loads", "coverage", "size")
    result.accept()
    assert night(table, 37, store=tmp_path, max_age="1d").failures == ("stale",)


def test_an_acceptance_is_on_record_and_disturbs_no_reader(tmp_path):
    night(shop(), 34, store=tmp_path)
    before, result = datetime.datetime.now(datetime.UTC), night(reading(999), store=tmp_path)
    assert "1 flagged row" in str(result.accept(note="a banquet"))
    runs = rf.history(tmp_path)
    assert (runs.status.tolist(), runs.note.fillna("none").tolist()) == (
        ["pass", "fail"],
        ["none", "a banquet"],
    )
    assert before < runs.accepted_at[1] < datetime.datetime.now(datetime.UTC)
    assert pq.read_table(tmp_path / "total")["id"].to_pylist() == [ROW]


def test_a_damaged_acceptance_is_named_and_accepts_nothing(tmp_path):
    night(reading(999), store=tmp_path).accept()
    next(tmp_path.glob("total/*.json")).write_text('{"name": "total"}')
    with pytest.warns(UserWarning, match="_accepted-.* is damaged"):
        assert night(reading(999), store=tmp_path).status == "fail"


def test_accepting_needs_a_store():
    with pytest.raises(rf.RobustFrameError, match="store"):
        night(reading(999)).accept()


def test_the_command_accepts_the_latest_run(tmp_path, capsys):
    reading(999).to_csv(tmp_path / "orders.csv", index=False)
    config = tmp_path / "checks.toml"
    config.write_text(
        'store = "audits"\n[[check]]\nname = "orders"\nsource = "orders.csv"\n'
        'y = "total"\nx = "quantity"\nby = "product"\nbatch = "day"\nas_of = 2025-07-06\n'
    )
    accept, run = ["accept", str(config), "orders", "--note", "a banquet"], ["run", str(config)]
    assert [execute(call) for call in (accept, run, [*accept[:2], "odrers"], accept, run)] == [2, 1, 2, 0, 0]
    assert "has no run of the check" in capsys.readouterr().err
    execute(["history", str(tmp_path / "audits")])
    assert ": a banquet" in capsys.readouterr().out
    execute(["history", str(tmp_path / "audits"), "--json"])
    assert [run["note"] for run in json.loads(capsys.readouterr().out)["runs"]] == ["a banquet", None]
