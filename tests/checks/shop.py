"""A shop's order lines, by the day, and a nightly check of them under default options."""

import numpy as np
import pandas as pd

import robustframe as rf

FIRST_DAY = pd.Timestamp("2025-06-01")
PRODUCTS = [f"p{number:02}" for number in range(18)]
ROWS = 7 * len(PRODUCTS)


def day(number):
    return FIRST_DAY + pd.Timedelta(days=number)


def shop(days=36, noise=0.0, seed=0):
    """`ROWS` lines on each of the days from 0 on. Prices are fixed, but for a relative `noise`."""
    ids = np.arange(days * ROWS)
    draws = np.random.default_rng(seed).random((len(ids), 2))  # A longer table begins with the same rows.
    product, quantity = ids % len(PRODUCTS), 1 + (8 * draws[:, 0]).astype(int)
    total = quantity * (2.45 + 1.3 * product) * (1 + noise * (2 * draws[:, 1] - 1))
    return pd.DataFrame(
        {
            "id": ids,
            "day": FIRST_DAY + pd.to_timedelta(ids // ROWS, "D"),
            "product": np.array(PRODUCTS)[product],
            "quantity": quantity,
            "total": total.round(2),
        }
    )


def scaled(table, rows, factor):
    return table.assign(total=table.total.mask(rows, (table.total * factor).round(2)))


def night(table, number=35, **options):
    """The check on the evening of that day. Later loads are left out."""
    model = {"y": "total", "x": "quantity", "by": "product", "batch": "day", "as_of": day(number)}
    return rf.check(table, **(model | options))
