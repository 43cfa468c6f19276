"""What an audit costs beside its own yardsticks: python -m tests.benchmarks.costs"""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy.optimize import linprog

from tests.benchmarks.markdown import print_sections
from tests.benchmarks.peers import TEXTBOOK
from tests.results import audit_groups
from tests.tables import predictors, shuffled, sound, with_errors

MILLION = 1_000_000
IMPORTS = "import pandas, polars, scipy.special"
FIRST_AUDIT = (
    "import robustframe as rf; rf.audit(rf.datasets.election(), 'votes', 'valid_votes', by='municipality')"
)
PEAK = """
import numpy as np, pandas as pd, robustframe as rf
def status(key):
    return 1024 * int(next(line for line in open("/proc/self/status") if line.startswith(key)).split()[1])
rng, count = np.random.default_rng(0), 5_000_000
x = rng.uniform(1, 20, count)
y = x + {noise} * rng.normal(size=count)
table = pd.DataFrame({{"g": rng.integers(0, {groups}, count), "x": x, "y": y}})
rf.audit(table[:50_000], "y", "x", by="g")
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
rf.audit(table, "y", "x", by="g")
print((status("VmHWM") - before) / count)
"""


def seconds(call, repeat=3, number=1):
    """The best of a few runs, after one that loads the kernels."""
    return min(timeit.repeat(call, number=number, repeat=repeat + 1)[1:]) / number


