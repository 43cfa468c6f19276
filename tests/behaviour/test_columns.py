"""Each result column means what it says. The fuzzy and Cook's columns have their own references."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from tests.results import DEFAULT_COLUMNS, audit_groups, results
from tests.tables import first_rows, line, sound, with_errors

ON_REQUEST = [
    "lower",
    "upper",
    "rank",
    "weight",
    "leverage",
    "cooks_d",
    "cooks_level",
    "membership",
    "fuzzy_distance",
    "slip",
]
TEXTBOOK = {"spread": "constant", "pool": False, "skew": "none", "columns": "all"}
S_CONSTANT, M_CONSTANT = 1.54764, 4.685061


def biweight(u, constant):
    return np.maximum(0, 1 - (u / constant) ** 2) ** 2


def test_all_means_the_default_columns_and_those_on_request(engine):
    audited = engine.audit(line(), "y", "x", columns="all")
    assert set(results(audited)) == {f"robust_{name}" for name in DEFAULT_COLUMNS + ON_REQUEST}


@pytest.mark.parametrize("method", ["mm", "fuzzy", "s", "ols"])
def test_a_column_asked_for_alone_is_the_same_as_among_all(method):
    table = with_errors(sound(40, 15, noise="proportional"))
    everything = audit_groups(table, method=method, columns="all")
    for name in DEFAULT_COLUMNS + ON_REQUEST:
        alone = results(audit_groups(table, method=method, columns=[name]))
        assert alone.equals(everything[[f"robust_{name}"]]), name


def test_the_residual_is_y_less_fitted_and_the_score_has_its_sign(engine):
    audited = engine.audit(with_errors(sound(20, 20, noise="count")), "y", "x1", by="group")
    assert_allclose(audited["robust_residual"], audited["y"] - audited["robust_fitted"], atol=1e-9)
    assert (np.sign(audited["robust_score"]) == np.sign(audited["robust_residual"])).all()


def test_the_textbook_scale_solves_the_equation_of_the_s_estimate(engine):
    audited = engine.audit(line(), "y", "x", method="s", **TEXTBOOK)
    rho = 1 - biweight(audited["robust_residual"] / audited["robust_scale"], S_CONSTANT) ** 1.5
    assert rho.sum() / (60 - 2) == pytest.approx(0.5, abs=1e-6)
    assert_allclose(engine.audit(line(), "y", "x", **TEXTBOOK)["robust_scale"], audited["robust_scale"])


def test_weight_leverage_and_score_follow_from_the_residuals(engine):
    audited = engine.audit(line().eval("old = x < 50"), "y", "x", train="old", **TEXTBOOK)
    fitted = audited["old"].to_numpy(bool)
    u = audited["robust_residual"] / audited["robust_scale"]
    weight = biweight(u, M_CONSTANT) * fitted
    design = sm.add_constant(audited["x"].to_numpy())
    q = np.einsum("ij,jk,ik->i", design, np.linalg.inv(design.T * weight.to_numpy() @ design), design)
    h = weight * q
    assert_allclose(audited["robust_weight"][fitted], weight[fitted], atol=1e-6)
    assert_allclose(audited["robust_leverage"][fitted], h[fitted], atol=1e-6)
    assert_allclose(audited["robust_score"], u / (1 - h) / np.sqrt(1 + q / (1 - h)), rtol=1e-5)


def test_least_squares_has_the_studentised_residual_and_its_exact_p_value(engine):
    table = with_errors(sound(1, 25, 2), sigmas=3)
    audited = engine.audit(table, "y", ["x1", "x2"], method="ols", **TEXTBOOK)
    expected = sm.OLS(table["y"], sm.add_constant(table[["x1", "x2"]])).fit()
    assert_allclose(audited["robust_leverage"], expected.get_influence().hat_matrix_diag)
    assert_allclose(audited["robust_score"], expected.outlier_test()["student_resid"], rtol=1e-6)
    assert_allclose(audited["robust_p_value"], expected.outlier_test()["unadj_p"], rtol=1e-5)


@pytest.mark.parametrize("method", ["mm", "fuzzy"])
def test_small_p_values_are_as_common_in_sound_rows_as_they_say(method):
    p_value = audit_groups(sound(2_000, 30), method=method)["robust_p_value"]
    assert (p_value < 0.01).mean() == pytest.approx(0.01, rel=0.35)


@pytest.mark.parametrize("noise", ["constant", "proportional", "lognormal"])
@pytest.mark.parametrize("alpha", [0.01, 0.05])
def test_lower_and_upper_hold_a_sound_row_with_the_stated_chance(noise, alpha):
    table = sound(600, 50, noise=noise)
    audited = audit_groups(table.assign(old=first_rows(table, 30)), train="old", alpha=alpha, columns="all")
    outside = ~audited["y"].between(audited["robust_lower"], audited["robust_upper"])
    assert_allclose(outside.groupby(audited["old"]).mean(), alpha, rtol=0.4)


def test_rank_orders_the_checked_rows_of_the_table_by_evidence(engine):
    table = with_errors(sound(10, [2, *[20] * 9]))
    audited = engine.audit(table, "y", "x1", by="group", columns=["rank", "p_value"])
    assert audited["robust_rank"][:2].isna().all()
    ranked = audited[2:].sort_values("robust_rank")
    assert ranked["robust_rank"].tolist() == list(range(1, 181))
    assert ranked["robust_p_value"].is_monotonic_increasing
