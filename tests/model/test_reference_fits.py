"""A fit's tables against R's lmrob, and least squares against statsmodels."""

import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm
from formulaic import model_matrix
from numpy.testing import assert_allclose

import robustframe as rf
from tests.reference import REFERENCES

TOLERANCE = 1e-4
# lmrob gives the S-estimate the standard errors and R² of other formulas than MM's.
MM_REFERENCES = [reference for reference in REFERENCES if "method" not in reference.options]


def over(references):
    return pytest.mark.parametrize("reference", references, ids=lambda reference: reference.name)


def least_squares(reference):
    table = reference.table()
    y, design = model_matrix(reference.formula, table)
    return sm.WLS(y.to_numpy()[:, 0], design.to_numpy(float), weights=table.get("weight", 1.0)).fit()


@over(REFERENCES)
def test_coefficients_and_scale_are_those_of_lmrob(reference):
    fit = rf.fit(reference.table(), **reference.arguments)
    assert_allclose(fit.coefficients["estimate"], reference.lmrob["estimate"], rtol=TOLERANCE)
    assert_allclose(fit.groups["scale"], reference.lmrob["scale"], rtol=TOLERANCE)


@over(MM_REFERENCES)
def test_standard_errors_and_r_squared_are_those_of_lmrob(reference):
    fit = rf.fit(reference.table(), **reference.arguments)
    assert_allclose(fit.coefficients["std_error"], reference.lmrob["std_error"], rtol=TOLERANCE)
    assert_allclose(fit.groups["r_squared"], reference.lmrob["r_squared"], atol=TOLERANCE)


@over(MM_REFERENCES)
def test_least_squares_is_that_of_statsmodels(reference):
    expected = least_squares(reference)
    fit = rf.fit(reference.table(), **reference.arguments, method="ols")
    coefficients = fit.coefficients
    assert_allclose(coefficients["estimate"], expected.params, rtol=1e-6)
    assert_allclose(coefficients["std_error"], expected.bse, rtol=1e-6)
    assert_allclose(coefficients["statistic"], expected.tvalues, rtol=1e-6)
    assert_allclose(coefficients["p_value"], expected.pvalues, rtol=TOLERANCE)
    assert_allclose(coefficients[["conf_low", "conf_high"]], expected.conf_int(), rtol=1e-6)
    assert_allclose(fit.groups["scale"], np.sqrt(expected.scale), rtol=1e-6)
    assert_allclose(fit.groups["r_squared"], expected.rsquared, atol=1e-6)


@over(MM_REFERENCES)
@pytest.mark.parametrize("method", ["ols", "mm"])
def test_cooks_distance_is_that_of_statsmodels_whatever_the_method(reference, method):
    model = least_squares(reference).model
    expected = sm.OLS(model.wendog, model.wexog).fit().get_influence().cooks_distance[0]
    rows, terms = model.exog.shape
    columns = ["cooks_d", "cooks_level"]
    audited = rf.audit(reference.table(), **reference.arguments, method=method, columns=columns)
    assert_allclose(audited["robust_cooks_d"], expected, rtol=1e-6, atol=1e-12)
    assert_allclose(
        audited["robust_cooks_level"], scipy.stats.f.cdf(expected, terms, rows - terms), atol=1e-6
    )
