"""`flagged`, and the Parquet file of `write_flagged`."""

import json
import runpy
import signal
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robustframe as rf
from tests import python_process
from tests.results import flags
from tests.tables import line, sound, stacked, with_errors

pytestmark = pytest.mark.needs("frames")

# The operating system stops the write at 20 kB: with an error, or by a signal that leaves no time to tidy up.
WRITE_WITHOUT_ROOM = """
    import resource, signal, sys
    import pyarrow.parquet as pq
    import robustframe as rf
    from tests.engines import ENGINES

    name, source, target, action = sys.argv[1:]
    audited = ENGINES[name].frame(pq.read_table(source))
    signal.signal(signal.SIGXFSZ, getattr(signal, action))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    print("writing", flush=True)
    rf.write_flagged(audited, target)
"""


def audit_line(engine, table, **options):
    return rf.audit(engine.frame(table), "y", "x", **options)


def audit_many_errors(engine):
    return rf.audit(engine.frame(with_errors(sound(1_000, 50), 5, sigmas=30)), "y", "x1", by="group")


def footer(path):
    return json.loads(pq.read_metadata(path).metadata[b"robustframe"])


@pytest.mark.on_spark
def test_flagged_rows_come_strongest_first_even_where_p_values_underflow(engine):
    table = line(2_000, wrong=())
    table.loc[[500, 600, 700, 800], "y"] += [1e9, 6, 1e12, -12]
    table.loc[900, "y"] = np.nan
    flagged = engine.to_pandas(rf.flagged(audit_line(engine, table)))
    assert flagged["x"].tolist() == [700, 500, 800, 600]


@pytest.mark.on_spark
def test_the_file_holds_the_flagged_rows_and_counts_all_rows_in_its_footer(engine, tmp_path):
    table = stacked(large=line(), small=line(3))
    table.loc[0, "y"] = np.nan
    audited = audit_line(engine, table, by="group")
    path = tmp_path / "flagged.parquet"
    assert rf.write_flagged(audited, path) is audited

    expected = engine.to_pandas(rf.flagged(audited))
    written = pd.read_parquet(path).reset_index(drop=True)
    pd.testing.assert_frame_equal(written[expected.columns], expected, check_dtype=False)
    record = footer(path)
    assert (record["format_version"], record["rows"], record["flagged"]) == (1, 63, 2)
    counts = {status: count for status, count in record["status_counts"].items() if count}
    assert counts == {"ok": 59, "missing": 1, "too_few_rows": 3}
    assert list(tmp_path.iterdir()) == [path]


def test_thousands_of_flagged_rows_are_all_written(engine, tmp_path):
    audited = audit_many_errors(engine)
    rf.write_flagged(audited, tmp_path / "flagged.parquet")
    written = pd.read_parquet(tmp_path / "flagged.parquet")
    assert written["planted"].sum() == 5_000
    assert len(written) == flags(engine.to_pandas(audited)).sum()


def assert_one_dataset(folder):
    quiet, busy = pq.read_table(folder / "1.parquet"), pq.read_table(folder / "2.parquet")
    assert len(quiet) == footer(folder / "1.parquet")["flagged"] == 0
    assert quiet.schema.equals(busy.schema)
    for name in ["group", "robust_status"]:
        assert quiet.schema.field(name).type in (pa.string(), pa.large_string(), pa.string_view())
    assert pq.read_table(folder)["group"].to_pylist() == ["shop", "shop"]
    assert pl.read_parquet(folder / "*.parquet")["group"].to_list() == ["shop", "shop"]


@pytest.mark.on_spark
def test_a_day_without_flags_and_a_day_with_them_read_as_one_dataset(engine, tmp_path):
    for day, wrong in [(1, ()), (2, (7, 31))]:
        rf.write_flagged(audit_line(engine, stacked(shop=line(wrong=wrong))), tmp_path / f"{day}.parquet")
    assert_one_dataset(tmp_path)


def test_pandas_text_held_as_objects_is_typed_as_text_on_a_day_without_flags(tmp_path):
    for day, wrong in [(1, ()), (2, (7, 31))]:
        table = stacked(shop=line(wrong=wrong)).astype({"group": object})
        rf.write_flagged(rf.audit(table, "y", "x"), tmp_path / f"{day}.parquet")
    assert_one_dataset(tmp_path)


@pytest.mark.needs("eager")
@pytest.mark.skipif(sys.platform == "win32", reason="limits a file's size as POSIX does")
@pytest.mark.parametrize("killed", [False, True], ids=["fails", "is killed"])
def test_a_good_file_survives_a_write_that_stops_halfway(engine, tmp_path, killed):
    source, folder = tmp_path / "audited.parquet", tmp_path / "out"
    pq.write_table(engine.to_arrow(audit_many_errors(engine)), source)
    folder.mkdir()
    target = folder / "flagged.parquet"
    rf.write_flagged(audit_line(engine, line()), target)
    good = target.read_bytes()

    action, returncode = ("SIG_DFL", -signal.SIGXFSZ) if killed else ("SIG_IGN", 1)
    writer = python_process.start(
        WRITE_WITHOUT_ROOM, engine.name, source, target, action, PYTHONDONTWRITEBYTECODE=1
    )
    output, errors = python_process.finish(writer, returncode)
    assert output == "writing\n"
    assert target.read_bytes() == good
    assert list(folder.glob("*.parquet")) == [target]
    assert len(pq.read_table(folder)) == 2
    if not killed:
        assert "too large" in errors
        assert list(folder.iterdir()) == [target]


@pytest.mark.parametrize("spell", [str, lambda path: path.as_uri(), lambda path: path.name])
def test_a_file_is_named_by_a_path_or_a_uri_and_replaced(engine, tmp_path, monkeypatch, spell):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "flagged 投票.parquet"
    path.write_text("yesterday's")
    rf.write_flagged(audit_line(engine, line()), spell(path))
    assert len(pq.read_table(path)) == 2


@pytest.mark.on_spark
def test_a_missing_result_column_is_named(engine, tmp_path):
    for frame in [audit_line(engine, line(), columns=["fitted"]), audit_line(engine, line(), prefix="r_")]:
        with pytest.raises(rf.RobustFrameError, match="robust_outlier"):
            rf.flagged(frame)
        with pytest.raises(rf.RobustFrameError, match="robust_outlier"):
            rf.write_flagged(frame, tmp_path / "flagged.parquet")
    assert list(tmp_path.iterdir()) == []


def test_the_flights_example_writes_its_file_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(python_process.ROOT / "examples" / "flights.py"), run_name="__main__")
    assert footer("flagged.parquet")["rows"] == 336_776
    assert not pd.read_parquet("flagged.parquet").query("carrier == 'B6' and flight == 1491").empty
