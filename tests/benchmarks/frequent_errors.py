"""Whether gross errors are still found when they are many: python -m tests.benchmarks.frequent_errors"""

import itertools
import warnings

import numpy as np

import robustframe as rf
from tests.behaviour.test_frequent_errors import audit_flags, orders, times
from tests.benchmarks.markdown import print_table
from tests.results import flags
from tests.time.tables import visits

SHARES = (0.01, 0.05, 0.1, 0.2, 0.3)
FACTORS = (0, -1, 2, 10, 0.01)


def order_lines():
    shapes = ((500, 1), (1500, 15), (2000, 80))
    return [orders(*shape, noise, seed=41) for shape in shapes for noise in (0, 0.02, 0.06)]


def series():
    return [visits(*shape, seed=41).rename(columns={"y": "total"}) for shape in ((1, 365), (12, 150))]


def scan_flags(table):
    return table.index.isin(rf.scan(table.astype({"product": str})).cells["row"])


JUDGES = {
    "audit": (order_lines, audit_flags),
    'audit with `method="fuzzy"`': (order_lines, lambda table: audit_flags(table, method="fuzzy")),
    "audit with `time`": (series, lambda table: flags(rf.audit(table, "total", by="group", time="day"))),
    "scan": (order_lines, scan_flags),
}


def measure(tables, judge):
    rng, found, alarms = np.random.default_rng(41), {share: [] for share in SHARES}, []
    for table, share, factor in itertools.product(tables, SHARES, FACTORS):
        wrong = rng.permutation(len(table)) < share * len(table)
        flagged = np.asarray(judge(times(table, wrong, factor)))
        found[share].append(flagged[wrong].mean())
        alarms.append(flagged[~wrong].mean())
    return [*(f"{np.mean(each):.1%}" for each in found.values()), f"{np.mean(alarms):.2%}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.ModelWarning)
    print_table(
        "Wrong rows that are flagged, by their share of the table.",
        ["call", *(f"{share:.0%}" for share in SHARES), "sound rows flagged"],
        [[name, *measure(make(), judge)] for name, (make, judge) in JUDGES.items()],
    )
