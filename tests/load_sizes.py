"""Seeded histories of the sizes of loads, as pipelines have them, for the tests and the benchmarks."""

import numpy as np
import pandas as pd

from robustframe.checks.loads import find_loads
from robustframe.checks.news import News
from robustframe.checks.volume import judge_sizes
from robustframe.hosts.registry import table_of


def _weekend(times):
    return np.where(times.day_of_week >= 5, 0.2, 1.0)


def _yearly(times):
    return 1 + 0.4 * np.sin(2 * np.pi * times.day_of_year / 365)


def _old_oddities(times):
    return np.random.default_rng(1).choice([1, 2, 0.5, 0.05], len(times), p=[0.91, 0.03, 0.03, 0.03])


# The time between loads, their relative noise, and their mean size given their number and time.
PATTERNS = {
    "constant": ("D", 0.0, lambda n, times: 46 + 0 * n),
    "steady": ("D", 0.08, lambda n, times: 1000 + 0 * n),
    "growing by 4% a load": ("D", 0.03, lambda n, times: 100 * 1.04**n),
    "growing by 20 rows a load": ("D", 0.03, lambda n, times: 100 + 20 * n),
    "quiet weekends": ("D", 0.05, lambda n, times: 1000 * _weekend(times)),
    "quiet weekends, growing": ("D", 0.05, lambda n, times: 1000 * _weekend(times) * 1.01**n),
    "working days, busy Mondays": ("B", 0.05, lambda n, times: np.where(times.day_of_week == 0, 3000, 1000)),
    "busy ends of months": ("D", 0.05, lambda n, times: np.where(times.is_month_end, 4000, 1000)),
    "seasons, by month": (
        "MS",
        0.05,
        lambda n, times: 1000 * _yearly(times) * np.where(times.month == 12, 3, 1),
    ),
    "seasons, by week": ("W", 0.05, lambda n, times: 1000 * _yearly(times)),
    "day and night": ("h", 0.05, lambda n, times: 1000 * (1.2 + np.sin(2 * np.pi * times.hour / 24))),
}


def history(pattern, count, *, seed=0, oddities=False):
    """The times and sizes of `count` loads. With `oddities`, 9% of the earlier ones are doubled or cut."""
    step, noise, mean = PATTERNS[pattern]
    times = pd.date_range("2024-01-01", periods=count, freq=step)
    sizes = np.array(mean(np.arange(count), times)) * np.random.default_rng(seed).lognormal(0, noise, count)
    if oddities:
        sizes[:-1] *= _old_oddities(times)[:-1]
    return times, np.maximum(sizes.round(), 1).astype(np.int64)


def odd_share(pattern, counts, factor=1.0, *, dated=True, oddities=False):
    """How often the newest load is found odd once its size is multiplied, in histories of these lengths."""
    odd = []
    for count in counts:
        times, sizes = history(pattern, count, seed=count, oddities=oddities)
        sizes[-1] = round(sizes[-1] * factor)
        labels = pd.DataFrame({"load": times if dated else range(count)})
        loads = find_loads(table_of(labels), "load")._replace(sizes=sizes)
        odd.append(judge_sizes(loads, News.after(loads), 1.0)[count - 1].odd)
    return np.mean(odd)
