"""`predict` and `audit` of rows that took no part in the fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import robustframe as rf
from tests.results import alarm_rate, assert_same_results, flagged_rows, recall
from tests.tables import first_rows, line, shuffled, sound, stacked, with_errors

GROUPED = {"y": "y", "x": "x1", "by": "group"}
PREDICTED = ["robust_fitted", "robust_lower", "robust_upper"]


def split(table, rows):
    old = first_rows(table, rows)
    return table[old], table[~old]


@pytest.mark.parametrize("method", ["mm", "s", "ols", "fuzzy"])
def test_new_rows_score_as_rows_held_out_by_train(method):
    table = sound(20, 30, noise="count")
    table = shuffled(table.assign(old=first_rows(table, 20)))
    model = {**GROUPED, "method": method, "train": "old", "columns": ["fitted", "score", "p_value", "upper"]}
    audited = rf.fit(table, **model).audit(table[~table["old"]].drop(columns="old"))
    assert_same_results(audited, rf.audit(table, **model)[~table["old"]])


@pytest.mark.parametrize("rows", [6, 12, 40])
@pytest.mark.parametrize("pool", [True, False])
def test_new_sound_rows_keep_the_promised_rate_of_false_alarms(rows, pool):
    old, new = split(sound(3_000, rows + 10, seed=rows), rows)
    assert alarm_rate(rf.fit(old, **GROUPED, pool=pool).audit(new)) < 0.02


def test_wrong_new_rows_are_flagged():
    old, new = split(sound(200, 40), 30)
    assert recall(rf.fit(old, **GROUPED).audit(with_errors(new))) > 0.97


@pytest.mark.parametrize("noise", ["constant", "lognormal"])
def test_the_range_holds_sound_rows_with_the_stated_chance(noise):
    old, new = split(sound(400, 60, noise=noise), 40)
    predicted = rf.fit(old, **GROUPED).predict(new, alpha=0.1)
    inside = predicted["y"].between(predicted["robust_lower"], predicted["robust_upper"])
    assert inside.mean() == pytest.approx(0.9, abs=0.025)


def test_the_least_squares_range_is_the_prediction_interval_of_statsmodels():
    old, new = (
        line(wrong=[]).assign(w=np.linspace(1, 4, 60)),
        pd.DataFrame({"x": [-20.0, 30, 90], "w": [0.5, 1, 9]}),
    )
    model = sm.WLS(old["y"], sm.add_constant(old["x"]), weights=old["w"]).fit()
    expected = model.get_prediction(sm.add_constant(new["x"]), weights=new["w"]).summary_frame(alpha=0.01)
    predicted = rf.fit(old, "y", "x", method="ols", weights="w").predict(new)
    assert_allclose(predicted[PREDICTED], expected[["mean", "obs_ci_lower", "obs_ci_upper"]], rtol=1e-6)


@pytest.mark.needs("frames")
def test_a_fit_serves_any_library(engine):
    fit = rf.fit(pl.from_pandas(stacked(a=line(wrong=[]))), "y", "x", by="group")
    new = engine.frame(stacked(a=line(seed=1)))
    assert type(fit.audit(new)) is type(fit.predict(new)) is type(new)
    assert flagged_rows(engine.to_pandas(fit.audit(new))) == [7, 31]


def test_predict_needs_no_y_and_keeps_the_frame():
    new = pd.DataFrame({"x": [100, 0, None], "note": list("abc")}, index=[5, 5, 1])
    predicted = rf.fit(line(), "y", "x").predict(new)
    pd.testing.assert_frame_equal(predicted.drop(columns=PREDICTED), new)
    assert_allclose(predicted["robust_fitted"], [203, 3, np.nan], atol=0.7)


@pytest.mark.parametrize("weights", [{}, {"w": None}])
def test_without_its_weight_a_row_has_a_fitted_value_and_no_range(weights):
    fit = rf.fit(line().assign(w=2.0), "y", "x", weights="w")
    predicted = fit.predict(pd.DataFrame({"x": [10], **weights}))
    assert_allclose(predicted[PREDICTED], [[23, np.nan, np.nan]], atol=0.5)


def test_a_row_for_which_the_fit_cannot_speak_is_not_checked():
    old = stacked(a=line(), small=line(2)).assign(kind=["p", "q"] * 31, fixed=1.0)
    fit = rf.fit(old, "y", ["x", "kind", "fixed"], by="group")
    sound_row = {"group": "a", "x": 1.0, "kind": "p", "fixed": 1.0, "y": 5.0}
    changes = [
        {},
        {"group": "z"},
        {"group": None},
        {"group": "small"},
        {"kind": "r"},
        {"fixed": 2.0},
        {"x": None},
    ]
    new = pd.DataFrame([sound_row | change for change in changes])
    audited = fit.audit(new)
    unchecked = ["unknown_group", "unknown_group", "too_few_rows", "unidentified", "unidentified", "missing"]
    assert audited["robust_status"].tolist() == ["ok", *unchecked]
    assert audited["robust_outlier"].isna().tolist() == [False] + [True] * 6
    assert fit.predict(new)[PREDICTED].isna().sum(axis=1).tolist() == [0] + [3] * 6


def test_the_fallback_checks_small_and_unknown_groups():
    old = stacked(a=line(wrong=[]), small=line(2)).assign(region="north")
    new = stacked(small=line(10), unknown=line(10), far=line(10)).assign(
        region=["north"] * 20 + ["south"] * 10
    )
    audited = rf.fit(old, "y", "x", by="group", fallback="region").audit(new)
    assert audited["robust_status"].tolist() == ["fallback"] * 20 + ["unknown_group"] * 10
    assert flagged_rows(audited) == [7, 17]


@pytest.mark.parametrize(
    "x", [1_700_000_000_000_000_000 + np.arange(60), pd.date_range("2024", periods=60, freq="s")]
)
def test_large_integers_and_times_lose_nothing(x):
    table = line(wrong=[50]).assign(x=x)
    assert flagged_rows(rf.fit(table[:40], "y", "x").audit(table[40:])) == [10]


def test_a_formula_remembers_its_levels_and_transforms():
    old = line().assign(kind=["p", "q", "r"] * 20)
    model = {"y": "y ~ center(x) + kind", "columns": "fitted"}
    predicted = rf.fit(old, **model).predict(old.loc[[58], ["x", "kind"]])
    assert_allclose(predicted["robust_fitted"], rf.audit(old, **model).loc[58, "robust_fitted"])


@pytest.mark.parametrize("by", [None, "group"])
def test_no_rows_on_either_side(by):
    table = sound(2, 10)
    assert set(rf.fit(table[:0], "y", "x1", by=by).audit(table)["robust_status"]) == {"unknown_group"}
    fit = rf.fit(table, "y", "x1", by=by)
    assert list(fit.audit(table[:0], columns="all")) == list(fit.audit(table, columns="all"))


def test_options_of_scoring_can_change_and_those_of_fitting_cannot():
    fit = rf.fit(line(), "y", "x", min_gap=20)
    assert flagged_rows(fit.audit(line())) == []
    assert flagged_rows(fit.audit(line(), min_gap=0)) == [7, 31]
    with pytest.raises(rf.RobustFrameError, match="method is part of the fit"):
        fit.audit(line(), method="ols")
    with pytest.raises(rf.RobustFrameError, match="Did you mean 'alpha'"):
        fit.audit(line(), alhpa=0.1)
    with pytest.raises(rf.RobustFrameError, match="alpha must be"):
        fit.predict(line(), alpha=5)


@pytest.mark.parametrize("verb", ["audit", "predict"])
def test_a_clash_or_a_missing_column_is_named(verb):
    audited = rf.audit(line(), "y", "x")
    score = getattr(rf.fit(audited, "y", "x"), verb)
    with pytest.raises(rf.RobustFrameError, match="another prefix"):
        score(audited)
    assert "new_fitted" in score(audited, prefix="new_")
    with pytest.raises(rf.RobustFrameError, match="no column 'x'"):
        score(line().drop(columns="x"))


@pytest.mark.parametrize("model", [("y", "x"), ("y ~ x",), ("y ~ center(x)",)])
@pytest.mark.parametrize(
    ("fitted", "new"), [("dates", "numbers"), ("numbers", "dates"), ("dates", "text"), ("durations", "dates")]
)
def test_a_predictor_must_hold_what_was_fitted(model, fitted, new, tmp_path):
    table = line()
    days = pd.date_range("2015", periods=len(table))
    kinds = {"dates": days, "numbers": table["x"], "text": "2015", "durations": days - days[0]}
    rf.fit(table.assign(x=kinds[fitted]), *model).save(tmp_path / "saved.fit")
    fit = rf.load(tmp_path / "saved.fit")
    for use in (fit.predict, fit.audit):
        with pytest.raises(rf.RobustFrameError, match=f"'x' was fitted as {fitted}, but now holds {new}"):
            use(table.assign(x=kinds[new]))
    assert set(fit.audit(table.assign(x=np.nan))["robust_status"]) == {"missing"}


def test_a_key_must_hold_what_was_fitted():
    fit = rf.fit(line().assign(shop=1), "y", "x", by="shop")
    with pytest.raises(rf.RobustFrameError, match="'shop' was fitted as numbers, but now holds text"):
        fit.predict(line().assign(shop="1"))
