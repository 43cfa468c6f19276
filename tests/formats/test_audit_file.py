"""The audit file comes back as it was written, or is called damaged."""

import datetime
import decimal
import json

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robustframe.errors import RobustFrameError
from robustframe.files.storage import resolve
from robustframe.formats.audit_file import DamagedFileError, read_audit_file, write_audit_file
from robustframe.pipeline.flagged import FlaggedRows

ROWS = pa.table({"id": [7, 8], "total": [1.5, 2.5]})


@pytest.fixture
def path(tmp_path):
    write_audit_file(FlaggedRows(ROWS, {"ok": 9}), tmp_path / "run.parquet", {"run_id": "monday"}, b"\0state")
    return tmp_path / "run.parquet"


def test_rows_footer_and_state_come_back(path):
    footer, flagged, state = read_audit_file(*resolve(path))
    assert (footer["run_id"], footer["rows"], flagged, state) == ("monday", 9, ROWS, b"\0state")
    assert read_audit_file(*resolve(path), rows=False) == (footer, None, b"")


def test_other_readers_see_plain_parquet(path):
    assert pl.read_parquet(path).rows() == duckdb.read_parquet(str(path)).fetchall() == [(7, 1.5), (8, 2.5)]
    assert json.loads(pq.read_table(path).schema.metadata[b"robustframe"])["run_id"] == "monday"


def test_no_flipped_bit_goes_unseen(path):
    sound, footer_bytes = path.read_bytes(), pq.read_metadata(path).serialized_size + 8
    place = resolve(path)
    for at in range(len(sound)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :])
        with pytest.raises(DamagedFileError, match=r"run\.parquet is damaged"):
            read_audit_file(*place)
        if at >= len(sound) - footer_bytes:
            with pytest.raises(DamagedFileError):
                read_audit_file(*place, rows=False)


@pytest.mark.parametrize("length", [0, 3, 8, 500, -1])
@pytest.mark.parametrize("rows", [True, False])
def test_a_file_that_is_cut_short_is_damaged(path, length, rows):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(DamagedFileError):
        read_audit_file(*resolve(path), rows=rows)


def test_files_without_a_checksum_open(path):
    pq.write_table(pq.read_table(path)[:1], path)
    footer, flagged, state = read_audit_file(*resolve(path))
    assert (footer["run_id"], flagged, state) == ("monday", ROWS[:1], b"")
    pq.write_table(ROWS, path)
    assert read_audit_file(*resolve(path), rows=False).footer == {}


def test_a_later_format_is_no_damage(path):
    write_audit_file(FlaggedRows(ROWS, {}), path, {"format_version": 2})
    with pytest.raises(RobustFrameError, match="Upgrade") as caught:
        read_audit_file(*resolve(path))
    assert caught.type is RobustFrameError


def test_carried_columns_are_stored_unchanged(path):
    lists = pl.concat([pl.Series([["a"]]), pl.Series([["b"]])], rechunk=False).to_frame("tags")
    columns = {
        "wait": [datetime.timedelta(hours=36), None],
        "wide": pa.array([decimal.Decimal("0." + "1" * 45), None]),
        "view": pa.array(["a", None], pa.string_view()),
        "month": pa.array(pd.period_range("2024-01", periods=2, freq="M").array),
        "id": [1, 2],
        "ID": [3, 4],
        "tags": pa.table(lists)["tags"],
    }
    for table in (pa.table(columns), pa.table(columns).schema.empty_table()):
        write_audit_file(FlaggedRows(table, {}), path, {})
        assert pq.ParquetFile(path).read().to_pydict() == table.to_pydict()


def test_a_column_that_parquet_cannot_hold_is_named(path):
    with pytest.raises(RobustFrameError, match=r"Column 'term' holds .*interval"):
        write_audit_file(FlaggedRows(pa.table({"term": [pa.MonthDayNano([1, 2, 3])]}), {}), path, {})
    assert read_audit_file(*resolve(path)).flagged == ROWS
