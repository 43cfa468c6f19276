"""What comes back is the frame that went in, with the results beside it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe import datasets
from tests.results import DEFAULT_COLUMNS, assert_same_results, flagged_rows
from tests.tables import line, stacked

INDEXES = {
    "default": pd.RangeIndex(60),
    "duplicates": pd.Index(np.arange(60) // 4, name="sheet")[::-1],
    "text": pd.Index([f"row {number}" for number in range(60)]),
    "multi": pd.MultiIndex.from_product([["b", "a"], range(30)], names=["book", "page"]),
}


@pytest.mark.needs("frames")
def test_the_same_kind_of_frame_comes_back_and_the_input_is_unchanged(engine):
    table = stacked(a=line()).assign(small=np.int8(1), day=pd.Timestamp("2024-02-29"))
    frame = engine.frame(table)
    audited = rf.audit(frame, "y", "x", by="group")
    assert type(audited) is type(frame)
    assert type(rf.flagged(audited)) is type(frame)
    before, after = engine.to_arrow(engine.frame(table)), engine.to_arrow(audited)
    assert engine.to_arrow(frame).equals(before)
    assert after.select(before.column_names).equals(before)
    assert after.column_names == [*table.columns, *(f"robust_{name}" for name in DEFAULT_COLUMNS)]


@pytest.mark.parametrize("method", ["mm", "fuzzy"])
def test_every_engine_gives_the_results_of_pandas(engine, method):
    stations = datasets.election(40)
    call = {"y": "votes", "x": "valid_votes", "by": ["region", "municipality"], "method": method}
    expected = rf.audit(stations, **call, columns="all")
    pd.testing.assert_frame_equal(
        engine.audit(stations, **call, columns="all").filter(like="robust_"),
        expected.filter(like="robust_"),
        check_dtype=False,
        check_exact=True,
    )


@pytest.mark.parametrize("name", ['a"b', "x; DROP TABLE t", "投票数", "^x.*$", "*"])
@pytest.mark.parametrize("role", ["y", "x", "by"])
def test_a_column_may_have_any_name(engine, name, role):
    call = {"y": "y", "x": "x", "by": "group"}
    table = stacked(a=line()).rename(columns={call[role]: name})
    assert flagged_rows(engine.audit(table, **call | {role: name})) == [7, 31]


def test_pandas_has_a_nullable_flag_and_nan_for_no_number():
    audited = rf.audit(line(2), "y", "x")
    assert audited["robust_outlier"].dtype == "boolean"
    assert audited["robust_score"].dtype == np.float64
    assert np.isnan(audited["robust_score"]).all()
    assert pd.api.types.is_string_dtype(audited["robust_status"].dtype)


@pytest.mark.parametrize("build", [pl.DataFrame, pa.table])
def test_polars_and_arrow_have_null_for_no_number_and_a_text_status(build):
    audited = pl.DataFrame(rf.audit(build(line(2).to_dict("list")), "y", "x", columns="all"))
    for name in ["score", "p_value", "outlier", "rank", "lower"]:
        assert audited[f"robust_{name}"].null_count() == 2
    assert audited["robust_status"].dtype == pl.String


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame])
def test_the_accessor_forwards_to_the_functions(build, tmp_path):
    frame = build(line().to_dict("list"))
    audited = frame.robust.audit("y", "x", prefix="r_")
    assert audited.equals(rf.audit(frame, "y", "x", prefix="r_"))
    assert audited.robust.flagged(prefix="r_").equals(rf.flagged(audited, prefix="r_"))
    assert audited.robust.write_flagged(tmp_path / "flagged.parquet", prefix="r_") is audited
    assert len(pd.read_parquet(tmp_path / "flagged.parquet")) == 2


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_pandas_index_is_kept_and_traces_a_flagged_row_from_the_file(index, tmp_path):
    audited = rf.audit(line().set_axis(index), "y", "x")
    pd.testing.assert_index_equal(audited.index, index)
    assert_same_results(audited, rf.audit(line(), "y", "x"))

    rf.write_flagged(audited, tmp_path / "flagged.parquet")
    assert pd.read_parquet(tmp_path / "flagged.parquet").sort_values("x").index.equals(index[[7, 31]])
    # A reader that knows nothing of pandas must see the index too.
    assert pl.read_parquet(tmp_path / "flagged.parquet").width == audited.shape[1] + index.nlevels


def test_integer_column_labels_name_columns_not_positions(tmp_path):
    table = stacked(a=line(), b=line(seed=1))
    labelled = table[["y", "x", "group"]].set_axis([2, 1, 0], axis=1)
    audited = rf.audit(labelled, 2, 1, by=0)
    assert audited.columns[:3].tolist() == [2, 1, 0]
    assert_same_results(audited, rf.audit(table, "y", "x", by="group"))
    rf.write_flagged(audited, tmp_path / "flagged.parquet")
    assert sorted(pl.read_parquet(tmp_path / "flagged.parquet")["1"]) == [7, 7, 31, 31]


@pytest.mark.parametrize("levels", [["group"], ["planted", "group"]])
def test_a_key_may_be_a_level_of_the_index(levels):
    table = stacked(a=line(), b=line(seed=1))
    audited = rf.audit(table.set_index(levels), "y", "x", by="group")
    assert audited.index.names == levels
    assert_same_results(audited, rf.audit(table, "y", "x", by="group"))


def test_what_is_not_a_frame_is_refused():
    with pytest.raises(rf.RobustFrameError, match="list"):
        rf.audit([1.0, 2.0, 3.0], "y")
