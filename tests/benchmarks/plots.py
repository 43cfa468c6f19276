"""Time a picture of a million rows, and formulas beside plain columns: python -m tests.benchmarks.plots"""

import io
import timeit

import numpy as np

import robustframe as rf
from tests.benchmarks.markdown import print_table

ROWS = 1_000_000


def main():
    table = rf.datasets.contaminated(ROWS, 2, 0.001).assign(group=np.arange(ROWS) // 50)
    plane = {"y": "y", "x": ["x1", "x2"]}

    def picture(**options):
        rf.plot(table, **plane, **options).savefig(io.BytesIO(), format="png")

    jobs = {
        "plot and PNG, one group": picture,
        'the same, kind="cooks"': lambda: picture(kind="cooks"),
        "plot and PNG, groups of 50": lambda: picture(by="group"),
        "audit, y and x": lambda: rf.audit(table, **plane, by="group"),
        "audit, y ~ x1 + x2": lambda: rf.audit(table, "y ~ x1 + x2", by="group"),
        "audit, y ~ scale(x1) + center(x2)": lambda: rf.audit(
            table, "y ~ scale(x1) + center(x2)", by="group"
        ),
    }
    rows = ([name, f"{min(timeit.repeat(job, number=1, repeat=2)):.2f}"] for name, job in jobs.items())
    print_table(f"{ROWS:,} rows, two predictors", ["job", "seconds"], rows)


if __name__ == "__main__":
    main()
