"""Generated tables over time, and the audit that a check makes of their newest rows."""

import numpy as np
import pandas as pd

from robustframe.columns.values import read_marks
from robustframe.hosts.registry import table_of
from robustframe.options import Options
from robustframe.pipeline.audit import run
from robustframe.pipeline.plan import Judged

WEEK = np.array([1.0, 1.05, 1.1, 1.1, 1.3, 0.6, 0.4])


def visits(stores=12, days=120, noise=0.04, seed=0, start="2024-01-01"):
    """A row for each store and day, with a trend, a weekly season and normal noise about `truth`."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=days)
    trend = 1 + rng.uniform(-0.2, 0.5, (stores, 1)) * np.linspace(0, 1, days)
    truth = (rng.uniform(300, 3000, (stores, 1)) * trend * WEEK[times.day_of_week]).ravel()
    y = (truth * (1 + noise * rng.normal(size=len(truth)))).round()
    return pd.DataFrame(
        {"day": np.tile(times, stores), "group": np.arange(stores).repeat(days), "y": y, "truth": truth}
    )


def orders(products=20, days=45, lines=126, noise=0.0, seed=0):
    """Order lines, whose total `y` is the product's price times the quantity."""
    rng, count = np.random.default_rng(seed), days * lines
    product, quantity = rng.integers(0, products, count), rng.integers(1, 8, count)
    total = rng.uniform(2, 50, products).round(2)[product] * quantity * np.exp(noise * rng.normal(size=count))
    day = pd.date_range("2025-06-01", periods=days).repeat(lines)
    return pd.DataFrame({"day": day, "group": product, "quantity": quantity, "y": total.round(2)})


def scaled(table, rows, factor):
    return table.assign(y=table.y.mask(rows, (table.y * factor).round(2)))


def audit_of(table, x=None, judged=None, **keywords):
    options = Options.parse("y", x, **{"by": "group", "time": "day"} | keywords)
    return run(table_of(table), options, judged=judged, keep=True)


def _marks(source):
    return read_marks(source.column("new"), "new")


class Night:
    """The rows marked `new`, or those of the last day, judged from earlier days."""

    def __init__(self, table, x=None, new=None, **keywords):
        table = table.assign(new=table.day == table.day.max() if new is None else new)
        self.audit = audit_of(table, x, Judged(["new"], _marks), scope="table", **keywords)
        self.rows = self.audit.table.frame[table.new]
        self.flagged = self.rows[self.rows.robust_outlier.fillna(False)]
        self.events = [event for event in self.audit.events if event.judged]
        self.changes = self.audit.changes
        self.alarms = len(self.flagged) + len(self.events) > 0


def flagged(audited):
    return np.flatnonzero(audited.robust_outlier.fillna(False)).tolist()
