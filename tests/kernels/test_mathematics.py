"""Each kernel against numpy or scipy. `test_bounds.py` runs these again with every index checked."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from robustframe.engine.methods import estimate, tuning_of
from robustframe.engine.models import errors_of_fit
from robustframe.kernels.biweight import S_TUNING
from robustframe.kernels.design import moments, whiten
from robustframe.kernels.fuzzy import OnePass, fit_one_pass
from robustframe.kernels.ordering import number_by_first_row
from robustframe.kernels.prediction import predict
from robustframe.options import Options
from tests.kernels.batches import arrays_of, on_planes, standardised
from tests.test_fuzzy import minimax

# Spare rows on both sides of an item of lanes, of a block, of the search's sample and of the minimax pool.
SPARE = [2, 3, 6, 7, 8, 9, 15, 16, 17, 63, 509, 512, 2_049, 2_500]
widths = pytest.mark.parametrize("k", [0, 1, 2, 3, 4, 7, 8])


def batch(k, spare=SPARE, **options):
    return standardised(*on_planes([k + 1 + rows for rows in spare], k, **options))


def fitted(data, method):
    return estimate(data, data.design, 0.5 * (data.sizes - data.ranks), Options(y="y", method=method))


def taper(residuals, width):
    return np.maximum(1 - (residuals / width) ** 2, 0)


def m_scale(residuals, p):
    def excess(scale):
        return (1 - taper(residuals, S_TUNING * scale) ** 3).sum() - (len(residuals) - p) / 2

    return brentq(excess, 1e-14, 1e6, xtol=1e-20)


@widths
def test_the_design_is_the_data_in_standard_units(k):
    data = batch(k)
    for g, (rows, x, y) in enumerate(arrays_of(data)):
        restored = np.column_stack([x, y]) * data.spreads[g] + data.centres[g]
        assert_allclose(restored, data.batch.values.table[:, rows].T, atol=1e-12)


def test_aliased_predictors_go_last():
    x, y, codes = on_planes([12, 3_000], 3)
    x[:, 1] = 2 * x[:, 0] + 1
    data = standardised(x, y, codes)
    assert data.ranks.tolist() == [3, 3]
    assert data.columns.tolist() == [[0, 1, 3, 2]] * 2


@widths
def test_moments_are_matrix_products(k):
    data = batch(k)
    weights, pulls = np.random.default_rng(0).normal(size=(2, data.sizes.sum()))
    grams, sums = np.zeros((data.count, data.width**2)), np.zeros((data.count, data.width))
    moments(data.design, data.work, weights, pulls, grams, sums)
    for g, (rows, x, _) in enumerate(arrays_of(data)):
        assert_allclose(grams[g], np.tril(x.T * weights[rows] @ x).ravel(), atol=1e-9)
        assert_allclose(sums[g], pulls[rows] @ x, atol=1e-9)


@widths
def test_least_squares_and_its_predictions_and_leverages_are_numpys(k):
    data = batch(k)
    count, table, groups = data.sizes.sum(), data.batch.values.table, data.batch.groups
    factors, expected = np.zeros((data.count, data.width**2)), np.empty(count)
    predict(table, 0, groups, data.centres, data.to_line(fitted(data, "ols").line), expected)
    whiten(data.design, data.work, np.ones(count), factors, np.zeros(count, np.bool_))
    errors = errors_of_fit(table, 0, groups, data, factors)
    for rows, x, _ in arrays_of(data):
        basis = np.linalg.qr(x).Q
        assert_allclose(expected[rows], basis @ (basis.T @ table[-1, rows]), atol=1e-9)
        assert_allclose(errors[rows] ** 2, (basis**2).sum(axis=1), atol=1e-9)


@widths
@pytest.mark.parametrize("noise", [0.3, 1e-7], ids=["screened in single precision", "too fine for that"])
def test_the_mm_estimate_solves_its_equations_and_leaves_out_bad_leverage(k, noise):
    data = batch(k, SPARE[6:], noise=noise, bad=0.2)
    fit, tuning = fitted(data, "mm"), tuning_of(Options(y="y"))
    assert fit.converged.all()
    for g, (rows, x, y) in enumerate(arrays_of(data)):
        assert fit.scale[g] == pytest.approx(m_scale(y - x @ fit.start[g], k + 1), rel=1e-4)
        assert fit.scale[g] * data.spreads[g, -1] < 3 * noise
        residuals = y - x @ fit.line[g]
        assert_allclose(fit.weight[rows], taper(residuals, tuning * fit.scale[g]) ** 2, atol=1e-6)
        assert_allclose((fit.weight[rows] * residuals) @ x / len(y) / fit.scale[g], 0, atol=1e-4)


def test_no_line_through_two_rows_has_a_smaller_scale_than_the_s_estimate():
    data = batch(1, [9] * 20, bad=0.4)
    for scale, (_, x, y) in zip(fitted(data, "mm").scale, arrays_of(data), strict=True):
        pairs = map(list, itertools.combinations(range(len(y)), 2))
        assert scale <= 1.001 * min(m_scale(y - x @ np.linalg.solve(x[pair], y[pair]), 2) for pair in pairs)


@widths
def test_the_minimax_fit_is_the_linear_programmes(k):
    data = batch(k, [2, 7, 8, 63, 2_500])
    distance, cooks = np.zeros((2, data.sizes.sum()))
    out = OnePass(np.zeros((data.count, data.width)), np.zeros(data.count), distance, cooks)
    fit_one_pass(data.design, data.work, *data.bases, out)
    for g, (rows, x, y) in enumerate(arrays_of(data)):
        assert out.envelope[g] == pytest.approx(minimax(x, y).half_width)
        assert 0 < np.count_nonzero(distance[rows]) <= k + 2


@widths
def test_the_peeled_fit_is_least_squares_on_the_rows_that_it_keeps(k):
    data = batch(k, bad=0.1)
    fit = fitted(data, "fuzzy")
    for g, (rows, x, y) in enumerate(arrays_of(data)):
        kept = fit.weight[rows] == 1
        assert_allclose(fit.judge[g], np.linalg.lstsq(x[kept], y[kept])[0], atol=1e-7)
        assert np.abs(y - x @ fit.line[g])[kept].max() == pytest.approx(fit.envelope[g], abs=1e-9)


def test_rare_categories_of_a_large_group_are_fitted():
    x, y, codes = on_planes([9_000], 4)
    x[:, 1:] = np.arange(9_000)[:, None] % 900 == [0, 1, 2]
    data = standardised(x, x @ [1, 50, 60, 70] + 0.1 * y, codes)
    assert_allclose(data.to_line(fitted(data, "mm").line)[0, 2:5], [50, 60, 70], atol=0.3)


@pytest.mark.parametrize("count", [0, 1, 100])
def test_values_are_numbered_as_pandas_factorizes_them(count):
    values, codes = np.random.default_rng(0).integers(-20, 20, count), np.empty(count, np.int32)
    number_by_first_row(values, -20, np.full(40, -1, np.int32), codes)
    assert_array_equal(codes, pd.factorize(values)[0])
