"""Which columns a scan judges, what it says of each, and what it refuses."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.scanning.tables import SLIPS, measurements, orders, slips_of, spoiled_orders

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(600), "ids"),
        ("store_code", RNG.integers(100, 130, 600), "codes"),
        ("account", 4_020_000_000 + RNG.choice(10**6, 600, replace=False), "ids"),
        ("fine", np.where(np.arange(600) % 100, 0, np.arange(600) + 50), "other than 0"),
        ("year", RNG.integers(1990, 2020, 600), "parts of dates"),
        ("departure", 100 * RNG.integers(5, 23, 600) + RNG.integers(0, 60, 600), "clock times"),
        ("fee", 5.0, "constant"),
        ("paid", RNG.integers(0, 2, 600), "two values"),
        ("empty", np.nan, "fewer than 10"),
        ("infinite", np.inf, "fewer than 10"),
        ("vast", RNG.uniform(1, 2, 600) * 1e200, "too large"),
        ("typed", RNG.integers(0, 500, 600).astype(str), "reads as numbers"),
        ("mixed", [1, "a"] * 300, "mixes kinds"),
    ],
)
def test_a_column_that_is_not_judged_has_a_reason_and_disturbs_no_other(name, values, reason):
    scan = rf.scan(spoiled_orders().assign(**{name: values}))
    assert reason in scan.models.set_index("column").loc[name, "reason"]
    assert name not in scan.scores
    assert slips_of(scan.cells) == SLIPS


@pytest.mark.parametrize(
    "table", [pd.DataFrame(), orders()[["product"]], pd.DataFrame({"a": [None] * 50, "b": np.nan})]
)
def test_a_table_without_amounts_says_so(table):
    scan = rf.scan(table)
    assert repr(scan).startswith("<Scan: No column could be judged.")
    assert (len(scan.cells), scan.scores.shape) == (0, (len(table), 0))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"total": "float32", "kilos": "float32", "product": "category"}),
        lambda table: table.assign(total=[Decimal(f"{value:.2f}") for value in table["total"]]),
        lambda table: table.assign(day=pd.date_range("2020", periods=600), tags=[[1]] * 600, paid=True),
    ],
    ids=["nullable", "narrow", "decimal", "carried"],
)
def test_types_change_no_flag(convert):
    assert slips_of(rf.scan(convert(spoiled_orders())).cells) == SLIPS


def test_large_whole_amounts_are_not_taken_for_ids():
    table = pd.DataFrame({"revenue": np.random.default_rng(0).normal(5e8, 3e7, 300).round()})
    table.loc[5, "revenue"] *= 10
    assert slips_of(rf.scan(table).cells) == {(5, "revenue"): "x10"}


def test_y_overrules_the_guess_that_a_column_holds_ids():
    assert "it holds ids: order_id. If such a column" in repr(rf.scan(orders()[["order_id"]]))
    assert list(rf.scan(orders(), "order_id").scores) == ["order_id"]


@pytest.mark.parametrize(
    "names",
    [["quantity", "total", "kilos"], ["log", "net total", "a~b"], ["class", "True", 'größe "m\'"']],
)
def test_the_formulas_find_the_same_rows_in_an_audit(names):
    table = spoiled_orders().set_axis(["order_id", "the product", *names], axis=1)
    table["returns"] = np.random.default_rng(0).poisson(table[names[0]] / 15)
    models = rf.scan(table).models.dropna(subset="formula").set_index("column")
    audits = {name: rf.audit(table, model.formula, by=list(model.by)) for name, model in models.iterrows()}
    assert list(audits) == [*names, "returns"]
    assert audits[names[1]]["robust_outlier"][[7, 93]].all()
    assert audits[names[2]]["robust_outlier"][[40, 93]].all()
    assert audits["returns"]["robust_outlier"].mean() < 0.02


@pytest.mark.parametrize("names", [[0, 1, 2, 3, 4], ["id", "p", "a`b", "", "`"]])
def test_names_that_no_formula_can_spell_are_judged_without_one(names):
    scan = rf.scan(spoiled_orders().set_axis(names, axis=1))
    assert list(scan.scores) == names[2:]
    assert slips_of(scan.cells)[7, str(names[3])] == "x10"
    assert scan.models["formula"].isna().all()


def test_five_hundred_columns_are_judged():
    table = measurements(20, 500)
    table.loc[5, "m499"] *= 1000
    scan = rf.scan(table)
    assert scan.scores.shape == (20, 500)
    assert (5, "m499") in slips_of(scan.cells)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (measurements(20, 1000), {}, "at most 1,000 columns"),
        (orders().set_axis(list("abccd"), axis=1), {}, "2 columns are named 'c'"),
        (orders().set_axis(["a", "b", 1, "1", "c"], axis=1), {}, "2 columns are named '1'"),
        (orders(), {"y": "totl"}, "Did you mean 'total'"),
        (orders(), {"y": []}, "names no column"),
        (orders(), {"y": "product"}, "must hold numbers"),
        (orders(), {"y": "total", "by": "total"}, "cannot also be in by"),
        (orders(), {"y": "total", "exclude": "total"}, "is in exclude"),
        (orders().rename(columns={"order_id": "row"}), {"key": "row"}, "their own column 'row'"),
    ],
)
def test_a_wrong_call_is_refused(table, options, message):
    with pytest.raises(rf.RobustFrameError, match=message):
        rf.scan(table, **options)
