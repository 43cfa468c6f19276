"""The tables `coefficients` and `groups`."""

import gc
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import robustframe as rf
from tests.engines import ENGINES
from tests.results import flags
from tests.tables import first_rows, line, predictors, shuffled, sound, stacked, with_errors

GROUPED = {"y": "y", "x": "x1", "by": "group"}
PLAIN = {"spread": "constant", "pool": False}
INFERENCE = ["std_error", "statistic", "p_value", "conf_low", "conf_high"]


@pytest.mark.needs("frames")
def test_tables_come_in_the_library_of_the_frame_sorted_by_key(engine):
    table = stacked(b=line(), a=line(wrong=[5]), c=line(wrong=[]))
    frame = engine.frame(table.assign(group=table["group"].where(table["group"] != "b")))
    fit = rf.fit(frame, "y", "x", by="group")
    engine = ENGINES[engine.tables]
    kind = type(engine.frame(table))
    assert {type(fit.coefficients), type(fit.groups), type(fit.unusual_groups())} == {kind}

    coefficients, groups = engine.to_pandas(fit.coefficients), engine.to_pandas(fit.groups)
    assert list(coefficients) == ["group", "term", "estimate", *INFERENCE]
    assert list(groups) == ["group", "rows", "scale", "r_squared", "flagged", "status", "converged"]
    assert coefficients["term"].tolist() == ["Intercept", "x"] * 3
    assert_allclose(coefficients["estimate"], [3, 2] * 3, rtol=0.1)
    assert groups["group"].fillna("null").tolist() == ["a", "c", "null"]
    assert groups["flagged"].tolist() == [1, 0, 2]


@pytest.mark.parametrize("method", ["mm", "s", "ols", "fuzzy"])
def test_each_group_has_the_numbers_of_its_own_fit(method):
    table = with_errors(sound(5, 25, 3))
    model = {"y": "y", "x": predictors(table), "method": method, **PLAIN}
    together = rf.fit(shuffled(table), by="group", **model)
    alone = [rf.fit(group, **model) for _, group in table.groupby("group")]
    for name in ("coefficients", "groups"):
        expected = pd.concat([getattr(fit, name) for fit in alone], ignore_index=True)
        pd.testing.assert_frame_equal(
            getattr(together, name).drop(columns="group"), expected, check_exact=True
        )


@pytest.mark.parametrize("scope", ["group", "table"])
def test_a_fit_counts_the_flags_of_the_audit(scope):
    table = shuffled(with_errors(sound(60, 12), sigmas=5))
    audited, fit = rf.audit(table, **GROUPED, scope=scope), rf.fit(table, **GROUPED, scope=scope)
    assert fit.groups["flagged"].tolist() == flags(audited).groupby(table["group"]).sum().tolist()
    assert rf.fit(table, **GROUPED, scope=scope, columns="fitted").groups.equals(fit.groups)


@pytest.mark.parametrize("noise", ["constant", "proportional"])
def test_intervals_hold_the_true_slope_about_as_often_as_they_say(noise):
    table = with_errors(sound(600, 60, noise=noise), 3, sigmas=12)
    truth = ((table["mean"] - 10) / table["x1"]).groupby(table["group"]).first().to_numpy()
    slopes = rf.fit(table, **GROUPED).coefficients.query("term == 'x1'")
    assert 0.91 < np.mean((slopes["conf_low"] < truth) & (truth < slopes["conf_high"])) < 0.98


def test_the_smallest_groups_have_standard_errors():
    errors = rf.fit(sound(2_000, 5), **GROUPED).coefficients["std_error"]
    assert (errors > 0).all()


def test_what_was_learned_is_reported():
    assert rf.fit(sound(100, 40), **GROUPED).spread == 0
    assert rf.fit(sound(100, 40), **GROUPED).skew == "none"
    skewed = rf.fit(sound(100, 40, noise="lognormal"), **GROUPED)
    assert skewed.spread == pytest.approx(1, abs=0.15)
    assert skewed.skew == "log"


def test_an_aliased_term_is_null_and_leaves_the_others_as_they_were():
    table = line().assign(same=4.0, wave=lambda table: np.sin(table["x"]))
    coefficients = rf.fit(table, "y", ["same", "x", "wave"]).coefficients.set_index("term")
    assert coefficients.loc["same"].isna().all()
    assert_allclose(
        coefficients.drop("same"), rf.fit(table, "y", ["x", "wave"]).coefficients.iloc[:, 1:], 1e-6
    )


@pytest.mark.parametrize(("fallback", "status"), [(None, "too_few_rows"), ([], "fallback")])
def test_a_group_that_was_not_fitted_has_a_status_and_no_numbers(fallback, status):
    table = stacked(a=line(), b=line(3, wrong=[]), c=line().assign(y=np.nan))
    fit = rf.fit(table, "y", "x", by="group", fallback=fallback)
    assert fit.groups["status"].tolist() == ["ok", status, "too_few_rows"]
    assert fit.groups["rows"].tolist() == [60, 3, 0]
    assert fit.groups.loc[1:, ["scale", "r_squared", "converged"]].isna().all(axis=None)
    assert fit.coefficients.loc[2:, ["estimate", *INFERENCE]].isna().all(axis=None)


