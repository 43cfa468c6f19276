"""Fits that a release saved in format version 2, and what they gave for new rows.

They stand for users' files, and are never made again. Between them they have every part of the noise. Beside
each fit, NAME.lines.json holds what does not depend on the model of noise, and NAME.scores.json what does.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

FOLDER = Path(__file__).parent
SHOPS = 6

# From a row's expected size and a quantile of its noise to its value.
VALUES = {
    "counts": lambda size, u: stats.poisson.ppf(u, size / 40),
    "heavy": lambda size, u: (size - 80 + 3 * stats.t.ppf(u, 3)).round(3),
    "amounts": lambda size, u: (size * np.exp(0.6 * stats.norm.ppf(u))).round(2),
    "refunds": lambda size, u: -5 * np.round(np.maximum(size * (1 + 0.5 * stats.norm.ppf(u)), 1) / 5 + 1),
    "visits": lambda size, u: stats.poisson.ppf(u, size / 10),
    "dirty": lambda size, u: (size + 2 * stats.norm.ppf(u)).round(2) * (1 + 9 * (np.arange(len(u)) % 7 == 6)),
    "sales": lambda size, u: (size + np.sqrt(size) * stats.norm.ppf(u) / 3).round(2),
}

_BY_SHOP = {"y": "y", "x": "x", "by": "shop"}
# For each fit: its values and its options.
MODELS = {
    **{name: (name, _BY_SHOP) for name in ("counts", "heavy", "amounts", "refunds", "visits", "dirty")},
    "fallback": ("sales", {"y": "y", "x": ["x", "kind"], "by": ["region", "shop"], "fallback": "region"}),
    "formula": ("sales", {"y": "log(y) ~ bs(x, df=4) + poly(w, 2) + scale(w):C(kind)", "by": "region"}),
    "fuzzy": ("sales", {**_BY_SHOP, "method": "fuzzy", "skew": "log"}),
}


def _table(values, x, shop, quantile):
    i = np.arange(len(x))
    return pd.DataFrame(
        {
            "region": np.array(["north", "south"])[shop % 2],
            "shop": shop,
            "kind": np.array(list("abcde"))[i % 5],
            "x": x,
            "w": 1.0 + i % 7,
            "y": VALUES[values]((2 + shop / 4) * x, quantile),
        }
    )


def fitted_rows(values, rows=1200):
    """Made by arithmetic, since random generators may change. The last shop has two rows."""
    i = np.arange(rows)
    quantile = ((i * i * 7919 + i * 104729) % 10007 + 0.5) / 10007
    return _table(values, 5.0 + i * 37 % 41, np.where(i < 2, SHOPS, i % SHOPS), quantile)


def new_rows(values):
    """Their column `case` tells the sound and the grossly wrong rows from those that reach into the tails.

    They are kept in NAME.rows.csv, so the tests do not rest on scipy's quantiles.
    """
    cases = [
        *(("sound", quantile, 1.0) for quantile in (0.3, 0.4, 0.5, 0.5, 0.6, 0.7)),
        *(("wrong", 0.6, factor) for factor in (1e3, 1e4, 1e6, -1e3)),
        *(("far", quantile, 1.0) for quantile in (1e-6, 1e-3, 0.02, 0.98, 1 - 1e-3, 1 - 1e-6)),
        *(("far", 0.6, factor) for factor in (-1, -0.01, 0, 1e-3, 0.01, 0.1, 3, 10, 30)),
        ("small shop", 0.5, 1.0),
        ("unseen shop", 0.5, 1.0),
    ]
    case, quantile, factor = map(np.array, zip(*cases, strict=True))
    i = np.arange(len(cases))
    shop = np.select([case == "small shop", case == "unseen shop"], [SHOPS, SHOPS + 1], i % SHOPS)
    table = _table(values, np.where(case == "far", 6.0 + i * 11 % 39, 36.0 + i % 9), shop, quantile)
    return table.assign(y=(table.y * factor).round(6) + 0.0, case=case)


def kept_rows(name):
    return pd.read_csv(FOLDER / f"{name}.rows.csv")


def lines(fit, new):
    return _as_json(
        predicted=fit.predict(new)[["robust_fitted"]],
        coefficients=fit.coefficients[["term", "estimate", "std_error"]],
        groups=fit.groups,
    )


def scores(fit, new):
    audited = fit.audit(new, columns=["scale", "score", "p_value", "outlier", "status"])
    return _as_json(
        predicted=fit.predict(new)[["robust_lower", "robust_upper"]], audited=audited.filter(like="robust_")
    )


def _as_json(**tables):
    return {
        f"{name}.{column}": [None if pd.isna(value) else value for value in table[column].tolist()]
        for name, table in tables.items()
        for column in table
    }
