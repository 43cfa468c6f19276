"""Daily orders whose sound rows are never near a flag, so that a test can name the flags exactly."""

import numpy as np
import pandas as pd

import robustframe as rf

PER_DAY = 12
MODEL = {"y": "total", "x": "quantity", "by": "product"}


def orders(days=20, *, wrong=(), seed=0):
    """`PER_DAY` orders a day. The totals at the positions `wrong` are ten times too large."""
    rng, ids = np.random.default_rng(seed), np.arange(days * PER_DAY)
    quantity = rng.integers(10, 40, len(ids))
    total = quantity * (4 + ids % 3) + rng.uniform(-1, 1, len(ids))
    total[list(wrong)] *= 10
    return pd.DataFrame(
        {
            "id": ids,
            "day": pd.Timestamp("2025-03-01") + pd.to_timedelta(ids // PER_DAY, "D"),
            "product": np.array(["tea", "rice", "salt"])[ids % 3],
            "quantity": quantity,
            "total": total,
        }
    )


def check(frame, **options):
    """With `batch`, on the morning after the twentieth day, unless `as_of` says otherwise."""
    on_time = {"as_of": "2025-03-21"} if "batch" in options else {}
    return rf.check(frame, **{**MODEL, **on_time, **options})


def flagged_ids(result):
    return sorted(result.evidence.flagged.arrow["id"].to_pylist())