@pytest.mark.parametrize("by", [None, "group"])
@pytest.mark.parametrize("method", ["mm", "fuzzy"])
def test_no_rows_give_the_full_schema(by, method):
    table = pa.table(sound(5, 10))
    full, empty = (rf.fit(rows, "y", "x1", by=by, method=method) for rows in (table, table[:0]))
    assert empty.coefficients.equals(full.coefficients[:0])
    assert empty.groups.equals(full.groups[:0])
    assert empty.unusual_groups().equals(full.unusual_groups()[:0])


def test_an_exact_fit_has_no_error_and_no_test():
    x = np.arange(20.0)
    table = stacked(flat={"x": x, "y": 0.3}, sloped={"x": x, "y": np.where(x == 4, 50, 1 + 0.1 * x)})
    fit = rf.fit(table, "y", "x", by="group")
    assert_allclose(fit.coefficients["estimate"], [0.3, 0, 1, 0.1], atol=1e-12)
    assert (fit.coefficients["std_error"] == 0).all()
    assert fit.coefficients[["statistic", "p_value"]].isna().all(axis=None)
    assert fit.groups["scale"].tolist() == [0, 0]
    assert_allclose(fit.groups["r_squared"], [np.nan, 1])


@pytest.mark.parametrize("column", ["x", "y"])
def test_an_absurd_value_counts_as_any_outlier(column):
    far, absurd = line(), line()
    far.loc[7, column], absurd.loc[7, column] = 1e4, 1e300
    expected, fit = rf.fit(far, "y", "x", **PLAIN), rf.fit(absurd, "y", "x", **PLAIN)
    assert_allclose(fit.coefficients["std_error"], expected.coefficients["std_error"], rtol=1e-4)
    assert_allclose(fit.groups["r_squared"], expected.groups["r_squared"])


@pytest.mark.parametrize(
    ("origin", "values"),
    [
        (1_700_000_000_000_000_000, 1_700_000_000_000_000_000 + np.arange(60)),
        (19_723, pd.date_range("2024-01-01", periods=60)),
        (19_723, pd.date_range("2024-01-01", periods=60).date),
    ],
)
def test_large_integers_and_dates_count_from_zero(origin, values):
    (level, slope), (_, error) = rf.fit(line(), "y", "x").coefficients[["estimate", "std_error"]].to_numpy().T
    shifted = rf.fit(line().assign(x=values), "y", "x").coefficients
    assert_allclose(shifted["estimate"], [level - origin * slope, slope], rtol=1e-6)
    assert_allclose(shifted["std_error"], [origin * error, error], rtol=0.01)


@pytest.mark.parametrize("method", ["mm", "ols"])
def test_rows_outside_train_play_no_part(method):
    table = sound(6, 30)
    table = table.assign(old=first_rows(table, 20))
    table.loc[~table["old"], "y"] *= 3
    held, cut = (
        rf.fit(table, **GROUPED, method=method, train="old"),
        rf.fit(table[table["old"]], **GROUPED, method=method),
    )
    pd.testing.assert_frame_equal(held.coefficients, cut.coefficients)
    pd.testing.assert_frame_equal(held.groups.drop(columns="flagged"), cut.groups.drop(columns="flagged"))


def test_the_fuzzy_fit_has_envelopes_in_place_of_standard_errors():
    table = stacked(exact={"x": np.arange(9.0), "y": np.arange(9.0)}, noisy=line())
    model = {"y": "y", "x": "x", "by": "group", "method": "fuzzy", "refit": False}
    fit, widest = rf.fit(table, **model), rf.audit(table, **model).groupby("group")["robust_residual"].max()
    assert fit.coefficients[INFERENCE].isna().all(axis=None)
    assert_allclose(fit.groups["upper_envelope"], widest, atol=1e-9)
    assert_allclose(fit.groups["lower_envelope"], -widest, atol=1e-9)
    assert fit.groups["credibility"].tolist() == [1, 0.5]


def test_a_key_gives_way_to_the_tables_own_columns():
    table = line().assign(term="spring", status="open", status_key=1)
    fit = rf.fit(table, "y", "x", by=["term", "status", "status_key"])
    for found in (fit.coefficients, fit.groups, fit.unusual_groups()):
        assert list(found)[:3] == ["term_key", "status_key_key", "status_key"]
    assert fit.groups.loc[0, ["status_key_key", "status"]].tolist() == ["open", "ok"]


def test_labels_need_not_be_text():
    table = sound(3, 10)[["group", "x1", "y"]].set_axis([0, 1, 2], axis=1)
    fit = rf.fit(table, 2, 1, by=0)
    assert fit.groups[0].tolist() == [0, 1, 2]
    assert fit.coefficients["term"][:2].tolist() == ["Intercept", "1"]


def test_intervals_as_keys_are_in_their_own_order():
    table = shuffled(line()).assign(band=lambda table: pd.cut(table["x"], [-1, 9, 30, 100]))
    assert [band.right for band in rf.fit(table, "y", "x", by="band").groups["band"]] == [9, 30, 100]


def test_the_frame_is_not_kept():
    values = line()[["x", "y"]].to_numpy().T.copy()
    fit, alive = rf.fit(pa.table(list(values), ["x", "y"]), "y", "x"), weakref.ref(values)
    del values
    gc.collect()
    assert alive() is None
    assert fit.groups["rows"].to_pylist() == [60]
