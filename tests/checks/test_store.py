"""The store: one whole, self-describing file for each run."""

import datetime
import json
import os
import signal
import time
from pathlib import Path
from urllib.parse import quote

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import robustframe as rf
from robustframe.formats import store
from robustframe.formats.audit_file import read_audit_file
from tests.checks.orders import check, orders
from tests.checks.test_keys import AWKWARD, awkward_orders
from tests.object_store import KEY, SECRET, s3, s3_server  # noqa: F401
from tests.python_process import finish, start
from tests.tables import shuffled

# Written when the format was first published. It must never be written again.
VERSION_1 = Path(__file__).parent / "version_1"


def footer(path):
    return json.loads(pq.read_metadata(path).metadata[b"robustframe"])


def digest(frame, store, **options):
    return footer(check(frame, store=store, batch="day", **options).path)["digest"]


def test_a_run_describes_itself(tmp_path):
    before = datetime.datetime.now(datetime.UTC)
    result = check(orders(wrong=[3, 239]), batch="day", min_ratio=1.5, store=tmp_path, run_id="monday")
    assert Path(result.path) == tmp_path / "total" / "monday.parquet"
    assert pd.read_parquet(result.path)["id"].to_dict() == {239: 239}
    found = footer(result.path)
    assert found.items() >= {"format_version": 1, "status": "fail", "status_counts": {"ok": 12}}.items()
    assert (
        found["options"].items()
        >= {"by": ["product"], "batch": "day", "train": None, "scope": "table"}.items()
    )
    assert found["learned"].keys() == {"spread", "skew", "prior"}
    assert before <= datetime.datetime.fromisoformat(found["time"]) <= datetime.datetime.now(datetime.UTC)


def test_history_lists_runs_oldest_first_and_a_retry_replaces_its_run(tmp_path):
    for name, run_id, wrong in [("b", "2", [1]), ("a", "1", [1, 2]), ("b", "2", []), ("b", None, [1])]:
        last = check(orders(wrong=wrong), store=tmp_path, name=name, run_id=run_id)
    rf.write_flagged(last.audited, tmp_path / "b" / "no run.parquet")
    assert rf.history(tmp_path)[["name", "run_id", "status", "flagged"]].to_numpy().tolist() == [
        ["a", "1", "fail", 2],
        ["b", "2", "pass", 0],
        ["b", last.run_id, "fail", 1],
    ]


def test_an_empty_store_has_an_empty_history_and_a_missing_one_has_none(tmp_path):
    assert rf.history(tmp_path).dtypes.equals(rf.history(VERSION_1).dtypes)
    with pytest.raises(rf.RobustFrameError, match="no store"):
        rf.history(tmp_path / "audtis")


def test_a_quiet_day_and_a_day_with_flags_read_as_one_dataset(hosted, tmp_path):
    for run_id, wrong in enumerate([[], [239]]):
        table = orders(wrong=wrong).astype({"product": object})
        check(hosted(table), batch="day", key="id", store=tmp_path, run_id=run_id)
    quiet, busy = (pq.read_table(path) for path in sorted(tmp_path.glob("total/*")))
    assert (len(quiet), quiet.schema) == (0, busy.schema)
    files = f"{tmp_path}/total/*.parquet"
    assert pq.read_table(tmp_path / "total")["product"].to_pylist() == ["salt"]
    assert pl.read_parquet(files)["product"].to_list() == ["salt"]
    assert duckdb.read_parquet(files).select("product").fetchall() == [("salt",)]


def test_keys_come_back_as_they_were(hosted, tmp_path):
    result = check(hosted(awkward_orders()), key="id", store=tmp_path)
    assert set(pq.read_table(result.path)["id"].to_pylist()) == set(AWKWARD)


