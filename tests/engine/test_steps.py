import numpy as np
import pytest

from robustframe.engine.noise.steps import column_step

COUNTS = np.random.default_rng(0).poisson(40, 500).astype(float)


@pytest.mark.parametrize("step", [1, 12, 1000, 0.01, 0.25, 1 / 3, np.pi * 1e-9, 2.54e11])
def test_the_step_of_counts_follows_them_into_any_unit(step):
    assert column_step(COUNTS * step) == pytest.approx(step)
    assert column_step((COUNTS - 40) * step) == pytest.approx(step)


def test_a_few_odd_values_leave_the_step_as_it_is():
    assert column_step(np.append(12 * COUNTS, [0.492, 485.3, np.nan, np.inf, 1e300])) == pytest.approx(12)


def test_cents_are_found_in_large_amounts_and_in_single_precision():
    amounts = np.random.default_rng(1).uniform(0, 1, 200)
    assert column_step((1e8 * amounts).round(2)) == 0.01
    assert column_step((100 * amounts).round(2).astype(np.float32).astype(float)) == 0.01


@pytest.mark.parametrize("values", [np.random.default_rng(2).normal(size=100), np.zeros(5), np.empty(0)])
def test_unrounded_values_and_zeros_have_no_step(values):
    assert column_step(values) == 0
