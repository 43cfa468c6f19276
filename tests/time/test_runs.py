"""The running medians and quantiles, against numpy on each window."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from robustframe.engine.rows import offsets_of
from robustframe.engine.runs import Runs

VALUES = st.one_of(st.just(np.nan), st.integers(-3, 3).map(float), st.floats(-1e6, 1e6))
RUNS = st.lists(st.lists(VALUES, min_size=1, max_size=40), min_size=1, max_size=4)
QUICK = settings(max_examples=150, deadline=None, derandomize=True)


def joined(runs):
    return Runs(offsets_of(np.array([len(run) for run in runs]))), np.concatenate(runs)


def window_median(run, at, before, after, own):
    earlier, later = ([value for value in side if not np.isnan(value)] for side in (run[:at], run[at + 1 :]))
    here = [] if np.isnan(run[at]) else [run[at]]
    if before and after:
        others = before + after + 1 - len(here)
        if len(earlier) <= before:
            after = others - len(earlier)
        elif len(later) <= after:
            before = others - len(later)
    window = earlier[max(len(earlier) - before, 0) :] + later[:after] + (here if own else [])
    return np.median(window) if window else np.nan


@QUICK
@given(RUNS, st.integers(0, 14), st.integers(0, 14), st.booleans())
def test_running_medians_are_those_of_the_nearest_values_present(runs, before, after, own):
    found, values = joined(runs)
    expected = [window_median(run, at, before, after, own) for run in runs for at in range(len(run))]
    np.testing.assert_allclose(found.running_median(values, before, after, own), expected)


@QUICK
@given(RUNS, st.floats(0, 1))
def test_quantiles_are_numpys(runs, share):
    found, values = joined(runs)
    expected = [np.nan if np.isnan(run).all() else np.nanquantile(run, share) for run in runs]
    np.testing.assert_allclose(found.quantile(values, share), expected, atol=1e-9)


def test_a_modest_median_is_the_middle_value_nearer_to_zero():
    runs, values = joined([[-0.7, -0.7, 0.0, 0.0], [1.0, 3.0], [-3.0, np.nan, -1.0], [5.0], [1.0, 2.0, 9.0]])
    assert runs.modest_median(values).tolist() == [0.0, 1.0, -1.0, 5.0, 2.0]
