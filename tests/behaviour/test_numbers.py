"""Row order, units, number types and extreme values, under default options."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import robustframe as rf
from robustframe import datasets
from tests.results import assert_same_results, flagged_rows, results, statuses
from tests.tables import line, shuffled, sound, with_errors

both_methods = pytest.mark.parametrize("method", ["mm", "fuzzy"])
DAYS = np.datetime64("2024-01-01") + np.arange(60)


def test_threads_that_share_one_large_group_change_no_bit():
    table = with_errors(sound(1, 200_000, noise="count"), 50)
    one, three = (rf.audit(table, "y", "x1", columns="all", threads=threads) for threads in (1, 3))
    assert three.equals(one)


@both_methods
def test_row_order_and_threads_change_no_bit(engine, method):
    stations = datasets.election()
    call = {"y": "votes", "x": "valid_votes", "by": "municipality", "method": method}
    expected = engine.audit(stations, **call, threads=1)
    assert_same_results(engine.audit(stations, **call, threads=4), expected)
    assert_same_results(engine.audit(shuffled(stations), **call).sort_values("station"), expected)


@both_methods
@pytest.mark.parametrize(
    ("column", "factor"), [("y", 1e-9), ("y", 1e12), ("x1", 1e-9), ("x1", 1e12), ("weight", 1e-6)]
)
def test_units_change_no_flag(engine, method, column, factor):
    table = with_errors(sound(100, 15, noise="count"), sigmas=4).eval("weight = sd ** -2")
    call = {"y": "y", "x": "x1", "by": "group", "method": method}
    if column == "weight":
        call["weights"] = "weight"
    expected = flagged_rows(engine.audit(table, **call))
    assert expected
    assert flagged_rows(engine.audit(table.assign(**{column: table[column] * factor}), **call)) == expected


@both_methods
@pytest.mark.parametrize(
    "x",
    [
        pytest.param(1.7e9 + np.arange(60), id="epoch seconds"),
        pytest.param(1_700_000_000_000_000_000 + np.arange(500), id="int64 beyond float64"),
        pytest.param(np.uint64(2**63) + np.arange(60, dtype=np.uint64), id="uint64"),
        pytest.param(DAYS, id="dates"),
        pytest.param(np.datetime64("2024-01-01", "us") + np.arange(60) * 1_000_000, id="seconds apart"),
        pytest.param(pa.array(DAYS.astype("datetime64[ns]"), pa.timestamp("ns", "Asia/Tokyo")), id="zoned"),
    ],
)
def test_a_predictor_far_from_zero_gives_the_line_of_the_unshifted_one(engine, method, x):
    table = line(len(x))
    audited = engine.audit({"x": x, "y": table["y"]}, "y", "x", method=method)
    expected = engine.audit(table, "y", "x", method=method)
    assert_allclose(audited["robust_fitted"], expected["robust_fitted"], atol=1e-5)
    assert flagged_rows(audited) == [7, 31]


@both_methods
def test_small_noise_on_a_large_level_is_resolved(engine, method):
    table = line().eval("y = 0.01 * y")
    audited = engine.audit(table.eval("y = y + 1.7e9"), "y", "x", method=method)
    expected = engine.audit(table, "y", "x", method=method)
    assert_allclose(audited["robust_residual"], expected["robust_residual"], atol=1e-5)
    assert flagged_rows(audited) == [7, 31]


def assert_results_of_float64(audited, x, y, rtol=1e-9):
    expected = rf.audit(pd.DataFrame({"x": np.array(x, float), "y": np.array(y, float)}), "y", "x")
    assert flagged_rows(audited) == [7, 31]
    pd.testing.assert_frame_equal(results(audited), results(expected), rtol=rtol, check_dtype=False)


def test_float32_gives_the_results_of_the_same_values_as_float64(engine):
    table = line().astype({"x": "float32", "y": "float32"})
    # The p-values forgive the rounding error of the type, which is all that may differ.
    assert_results_of_float64(engine.audit(table, "y", "x"), table["x"], table["y"], rtol=1e-3)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "int64"])
def test_small_integers_give_the_results_of_float64(engine, dtype):
    table = line().round().astype({"x": dtype, "y": dtype})
    assert_results_of_float64(engine.audit(table, "y", "x"), table["x"], table["y"])


def test_decimals_give_the_results_of_float64(engine):
    x, y = ([Decimal(f"{value:.2f}") for value in line()[name]] for name in "xy")
    assert_results_of_float64(engine.audit({"x": x, "y": y}, "y", "x"), x, y)


@pytest.mark.parametrize("dtype", ["Int16", "Int64", "Float64", "int32[pyarrow]", "double[pyarrow]"])
def test_nullable_pandas_columns_give_the_results_of_float64(dtype):
    table = line()[["x", "y"]].round()
    table.loc[3, "y"] = table.loc[50, "x"] = np.nan
    audited = rf.audit(table.astype(dtype), "y", "x")
    assert audited["y"].dtype == dtype
    assert_results_of_float64(audited, table["x"], table["y"])


@both_methods
@pytest.mark.parametrize("column", ["y", "x"])
@pytest.mark.parametrize("value", [1e300, -1e300])
def test_one_huge_value_is_flagged_and_disturbs_no_other_row(engine, method, column, value):
    table = line()
    table.loc[20, column] = value
    audited = engine.audit(table, "y", "x", method=method, columns="all")
    assert flagged_rows(audited) == [7, 20, 31]
    assert results(audited).columns[results(audited).isna().any()].tolist() == ["robust_slip"]


@both_methods
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_group_split_between_two_lines_gets_one_line_every_time(engine, method, noise):
    x = np.repeat(np.arange(20.0), 2)
    y = np.tile([1, -1], 20) * (5 + x) + np.random.default_rng(0).normal(0, noise, 40)
    table = pd.DataFrame({"x": x, "y": y, "id": range(40)})
    audited = engine.audit(table, "y", "x", method=method)
    assert statuses(audited) == {"ok"}
    assert_allclose(
        np.polyval(np.polyfit(x, audited["robust_fitted"], 1), x), audited["robust_fitted"], atol=1e-9
    )
    for seed in range(3):
        again = engine.audit(shuffled(table, seed), "y", "x", method=method)
        assert_same_results(again.sort_values("id"), audited)