def table_of(groups, rows, k=1, *, seed, **noise):
    table = with_errors(sound(groups, rows, k, seed=seed, **noise), rows // 20, seed=seed)
    return shuffled(table.drop(columns=["mean", "sd", "planted"]))


def zipf_table(count, seed):
    """Groups whose sizes fall as 1/rank."""
    weights = 1 / np.arange(1, count // 50)
    group = np.random.default_rng(seed).choice(len(weights), count, p=weights / weights.sum())
    return table_of(1, count, seed=seed).assign(group=group)


def audit_seconds(table, **options):
    return seconds(lambda: audit_groups(table, **{"threads": 1, **options}))


def options_cost(seed):
    for rows, k in [(6, 1), (20, 1), (50, 1), (50, 3), (500, 3), (MILLION, 1)]:
        even, growing = (
            table_of(MILLION // rows, rows, k, seed=seed, noise=noise)
            for noise in ("constant", "proportional")
        )
        textbook, default = audit_seconds(even, **TEXTBOOK), audit_seconds(even)
        ratios = [default / textbook, audit_seconds(growing) / audit_seconds(growing, **TEXTBOOK)]
        ratios.append(audit_seconds(even, method="fuzzy") / default)
        yield [f"{rows:,}×{k}", f"{textbook:.2f}", f"{default:.2f}", *(f"{ratio:.2f}" for ratio in ratios)]


def highs_seconds(group):
    x, y = np.column_stack([np.ones(len(group)), group[predictors(group)]]), group["y"].to_numpy()
    bands = np.block([[x, -np.ones((len(y), 1))], [-x, -np.ones((len(y), 1))]])
    cost = np.eye(x.shape[1] + 1)[-1]
    return (x.shape[1] + 2) * seconds(lambda: linprog(cost, bands, np.r_[y, -y], bounds=(None, None)))


def minimax(seed):
    """The whole call is timed, with least squares as its method."""
    for groups, rows, k in [(20_000, 50, 1), (400, 500, 15)]:
        table = table_of(groups, rows, k, seed=seed)
        ours = audit_seconds(table, **TEXTBOOK | {"method": "ols", "columns": ["fuzzy_cooks_d"]}) / groups
        highs = np.median([highs_seconds(table[table["group"] == group]) for group in range(5)])
        yield [f"{rows}×{k}", f"{1e3 * ours:.4f}", f"{1e3 * highs:.1f}", f"{highs / ours:,.0f}"]


def two_threads(seed):
    tables = {
        "of 20": table_of(100_000, 20, seed=seed),
        "Zipf": zipf_table(2 * MILLION, seed),
        "one": table_of(1, 2 * MILLION, seed=seed),
    }
    for name, table in tables.items():
        one, two = (audit_seconds(table, threads=threads) for threads in (1, 2))
        yield [name, f"{one:.2f}", f"{two:.2f}", f"{two / one:.2f}"]


def tenfold(seed):
    for name, shapes in [
        ("of 20", [(50_000, 20), (500_000, 20)]),
        ("one", [(1, MILLION), (1, 10 * MILLION)]),
    ]:
        tables = [table_of(*shape, seed=seed) for shape in shapes]
        for method in ("mm", "fuzzy"):
            small, large = (audit_seconds(table, method=method) for table in tables)
            yield [name, method, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"]
    small, large = (audit_seconds(binary_table(count, seed)) for count in (100_000, MILLION))
    yield [
        "one; 30 dummies, a binary y, a tenth of the rows",
        "mm",
        f"{small:.2f}",
        f"{large:.2f}",
        f"{large / small:.1f}",
    ]


def binary_table(count, seed):
    """A y of 0 or 1, on a category of 31 levels: nearly every row is tied with thousands of others."""
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 31, count)
    return pd.DataFrame(
        {"group": 0, "x1": level.astype(str), "y": 1.0 * (rng.random(count) < 0.3 + level / 100)}
    )


def small_call(seed):
    for groups in (1, 5):
        table = table_of(groups, 100 // groups, seed=seed)
        calls = [
            lambda table=table: table.robust.audit("y", "x1", by="group"),
            lambda table=table: table.assign(median=table.groupby("group")["y"].transform("median")),
        ]
        ours, theirs = (seconds(call, 5, 100) for call in calls)
        yield [groups, f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", f"{ours / theirs:.1f}"]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True).stdout


def memory(seed):
    for groups in (1, 250_000, 800_000):
        peaks = (float(python(PEAK.format(groups=groups, noise=noise))) for noise in ("1", "0.1 * x"))
        yield [f"{groups:,}", *(f"{peak:.0f}" for peak in peaks)]


def start_up(seed):
    """The home is a file, so that nothing can be cached there."""
    with tempfile.NamedTemporaryFile() as home:
        homeless = {"HOME": home.name, "XDG_CACHE_HOME": home.name}
        imports, first = (seconds(partial(python, code, **homeless), 7) for code in (IMPORTS, FIRST_AUDIT))
    for name, time in [(f"`{IMPORTS}`", imports), ("import and first audit", first)]:
        yield [name, f"{time:.2f}", f"{time / imports:.2f}"]


def z_scores(frame):
    """Least squares in each group, as polars itself computes it."""
    x, y, residual = pl.col("x1"), pl.col("y"), pl.col("residual")
    slope = (pl.cov(x, y) / x.var()).over("group")
    fitted = y.mean().over("group") + slope * (x - x.mean().over("group"))
    scored = frame.with_columns(fitted=fitted).with_columns(residual=y - pl.col("fitted"))
    return scored.with_columns(score=residual / residual.std().over("group")).with_columns(
        outlier=pl.col("score").abs() > 3
    )


def both_in_polars(rows, seed):
    frame = pl.from_pandas(table_of(MILLION // rows, rows, seed=seed))
    print(audit_seconds(frame), seconds(lambda: z_scores(frame)))


def beside_least_squares(seed):
    """polars fixes its threads when it is imported, so each size gets a process."""
    for rows in (20, 500):
        code = f"from tests.benchmarks.costs import both_in_polars; both_in_polars({rows}, {seed})"
        ours, theirs = map(float, python(code, POLARS_MAX_THREADS="1").split())
        yield [rows, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}"]


SECTIONS = {
    "polars": (
        "A million rows in a polars frame, on one thread.",
        ["rows in a group", "default audit, s", "least squares and z-scores, s", "ratio"],
        beside_least_squares,
    ),
    "options": (
        "A million rows on one thread.",
        [
            *["rows × predictors", "textbook, s", "default, s", "default / textbook"],
            *["the same, noise growing with size", "fuzzy / default"],
        ],
        options_cost,
    ),
    "minimax": (
        "The minimax fit with all its Cook's distances, in ms per group.",
        ["rows × predictors", "robustframe", "p + 2 HiGHS solves", "times as fast"],
        minimax,
    ),
    "threads": ("Two million rows.", ["groups", "one thread, s", "two, s", "ratio"], two_threads),
    "tenfold": ("One thread.", ["groups", "method", "1M rows, s", "10M rows, s", "ratio"], tenfold),
    "small": ("A call on 100 rows.", ["groups", "audit, ms", "pandas group median, ms", "ratio"], small_call),
    "memory": (
        "Peak resident bytes per row beyond the input; 5M rows, one predictor (Linux only).",
        ["groups", "constant noise", "growing noise"],
        memory,
    ),
    "start": (
        "A new process, to the end of its first audit.",
        ["", "seconds", "times the imports"],
        start_up,
    ),
}


if __name__ == "__main__":
    print_sections(__doc__, SECTIONS)
