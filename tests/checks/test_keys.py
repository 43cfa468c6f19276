"""Rows identified by `key`: duplicates, accepted rows, and flags that are new."""

import decimal
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import robustframe as rf
from tests.checks.orders import check, flagged_ids, orders

AWKWARD = ["007", "7", "a/b", "..", "", None, "NA", 'a,"b"\nc']


def marked(result, mark):
    table = result.evidence.flagged.arrow
    return table.filter(table[f"robust_{mark}"])["id"].to_pylist()


def awkward_orders():
    table = orders(wrong=range(len(AWKWARD)))
    return table.assign(id=AWKWARD + [f"order {number}" for number in table.id[len(AWKWARD) :]])


def test_a_duplicate_fails(hosted):
    table = orders()
    result = check(hosted(pd.concat([table, table[5:6]], ignore_index=True)), key=["id", "product"])
    assert result.failures == ("duplicate_keys",)
    assert "in 2 rows, such as id=5, product=salt" in str(result)


@pytest.mark.parametrize(("row", "twin", "status"), [(0, 1, "pass"), (239, 1, "fail"), (239, 238, "fail")])
def test_only_duplicates_in_the_newest_load_count(hosted, row, twin, status):
    assert check(hosted(orders().replace({"id": {row: twin}})), key="id", batch="day").status == status


def test_keys_may_be_string_views():
    table = pa.table(awkward_orders())
    views = table.set_column(0, "id", table["id"].cast(pa.string_view()))
    result = check(pa.concat_tables([views, views[:1]]), key="id", accept=views[1:])
    assert result.failures == ("duplicate_keys", "flagged")
    assert str(result).count("id=007") == 3


def test_a_key_that_each_load_repeats_is_explained():
    table = orders().assign(id=lambda table: table.id % 12)
    assert "add 'day' to key" in str(check(table, key="id", batch="day"))
    assert check(table, key=["id", "day"], batch="day").status == "pass"


def test_accepted_rows_are_on_record_but_do_not_count(hosted):
    frame = hosted(orders(wrong=[7, 100]))
    some = check(frame, key="id", accept=pl.DataFrame({"id": [7, 7, 8]}))
    assert (some.status, flagged_ids(some), marked(some, "accepted")) == ("fail", [7, 100], [7])
    assert "id=7," not in str(some)
    every = check(frame, key="id", accept=some.flagged)
    assert (every.status, len(every.flagged)) == ("pass", 2)


def test_a_stored_run_serves_as_the_accepted_rows(tmp_path):
    table = awkward_orders().set_index(["id", "day"])
    first = check(table, key=["id", "day"], store=tmp_path)
    assert first.status == "fail"
    assert check(table, key=["id", "day"], accept=first.path).status == "pass"


@pytest.mark.parametrize("key", AWKWARD)
def test_a_key_in_a_csv_file_accepts_that_row_alone(tmp_path, key):
    pl.DataFrame({"id": [key], "note": "seen"}).write_csv(tmp_path / "seen.csv", include_bom=True)
    assert marked(check(awkward_orders(), key="id", accept=tmp_path / "seen.csv"), "accepted") == [key]


@pytest.mark.parametrize(
    "typed",
    [
        lambda ids: ids,
        lambda ids: ids + 2**62,
        lambda ids: ids / 10,
        lambda ids: (ids / 10).astype("float32"),
        lambda ids: ids.map(lambda number: decimal.Decimal(number) / 100),
        lambda ids: ids.astype(str).astype("category"),
        lambda ids: pd.to_datetime(ids, unit="D"),
        lambda ids: pd.to_datetime(ids, unit="D").dt.date,
        lambda ids: pd.to_datetime(ids, unit="ms"),
        lambda ids: pd.to_datetime(ids, unit="h", utc=True).dt.tz_convert("Europe/Berlin"),
    ],
    ids=[
        "int",
        "large",
        "float",
        "float32",
        "decimal",
        "category",
        "midnight",
        "date",
        "time",
        "zone",
    ],
)
def test_keys_of_any_type_survive_a_csv_file(tmp_path, typed):
    table = orders(wrong=[7, 8]).assign(code=lambda table: typed(table.id), open=True)
    table[7:8].to_csv(tmp_path / "seen.csv")
    assert marked(check(table, key=["code", "open"], accept=tmp_path / "seen.csv"), "accepted") == [7]


@pytest.mark.parametrize("listed", [[7.0, None], ["7.0", ""], [" 7 "], ["007"]])
def test_a_number_is_recognised_however_it_was_written(listed):
    assert check(orders(wrong=[7]), key="id", accept=pa.table({"id": listed})).status == "pass"


def test_a_uuid_is_recognised_by_its_text():
    codes = pa.array([uuid.UUID(int=number).bytes for number in range(240)], pa.uuid())
    table, seen = pa.table(orders(wrong=[7, 8])).append_column("code", codes), [str(uuid.UUID(int=7))]
    assert marked(check(table, key="code", accept=pa.table({"code": seen})), "accepted") == [7]


def test_a_number_does_not_accept_a_code_with_leading_zeros():
    assert marked(check(awkward_orders(), key="id", accept=pd.DataFrame({"id": [7]})), "accepted") == ["7"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("seen.csv", None, "accept: No file matches"),
        ("seen.csv", "ids\n7\n", "accept: .* no column 'id'"),
        ("seen.csv", "id\nseven\n", "accept: the keys in column 'id'.*seven"),
    ],
)
def test_an_unusable_file_is_explained(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(rf.RobustFrameError, match=message):
        check(orders(wrong=[7]), key="id", accept=tmp_path / name)


def test_a_file_with_only_a_header_accepts_nothing(tmp_path):
    (tmp_path / "seen.csv").write_text("id\n")
    assert check(orders(wrong=[7]), key="id", accept=tmp_path / "seen.csv").status == "fail"


def test_flags_are_new_since_the_run_before(hosted, tmp_path):
    def new(run_id, wrong):
        return marked(check(hosted(orders(wrong=wrong)), key="id", store=tmp_path, run_id=run_id), "new")

    assert new("z", [7]) == [7]
    assert new("y", [7, 8]) == [8]
    assert new("y", [7, 8]) == [8]
    assert new("x", []) == []
    assert new("w", [7]) == [7]
    assert rf.history(tmp_path)["new"].tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    "before", [lambda table: table.drop(columns="id"), lambda table: table.assign(id="a")]
)
def test_a_key_that_the_run_before_did_not_have_makes_every_flag_new(tmp_path, before):
    check(before(orders(wrong=[7])), store=tmp_path)
    assert marked(check(orders(wrong=[7]), key="id", store=tmp_path), "new") == [7]


def test_accepted_keys_that_match_no_row_are_counted(hosted, tmp_path):
    table = orders(wrong=[7]).assign(id=lambda table: "-A" + table.id.astype(str))
    (tmp_path / "a.csv").write_text("id\n'-A7\n-A8\n-A8\n-A9 \n")
    result = check(hosted(table), key="id", accept=tmp_path / "a.csv")
    assert "240 rows checked, 0 flagged, 1 accepted." in str(result)
    assert "match no row: 1, such as id=-A9 " in str(result)


def test_accepted_keys_may_stand_between_semicolons(tmp_path):
    (tmp_path / "a.csv").write_text("id;why\n7;known\n")
    assert check(orders(wrong=[7]), key="id", accept=tmp_path / "a.csv").status == "pass"
