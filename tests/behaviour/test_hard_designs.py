"""Designs in which a search, or a rule about noise, can lose its way."""

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.results import flags, recall


def with_errors(rng, share, size, **columns):
    table = pd.DataFrame(columns)
    planted = rng.random(len(table)) < share
    return table.assign(y=table["y"] + size * planted, planted=planted)


def assert_found(audited, least=0.98):
    assert set(audited["robust_status"]) == {"ok"}
    assert recall(audited) >= least
    assert flags(audited)[~audited["planted"]].mean() < 0.003


@pytest.mark.parametrize("method", ["mm", "fuzzy"])
@pytest.mark.parametrize(("rows", "levels"), [(600, 30), (20_000, 60)])
def test_every_level_of_a_large_category_is_fitted(rows, levels, method):
    rng = np.random.default_rng(0)
    kind, x = rng.integers(0, levels, rows), rng.normal(size=rows)
    y = 3 * x + rng.normal(0, 30, levels)[kind] + rng.normal(size=rows)
    table = with_errors(rng, 0.1, 20, kind=[f"k{code}" for code in kind], x=x, y=y)
    assert_found(rf.audit(table, "y", ["x", "kind"], method=method))


@pytest.mark.parametrize("idle", [0.3, 0.55, 0.9])
@pytest.mark.parametrize("growing", [False, True])
def test_days_without_visits_and_sales_do_not_make_the_other_days_look_wrong(idle, growing):
    rng = np.random.default_rng(1)
    visits = np.where(rng.random(6000) < idle, 0, rng.uniform(1, 50, 6000))
    sales = 3 * visits + (0.1 * visits if growing else visits > 0) * rng.normal(size=6000)
    table = with_errors(rng, 0.005, 400, shop=np.arange(6000) // 200, visits=visits, y=sales)
    assert_found(rf.audit(table, "y", "visits", by="shop"), least=0.9)


@pytest.mark.parametrize(("column", "code"), [("y", 9.99e36), ("x", -9999.0)])
def test_a_code_for_missing_values_in_a_fifth_of_the_rows_is_flagged(column, code):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 10, 500)
    table = with_errors(rng, 0.2, 0, x=x, y=5 * x + rng.normal(size=500))
    table.loc[table["planted"], column] = code
    assert_found(rf.audit(table, "y", "x"))


def test_nearly_collinear_powers_of_the_year_are_fitted():
    rng = np.random.default_rng(3)
    year = rng.uniform(2000, 2020, 500)
    y = 0.05 * (year - 2010) ** 3 + rng.normal(size=500)
    table = with_errors(rng, 0.05, 10, year=year, square=year**2, cube=year**3, y=y)
    assert_found(rf.audit(table, "y", ["year", "square", "cube"]))


@pytest.mark.parametrize("method", ["mm", "fuzzy"])
@pytest.mark.parametrize("rows", [4, 5, 7])
def test_a_gross_error_is_found_in_the_smallest_groups(rows, method):
    rng = np.random.default_rng(4)
    x, planted = rng.uniform(10, 100, 300 * rows), np.arange(300 * rows) % (5 * rows) == 0
    y = 10 * x * rng.normal(1, 0.05, len(x)) * np.where(planted, 1000, 1)
    table = pd.DataFrame({"group": np.arange(len(x)) // rows, "x": x, "y": y, "planted": planted})
    audited = rf.audit(table, "y", "x", by="group", method=method)
    assert recall(audited) >= 0.9
    assert flags(audited)[~planted].mean() < 0.01


def test_a_row_that_steers_the_line_through_itself_does_not_look_sound():
    table = pd.DataFrame({"x": [50, 51, 52, 53, 54, 55, 56e3], "y": [570, 590, 555, 580, 560, 585, 571]})
    assert rf.audit(table, "y", "x")["robust_status"].tolist() == ["ok"] * 6 + ["unidentified"]


def test_predictors_that_span_eight_orders_of_magnitude_keep_their_scale():
    rng = np.random.default_rng(5)
    x = rng.uniform(1, 2, 100) * np.where(np.arange(100) < 40, 1e8, 1)
    assert_found(rf.audit(with_errors(rng, 0.05, 12, x=x, y=3 * x + rng.normal(size=100)), "y", "x"))


def test_julian_dates_that_end_in_a_half_are_not_taken_for_float32():
    rng, days = np.random.default_rng(6), np.arange(60)
    table = with_errors(rng, 0.1, 12, x=days + 2459000.5, y=10 * days + rng.normal(0, 0.5, 60))
    assert_found(rf.audit(table, "y", "x"))


def test_a_wildly_negative_predictor_is_flagged_under_proportional_noise():
    rng = np.random.default_rng(7)
    x = rng.uniform(1, 10, 1000)
    table = pd.DataFrame({"x": np.r_[-1e300, x[1:]], "y": x * rng.lognormal(0, 0.5, 1000)})
    assert flags(rf.audit(table, "y", "x"))[0]


@pytest.mark.parametrize("method", ["mm", "fuzzy", "s", "ols"])
def test_a_row_is_either_unchecked_or_has_a_p_value_whatever_the_magnitudes(method):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, y = rng.uniform(1, 10, (2, 150)) * 10.0 ** rng.choice([0, 0, 0, -300, 290], (2, 1))
        x[rng.integers(0, 150, 2)], y[rng.integers(0, 150, 2)] = rng.choice([1e300, -1e300, 0, 1e12], (2, 2))
        table = pd.DataFrame({"group": rng.integers(0, 8, 150), "x": x, "y": y})
        audited = rf.audit(table, "y", "x", by="group", method=method)
        checked = audited["robust_status"] == "ok"
        assert checked.equals(audited["robust_p_value"].between(0, 1))
        assert checked.equals(audited["robust_outlier"].notna())


def test_skew_leaves_the_scores_of_least_squares_alone():
    rng = np.random.default_rng(8)
    table = with_errors(rng, 0.001, 9, y=rng.normal(100, 1, 5000))
    plain, logged = (rf.audit(table, "y", method="ols", skew=skew) for skew in ("none", "log"))
    assert plain["robust_score"].equals(logged["robust_score"])


def test_the_papers_line_through_all_rows_does_not_decide_which_side_a_row_is_on():
    table = pd.DataFrame(
        {"x": np.arange(40.0), "y": np.arange(40) + np.random.default_rng(9).normal(size=40)}
    )
    table.loc[[10, 20], "y"] += [1000, 50]
    audited = rf.audit(table, "y", "x", method="fuzzy", refit=False, side="high", cutoff=5)
    assert np.flatnonzero(flags(audited)).tolist() == [10, 20]