@pytest.mark.parametrize("located", [str, Path.as_uri])
def test_any_label_stays_inside_the_store(tmp_path, located):
    store = tmp_path / "a" / "b" / "store"
    labels = [
        "scheduled__2025-03-01T00:00:00+00:00",
        "../../x",
        "/x",
        "..",
        ".",
        "a/b",
        "a%2Fb",
        "a\\b",
        "_a",
        "a=b",
    ]
    labels += ["*?#", "投票数", "a b", "a\0", "長" * 300, "長" * 301]
    for label in labels:
        check(orders(wrong=[7]), store=located(store), name=label, run_id=label, key="id")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.parents[1] for path in files] == [store] * len(labels)
    runs = rf.history(located(store))
    assert runs["run_id"].tolist() == runs["name"].tolist() == labels
    assert len(pq.read_table(store)) == len(labels)


def test_the_digest_depends_on_no_engine_order_or_other_column(hosted, tmp_path):
    table = orders().assign(quantity=lambda table: table.quantity.mask(table.id == 3))
    other = shuffled(table).assign(id=0, day=lambda table: table.day.dt.date).astype({"quantity": "Int16"})
    assert digest(hosted(other), tmp_path) == digest(table.astype({"product": "category"}), tmp_path)


def test_the_digest_changes_with_any_value_that_the_check_reads(tmp_path):
    table = orders()
    changed = [
        table.assign(**{name: table[name].mask(table.id == 11, table[name][12])})
        for name in table.columns[1:]
    ]
    exchanged = table.assign(total=table.total[::-1].to_numpy())
    tables = [table, *changed, exchanged, table[1:], pd.concat([table, table[:1], table[:1]])]
    assert len({digest(each, tmp_path) for each in tables}) == len(tables)


def test_a_damaged_file_is_named_and_stops_nothing(tmp_path):
    check(orders(wrong=[7]), store=tmp_path, key="id")
    (tmp_path / "total" / "torn.parquet").write_bytes(b"PAR1")
    with pytest.warns(UserWarning, match="torn.parquet"):
        assert check(orders(wrong=[7]), store=tmp_path, key="id").summary()["new"] == 0


def test_a_later_format_is_refused(tmp_path):
    path = check(orders(), store=tmp_path).path
    later = {"robustframe": json.dumps(footer(path) | {"format_version": 99})}
    pq.write_table(pq.read_table(path).replace_schema_metadata(later), path)
    with pytest.raises(rf.RobustFrameError, match="format version 99"):
        rf.history(tmp_path)


def test_a_run_of_format_version_1_opens(tmp_path):
    (run,) = rf.history(VERSION_1).to_dict("records")
    assert run.items() >= {"name": "total", "run_id": "first", "status": "fail", "rows": 12, "new": 1}.items()
    assert check(orders(wrong=[239]), batch="day", key="id", accept=run["path"]).status == "pass"
    assert digest(orders(wrong=[239]), tmp_path) == run["digest"]


def test_runs_at_once_do_not_disturb_each_other(tmp_path):
    code = """
        import sys, time, warnings
        from pathlib import Path
        import robustframe as rf
        from tests.checks.orders import check, orders

        store, row = Path(sys.argv[1]), int(sys.argv[2])
        check(orders())
        (store / f"ready {row}").touch()
        while len(list(store.glob("ready *"))) < 2:
            time.sleep(0.01)
        warnings.simplefilter("error", UserWarning)
        for run_id in [None, "shared"] * 10:
            check(orders(wrong=[row]), key="id", store=store, run_id=run_id)
            rf.history(store)
    """
    for process in [start(code, tmp_path, row) for row in (7, 8)]:
        finish(process)
    assert len(rf.history(tmp_path)) == len(list((tmp_path / "total").iterdir())) == 21
    assert pq.read_table(tmp_path / "total" / "shared.parquet")["id"].to_pylist() in ([7], [8])


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_retry_that_is_killed_while_writing_leaves_the_run_as_it_was(tmp_path):
    good = Path(check(orders(wrong=[7]), store=tmp_path, run_id="monday").path)
    content = good.read_bytes()
    code = """
        import os, sys
        import pyarrow.parquet as pq
        from tests.checks.orders import check, orders

        def die(writer, table):
            os.kill(os.getpid(), 9)

        pq.ParquetWriter.write_table = die
        check(orders(), store=sys.argv[1], run_id="monday")
    """
    finish(start(code, tmp_path), -signal.SIGKILL)
    assert good.read_bytes() == content
    assert pl.read_parquet(f"{tmp_path}/**/*.parquet")["id"].to_list() == [7]
    check(orders(wrong=[7]), store=tmp_path, key="id")
    assert rf.history(tmp_path)["flagged"].tolist() == [1, 1]


