"""The last values of a series of counts, such as the sizes of loads."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from robustframe.columns.times import read_times
from robustframe.engine.series.latest import judge_latest


def seconds(times):
    return read_times(pa.array(times), "time")


def alarms(sizes, times, nights):
    stops = range(len(sizes) - nights + 1, len(sizes) + 1)
    return sum(
        judge_latest(sizes[:stop], None if times is None else times[:stop]).odd.item() for stop in stops
    )


@pytest.mark.parametrize("dated", [True, False])
def test_small_weekend_loads_are_usual_and_a_halved_weekday_is_not(dated):
    days = pd.date_range("2025-01-01", periods=161)
    sizes = np.random.default_rng(0).poisson(np.where(days.day_of_week < 5, 1000, 6)).astype(float)
    times = seconds(days) if dated else None
    assert alarms(sizes, times, 130) <= 1
    sizes[-1] /= 2
    latest = judge_latest(sizes, times)
    assert latest.odd.item()
    assert 800 < latest.lower.item() < latest.expected.item() < latest.upper.item() < 1250


def test_the_second_weekend_is_no_surprise():
    days = pd.date_range("2025-01-06", periods=14)
    sizes = np.random.default_rng(0).poisson(np.where(days.day_of_week < 5, 1000, 200)).astype(float)
    assert alarms(sizes, seconds(days), 7) == 0


def test_a_fixed_size_may_move_by_min_ratio_and_no_more():
    odd = [judge_latest(np.r_[np.full(20, 100.0), last]).odd.item() for last in (100, 95, 109, 80, 200, 0)]
    assert odd == [False, False, False, True, True, True]


def test_several_counts_are_judged_at_once():
    counts = np.random.default_rng(0).poisson(200, 40).astype(float)
    counts[-2] = 20
    assert judge_latest(counts, last=3).odd.tolist() == [False, True, False]


@pytest.mark.parametrize("noise", [0, 10])
def test_earlier_oddities_do_not_hide_the_next(noise):
    counts = np.random.default_rng(0).normal(200, noise, 60).round()
    counts[[12, 20, 31, 37, 45, 59]] /= 2
    assert judge_latest(counts).odd.item()


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_short_history_gives_no_range(count):
    latest = judge_latest(np.arange(count) * 100.0)
    assert np.isnan(latest.upper).all()
    assert not latest.odd.any()
