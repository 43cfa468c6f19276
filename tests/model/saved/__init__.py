"""Fits that were saved in format version 1, and what they must give for new rows.

They stand for users' files, so once a version is released its files are never made again.
`python -m tests.model.saved` writes them.
"""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).with_name("version1")

MODELS = {
    "columns": {
        "y": "y",
        "x": ["x", "kind", "day"],
        "by": ["region", "shop"],
        "fallback": "region",
        "spread": "count",
    },
    "formula": {
        "y": "log(y) ~ center(x) + log(x) + C(kind)",
        "by": "region",
        "weights": "x",
        "method": "ols",
    },
    "fuzzy": {"y": "y", "x": "x", "method": "fuzzy", "skew": "log"},
}


def sales(rows, shops):
    """Made by arithmetic, since random generators may change. The last shop has two rows."""
    i = np.arange(rows)
    x, shop = 5.0 + i * 37 % 41, np.where(i < 2, shops, i % shops)
    y = (20 + 3 * x + 4 * (i % 3) + shop + np.sqrt(x) * np.sin(i * i)) * np.where(i % 19 == 7, 3, 1)
    return pd.DataFrame(
        {
            "region": np.array(["north", "south"])[shop % 2],
            "shop": shop,
            "kind": np.array(["a", "b", "c"])[i % 3],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(i % 17, "D"),
            "x": x,
            "y": y.round(2),
        }
    )


def outcome(fit):
    """What a fit gives, as JSON can hold it. Some of the new rows are of shops that it has not seen."""
    new = sales(14, 8)
    tables = {
        "predicted": fit.predict(new).filter(like="robust_"),
        "audited": fit.audit(new, columns=["score", "p_value", "outlier", "status"]).filter(like="robust_"),
        "coefficients": fit.coefficients[["term", "estimate", "std_error"]],
        "groups": fit.groups,
    }
    return {
        f"{name}.{column}": [None if pd.isna(value) else value for value in table[column].tolist()]
        for name, table in tables.items()
        for column in table
    }
