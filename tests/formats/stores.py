"""The checks in the store that a release wrote, with their tables. These are made by arithmetic."""

from pathlib import Path

import numpy as np
import pandas as pd

import robustframe as rf

STORE = Path(__file__).with_name("released") / "store"
PER_DAY = 24
# An order of night 20, and one of an old load.
ROW, OLD_ROW = 20 * PER_DAY + 4, 10 * PER_DAY + 7
# This name must be escaped in a path.
ACCEPTED_ROW = "row: €/day"


def day(number):
    return pd.Timestamp("2025-03-01") + pd.to_timedelta(number, "D")


def orders():
    ids = np.arange(30 * PER_DAY)
    quantity = 10 + ids * 7 % 31
    cents = 100 * quantity * (4 + ids % 3) + ids * ids * 37 % 199 - 99
    return pd.DataFrame(
        {
            "id": ids,
            "day": day(ids // PER_DAY),
            "product": np.array(["tea", "rice", "salt"])[ids % 3],
            "quantity": quantity,
            "total": cents / 100,
        }
    )


ORDERS = orders()


def scaled(rows, factor):
    return ORDERS.assign(total=ORDERS.total.mask(rows, ORDERS.total * factor))


def wrong_row(factor=10):
    return scaled(ORDERS.id == ROW, factor)


def event(factor=2):
    return scaled(ORDERS.day == day(20), factor)


def change(factor=100):
    return scaled((ORDERS.day >= day(17)) & (ORDERS["product"] == "tea"), factor)


def without_load(number=10):
    return ORDERS[ORDERS.day != day(number)]


def after_cancellations(nights):
    """Each night, two more orders of an old load are gone."""
    return ORDERS[(ORDERS.id % PER_DAY > 1) | ~ORDERS.day.between(day(1), day(nights))]


BY_KEY = {"accept": pd.DataFrame({"id": [ROW]})}

# For each check: its runs as (night, table), its further options, and whether its last run is accepted.
CHECKS = {
    "sound": ([(20, ORDERS)], {}, False),
    "failed": ([(20, wrong_row())], {}, False),
    "cancelled": ([(19, ORDERS), (20, after_cancellations(1))], {}, False),
    "held": ([(19, ORDERS), (20, without_load())], {}, False),
    "pinned": ([(20, wrong_row())], BY_KEY, False),
    ACCEPTED_ROW: ([(20, wrong_row())], {}, True),
    "event": ([(20, event())], {}, True),
    "change": ([(20, change())], {}, True),
    "loss": ([(19, ORDERS), (20, without_load())], {}, True),
}


def night(store, name, number, table, **options):
    model = {"y": "total", "x": "quantity", "by": "product", "batch": "day", "key": "id"}
    table = table[table.day <= day(number)]
    return rf.check(table, **(model | options), store=store, name=name, as_of=day(number))
