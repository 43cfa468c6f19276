"""Tables whose stories a picture or a page must tell."""

import numpy as np
import pandas as pd


def stores():
    """Daily sales of 8 stores.

    S1 has a tenth on 21 January, and is up by half from 12 March on. All have a fifth on 10 February.
    """
    days = pd.date_range("2025-01-01", periods=100)
    table = pd.DataFrame(
        {"store": np.repeat([f"S{n}" for n in range(8)], len(days)), "day": np.tile(days, 8)}
    )
    is_first = table["store"] == "S1"
    factors = [
        np.random.default_rng(0).normal(1, 0.02, len(table)),
        np.where(table["day"].dt.day_of_week == 5, 1.3, 1),
        np.where(is_first & (table["day"] == "2025-01-21"), 0.1, 1),
        np.where(table["day"] == "2025-02-10", 0.2, 1),
        np.where(is_first & (table["day"] >= "2025-03-12"), 1.5, 1),
    ]
    return table.assign(sales=1000 * np.prod(factors, axis=0))


def weights():
    """A straight line through them is negative at the length of row 0, whose weight is far too large."""
    random = np.random.default_rng(0)
    length = np.r_[1.0, random.uniform(5, 10, 200)]
    return pd.DataFrame(
        {"length": length, "weight": np.r_[5000.0, 100 * length[1:] - 400 + random.normal(0, 9, 200)]}
    )
