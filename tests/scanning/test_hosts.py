"""A scan gives the same result on every host, and for every order of the rows."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.scanning import sampling, scoring
from tests.engines import ENGINES
from tests.scanning.tables import SLIPS, ballots, slips_of, spoiled_orders


def as_pandas(engine, table):
    return ENGINES[engine.tables].to_pandas(table)


def cells_on(engine, data, **options):
    if engine.name == "sql":
        return engine.call("robust_scan", data, **options)
    return as_pandas(engine, rf.scan(engine.frame(data), **options).cells)


@pytest.fixture
def small_sample(monkeypatch):
    """A table of a few thousand rows then takes the route of a large one: sampled, and scored in blocks."""
    monkeypatch.setattr(sampling, "_MOST_ROWS", 500)
    monkeypatch.setattr(sampling, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(sampling, "_GROUP_ROWS", 16)
    monkeypatch.setattr(scoring, "_BLOCK_CELLS", 1)


def test_the_slips_are_found_and_named(engine):
    cells = cells_on(engine, spoiled_orders(), key="order_id")
    assert slips_of(cells) == SLIPS
    assert list(cells) == [
        "row",
        "order_id",
        "column",
        "value",
        "expected",
        "lower",
        "upper",
        "score",
        "slip",
        "finding",
    ]
    assert (cells["order_id"] == cells["row"] + 5001).all()
    assert cells["score"].is_monotonic_decreasing
    assert not cells["value"].between(cells["lower"], cells["upper"]).any()


@pytest.mark.on_spark
@pytest.mark.needs("frames")
@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("by", [None, "product"])
def test_a_sampled_table_has_the_scores_and_models_that_pandas_gives(engine, by):
    table = spoiled_orders(2000)
    scan, expected = rf.scan(engine.frame(table), by=by), rf.scan(table, by=by)
    assert slips_of(as_pandas(engine, scan.cells)) == SLIPS
    pd.testing.assert_frame_equal(as_pandas(engine, scan.scores), expected.scores)
    assert as_pandas(engine, scan.models)["words"].tolist() == expected.models["words"].tolist()


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("by", [None, "town"])
def test_the_order_of_the_rows_changes_no_score(by):
    table = ballots()
    shuffled = table.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(rf.scan(shuffled, by=by).scores.sort_index(), rf.scan(table, by=by).scores)


@pytest.mark.needs("frames")
def test_a_cell_is_flagged_if_its_score_is_positive_and_an_empty_one_has_none(engine):
    table = spoiled_orders()
    table.loc[7, "quantity"] = np.nan
    scores = as_pandas(engine, rf.scan(engine.frame(table)).scores)
    assert {(row, name) for name in scores for row in scores.index[scores[name] > 0]} == set(SLIPS)
    assert scores.isna().equals(table[["quantity", "total", "kilos"]].isna())


@pytest.mark.needs("frames")
@pytest.mark.parametrize("rows", [0, 1, 9])
def test_a_tiny_table_has_no_flags(engine, rows):
    assert cells_on(engine, pa.table(spoiled_orders())[:rows], key="order_id").empty


@pytest.mark.needs("frames")
def test_the_report_and_the_cells_are_written(engine, tmp_path):
    scan = rf.scan(engine.frame(spoiled_orders()))
    scan.write_report(tmp_path / "cells.html")
    scan.write_flagged(tmp_path / "cells.parquet")
    assert (tmp_path / "cells.html").read_text("utf-8").count("<mark>") == len(SLIPS)
    assert slips_of(pd.read_parquet(tmp_path / "cells.parquet")) == SLIPS


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no question mark in a name.")
def test_a_question_mark_in_a_local_name_does_not_change_the_format(tmp_path):
    rf.scan(spoiled_orders()).write_flagged(tmp_path / "wrong?.csv")
    assert slips_of(pd.read_csv(tmp_path / "wrong?.csv")) == SLIPS


def test_the_accessors_scan_and_leave_the_frame_alone():
    table = spoiled_orders().set_axis([f"r{n % 7}" for n in range(600)])
    before, scan = table.copy(), table.robust.scan()
    assert slips_of(scan.cells) == SLIPS
    assert scan.scores.index.equals(table.index)
    pd.testing.assert_frame_equal(table, before)
    assert isinstance(pl.from_pandas(table).robust.scan().cells, pl.DataFrame)