def test_damaged_rows_in_the_run_before_do_not_stop_the_next(tmp_path):
    table = orders(wrong=[5])
    with Path(check(table, key="id", store=tmp_path).path).open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 40)
    with pytest.warns(UserWarning, match="is damaged"):
        assert check(table, key="id", store=tmp_path).summary()["new"] == 1


@pytest.mark.parametrize(
    "other", [{"by": None}, {"side": "low"}, {"name": "Total"}, {"frame": orders(seed=1)}], ids=str
)
def test_another_check_with_the_same_run_id_replaces_no_run(tmp_path, other):
    first = {"frame": orders(wrong=[7]), "store": tmp_path, "run_id": "monday"}
    for _ in range(2):
        check(**first)
        check(**(first | {"frame": orders()} | other))
    assert rf.history(tmp_path)["status"].tolist() == ["fail", "pass"]


def test_names_that_share_a_folder_keep_their_own_runs(tmp_path):
    check(orders(wrong=[7]), store=tmp_path, run_id="monday", key="id")
    (tmp_path / "Total").symlink_to(tmp_path / "total")  # as on a disk that ignores case
    assert (
        check(orders(wrong=[7]), store=tmp_path, run_id="monday", name="Total", key="id").summary()["new"]
        == 1
    )
    assert sorted(rf.history(tmp_path / "total")["name"]) == ["Total", "total"]


def test_a_flipped_bit_never_reads_back_as_another_run(tmp_path):
    path = Path(check(orders(wrong=[239]), batch="day", key="id", store=tmp_path).path)
    sound = path.read_bytes()
    for bit in np.random.default_rng(0).integers(8 * len(sound), size=40):
        path.write_bytes(sound[: bit // 8] + bytes([sound[bit // 8] ^ 1 << bit % 8]) + sound[bit // 8 + 1 :])
        with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
            assert all(
                run.read() is None for run in store.newest_first(store.list_files(tmp_path, "total"), "total")
            )


def test_a_check_reads_only_the_latest_of_many_runs(tmp_path, monkeypatch):
    for _ in range(12):
        check(orders(), batch="day", store=tmp_path)
    read = []
    monkeypatch.setattr(
        store, "read_audit_file", lambda *call, **how: read.append(call[1]) or read_audit_file(*call, **how)
    )
    check(orders(), batch="day", store=tmp_path)
    assert 0 < len(set(read)) < 6


def test_a_copied_store_keeps_the_order_of_its_runs(tmp_path):
    paths = [check(orders(wrong=wrong), key="id", store=tmp_path).path for wrong in ([], [], [7])]
    for path in reversed(paths):
        os.utime(path, (time.time() + 60 - paths.index(path),) * 2)
    assert check(orders(wrong=[7]), key="id", store=tmp_path).summary()["new"] == 0


def test_an_object_store_serves_and_is_given_no_secret(s3):  # noqa: F811
    options = {"batch": "day", "key": "id", "store": s3.uri("audits", f"{KEY}:{quote(SECRET, safe='')}@")}
    check(orders(19), **options)
    result = check(orders(wrong=[239]), **options)
    result.accept(note="seen")
    assert check(orders(wrong=[239]), **options).status == "pass"
    runs = rf.history(options["store"])
    assert (runs.note.fillna("").tolist(), runs.path[1]) == (["", "seen", ""], result.path)
    assert all(KEY not in text for text in (str(result), runs.to_csv()))
    assert all(KEY.encode() not in s3.get(key) for key in s3.keys() if not key.endswith("/"))  # noqa: SIM118
