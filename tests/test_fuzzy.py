"""The fuzzy columns against Ponomarev's algorithm run literally: one linear programme per deleted row."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import robustframe as rf
from robustframe import datasets
from tests.results import audit_groups, flags, recall
from tests.tables import predictors, sound, with_errors

TOLERANCE = {"rtol": 1e-8, "atol": 1e-8}


class Minimax(NamedTuple):
    fitted: np.ndarray
    half_width: float
    membership: np.ndarray


def minimax(design, y):
    """Minimise h subject to −h ≤ y − Xβ ≤ h."""
    ones = np.ones((len(y), 1))
    solution = linprog(
        np.append(np.zeros(design.shape[1]), 1),
        A_ub=np.block([[design, -ones], [-design, -ones]]),
        b_ub=np.concatenate([y, -y]),
        bounds=(None, None),
    )
    fitted, half_width = design @ solution.x[:-1], solution.x[-1]
    return Minimax(fitted, half_width, np.maximum(0, 1 - np.abs(y - fitted) / (2 * half_width)))


def distances(design, y, rows):
    """The fuzzy distance and the fuzzy Cook's distance of each of `rows`."""
    whole = minimax(design, y)
    distance, variance = [], []
    for row in rows:
        rest = np.arange(len(y)) != row
        distance.append(np.linalg.norm(whole.membership[rest] - minimax(design[rest], y[rest]).membership))
        variance.append(y[rest].var(ddof=1))
    return np.array(distance), np.divide(distance, variance)


def arrays(sample, intercept=True):
    x = sample[predictors(sample)].to_numpy(float)
    return np.column_stack([np.ones(len(x)), x]) if intercept else x, sample["y"].to_numpy(float)


def one_pass(sample, **options):
    return rf.audit(sample, "y", predictors(sample), method="fuzzy", refit=False, columns="all", **options)


def assert_follows_the_paper(audited, rows, intercept=True):
    design, y = arrays(audited, intercept)
    whole = minimax(design, y)
    distance, cooks_d = distances(design, y, rows)
    assert distance.max() > 0.01
    assert_allclose(audited["robust_fitted"], whole.fitted, **TOLERANCE)
    assert_allclose(audited["robust_membership"], whole.membership, **TOLERANCE)
    assert_allclose(audited["robust_fuzzy_distance"].iloc[rows], distance, **TOLERANCE)
    assert_allclose(audited["robust_fuzzy_cooks_d"].iloc[rows], cooks_d, **TOLERANCE)


@pytest.mark.parametrize(("rows", "k"), [(5, 1), (8, 2), (20, 1), (60, 3), (100, 1), (40, 10)])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_row_has_the_distance_of_the_paper(rows, k, intercept):
    sample = datasets.contaminated(rows, k, seed=rows)
    audited = one_pass(sample, spread="constant", intercept=intercept)
    assert_follows_the_paper(audited, np.arange(rows), intercept)


def test_a_level_without_predictors_is_the_midrange():
    audited = one_pass(datasets.contaminated(15).drop(columns="x1"))
    assert_follows_the_paper(audited, np.arange(15))


def test_interleaved_groups_are_fitted_apart():
    samples = [datasets.contaminated(12 + seed, 2, seed=seed).assign(group=seed) for seed in range(4)]
    audited = one_pass(pd.concat(samples).sample(frac=1, random_state=0), by="group", spread="constant")
    for _, group in audited.groupby("group"):
        assert_follows_the_paper(group, np.arange(len(group)))


def test_in_a_large_group_only_the_rows_on_the_envelopes_have_a_distance():
    audited = one_pass(datasets.contaminated(3_000, 3), spread="constant")
    design, y = arrays(audited)
    nearest_envelope = np.argsort(minimax(design, y).membership)
    support = design.shape[1] + 1
    assert_follows_the_paper(audited, nearest_envelope[: support + 2])
    assert (audited["robust_fuzzy_cooks_d"].iloc[nearest_envelope[support:]] == 0).all()


@pytest.mark.parametrize("method", ["mm", "s", "ols", "fuzzy"])
def test_the_distance_is_one_unweighted_pass_over_the_fitted_rows_whatever_the_method(method):
    sample = datasets.contaminated(30, 2).assign(weight=np.linspace(1, 9, 30), old=np.arange(30) < 24)
    audited = rf.audit(sample, "y", ["x1", "x2"], method=method, weights="weight", train="old")
    _, cooks_d = distances(*arrays(sample[:24]), range(24))
    assert_allclose(audited["robust_fuzzy_cooks_d"][:24], cooks_d, **TOLERANCE)


@pytest.mark.parametrize(("rows", "k"), [(12, 1), (200, 2), (2_000, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_tied_data_reaches_the_optimum_and_repeats_in_any_order(rows, k, seed):
    values = np.random.default_rng(seed).integers(0, 3, (rows, k + 1))
    sample = pd.DataFrame(values, columns=["y", *(f"x{j + 1}" for j in range(k))])
    audited = one_pass(sample, spread="constant")
    assert_allclose(audited["robust_residual"].abs().max(), minimax(*arrays(sample)).half_width, **TOLERANCE)
    assert np.isfinite(audited["robust_fuzzy_cooks_d"]).all()

    again = one_pass(sample.sample(frac=1, random_state=seed), spread="constant").sort_index()
    columns = ["robust_fitted", "robust_fuzzy_cooks_d", "robust_membership"]
    pd.testing.assert_frame_equal(again[columns], audited[columns], check_exact=True)


def test_two_equal_outliers_mask_each_other_in_one_pass_but_peeling_flags_both():
    sample = datasets.contaminated(60, share=0)
    sample.loc[[0, 1], ["x1", "y"]] = [5.0, 80.0]
    audited = rf.audit(sample, "y", "x1", method="fuzzy")
    assert audited["robust_fuzzy_cooks_d"][:2].tolist() == [0, 0]
    assert np.flatnonzero(audited["robust_outlier"]).tolist() == [0, 1]


@pytest.mark.parametrize("slope", [0.0, 2.0])
def test_rows_on_an_exact_line_have_full_membership_and_no_distance(slope):
    audited = one_pass(pd.DataFrame({"x1": np.arange(10.0), "y": 3 + slope * np.arange(10)}))
    assert (audited["robust_membership"] == 1).all()
    assert (audited["robust_fuzzy_cooks_d"] == 0).all()


@pytest.mark.parametrize(
    ("rows", "k", "spoiled", "placeholder"), [(30, 1, 6, -9999), (30, 2, 7, 999), (400, 3, 80, -9999)]
)
def test_placeholders_among_the_predictors_hide_no_more_than_they_do_from_mm(rows, k, spoiled, placeholder):
    table = with_errors(sound(6_000 // rows, rows, k), rows // 15)
    placeheld = table.groupby("group").cumcount(ascending=False) < spoiled
    table.loc[placeheld, "x1"] = placeholder
    fuzzy, mm = (audit_groups(table, method=method) for method in ("fuzzy", "mm"))
    assert recall(fuzzy) >= recall(mm) - 0.02 > 0.7
    assert flags(fuzzy)[placeheld].mean() >= flags(mm)[placeheld].mean() - 0.02
    assert flags(fuzzy)[~placeheld & ~table["planted"]].mean() < 0.02
