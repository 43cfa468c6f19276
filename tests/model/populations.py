"""Sound tables whose groups differ in the ways that real ones do. Each has `group`, `x1` and `y`."""

import numpy as np
import pandas as pd

import robustframe as rf
from tests.tables import sound


def times(table, group, factor):
    """The table with one group's y in other units."""
    return table.assign(y=table["y"] * np.where(table["group"] == group, factor, 1))


def one_line(seed, groups=200, rows=30):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, groups * rows)
    return pd.DataFrame({"group": np.arange(groups).repeat(rows), "x1": x, "y": rng.normal(1 + 2 * x)})


def normal_lines(seed):
    table, rng = one_line(seed), np.random.default_rng([seed, 1])
    level, slope = rng.normal([5, 0], [2, 0.4], (200, 2))[table["group"]].T
    return table.assign(y=table["y"] + level + slope * table["x1"])


def lognormal_prices(seed):
    table = one_line(seed)
    return table.assign(
        y=table["y"] * np.random.default_rng([seed, 1]).lognormal(0, 0.3, 200)[table["group"]]
    )


def wrong_rows(seed):
    table = one_line(seed)
    return table.assign(y=table["y"] + 30 * (np.random.default_rng([seed, 1]).random(len(table)) < 0.05))


def election(seed):
    """Group 0 is the municipality of median size."""
    votes = rf.datasets.election(share=0, seed=seed)
    by_size = votes["municipality"].value_counts().index
    group = (by_size.get_indexer(votes["municipality"]) + len(by_size) // 2) % len(by_size)
    return pd.DataFrame({"group": group, "x1": votes["valid_votes"], "y": votes["votes"]})


# 200 groups of 30, unless the name says otherwise.
POPULATIONS = {
    "one line": one_line,
    "normal lines": normal_lines,
    "uniform slopes": lambda seed: sound(200, 30, seed=seed),
    "lognormal prices": lognormal_prices,
    "noise differs tenfold": lambda seed: sound(200, 30, tenfold=True, seed=seed),
    "proportional noise": lambda seed: sound(200, 30, noise="proportional", seed=seed),
    "5% wrong rows": wrong_rows,
    "200 groups of 8": lambda seed: one_line(seed, rows=8),
    "10 groups of 30": lambda seed: one_line(seed, groups=10),
    "election": election,
}
