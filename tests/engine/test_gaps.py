import numpy as np
import pytest

from robustframe.engine.noise.gaps import beyond_gap, find_detached
from robustframe.engine.runs import Runs

CONTINUOUS = {
    "normal": lambda rng, rows: rng.normal(size=rows),
    "Student": lambda rng, rows: rng.standard_t(3, rows),
    "Cauchy": lambda rng, rows: rng.standard_cauchy(rows),
    "uniform": lambda rng, rows: rng.uniform(-1, 1, rows),
    "lognormal": lambda rng, rows: rng.lognormal(0, 1, rows) - 1,
}


@pytest.mark.parametrize("draw", CONTINUOUS.values(), ids=CONTINUOUS)
@pytest.mark.parametrize("rows", [20, 200, 5000])
def test_continuous_noise_seldom_has_a_gap(draw, rows):
    rng = np.random.default_rng(rows)
    assert np.mean([beyond_gap(draw(rng, rows), 1.0, 0.0).any() for _ in range(200)]) <= 0.05


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3, 0.39])
@pytest.mark.parametrize("sides", [[1], [-1], [-1, 1]], ids=str)
def test_errors_are_detached_however_frequent(share, sides):
    rng = np.random.default_rng(0)
    wrong = np.arange(1000) < share * 1000
    detached = beyond_gap(rng.normal(size=1000) + 15 * rng.choice(sides, 1000) * wrong, 1.0, 0.0)
    assert detached[wrong].all()
    assert detached[~wrong].sum() <= 1


def test_neighbouring_steps_leave_no_gap():
    residuals = np.repeat([0.0, 1.0, 2.0, -1.0], [700, 150, 50, 100])
    assert not beyond_gap(residuals, 1.0, 1.0).any()


def test_ratios_show_a_gap_that_differences_do_not():
    y = np.random.default_rng(0).lognormal(0, 0.5, 1000)
    y[:200] /= 100
    assert not beyond_gap(y - 1, 1.0, 0.0).any()
    detached = find_detached(y, np.ones(1000), 1.0, 0.0)
    assert detached[:200].all()
    assert detached[200:].mean() <= 0.005


def test_each_run_has_a_bulk_of_its_own():
    rng = np.random.default_rng(0)
    residuals = np.r_[rng.normal(size=100) + 30 * (np.arange(100) < 20), rng.normal(0, 30, 100)]
    detached = beyond_gap(residuals, 1.0, 0.0, Runs(np.array([0, 100, 200])))
    assert np.flatnonzero(detached).tolist() == list(range(20))
