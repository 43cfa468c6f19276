"""Every method, interface and function on tables of many shapes: python -m tests.benchmarks.grid

A slow corner shows as a cell far above its neighbours.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl

import robustframe as rf
from robustframe.cli.main import execute
from tests.benchmarks.costs import MILLION, seconds, table_of, zipf_table
from tests.benchmarks.markdown import print_table
from tests.engines import local_spark
from tests.tables import predictors


def with_dummies(seed):
    table = table_of(500, 2_000, seed=seed)
    level = np.random.default_rng(seed).integers(0, 20, len(table))
    return table.assign(x_kind=level.astype(str), y=table["y"] + 5 * level)


def with_other_columns(seed):
    table = table_of(10_000, 20, seed=seed)
    others = np.random.default_rng(seed).normal(size=(200, len(table))).T
    return table.join(pd.DataFrame(others).add_prefix("other"))


SHAPES = {
    "one group of 100": lambda seed: table_of(1, 100, seed=seed),
    "1M rows in groups of 20": lambda seed: table_of(50_000, 20, seed=seed),
    "1M groups of 6": lambda seed: table_of(MILLION, 6, seed=seed),
    "one group of 10M": lambda seed: table_of(1, 10 * MILLION, seed=seed),
    "1M rows, Zipf sizes": lambda seed: zipf_table(MILLION, seed),
    "200k rows, 30 predictors": lambda seed: table_of(200, 1_000, 30, seed=seed),
    "1M rows, 20 dummies": with_dummies,
    "1M rows, tied": lambda seed: table_of(2_000, 500, seed=seed).eval("y = y // 50\nx1 = x1 // 5"),
    "1M rows, text keys": lambda seed: table_of(50_000, 20, seed=seed).astype({"group": str}),
    "200k rows, 200 other columns": with_other_columns,
}


def methods(table, call, folder):
    for method in ("mm", "fuzzy", "s", "ols"):
        yield method, lambda method=method: rf.audit(table, **call, method=method)


def functions(table, call, folder):
    yield "fit", lambda: rf.fit(table, **call).coefficients
    yield "check", lambda: rf.check(table, **call)
    yield "plot", lambda: rf.plot(table, **call).savefig(folder / "plot.png")
    yield "report", lambda: rf.check(table, **call).write_report(folder / "report.html")


def run_command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        assert execute([str(argument) for argument in arguments]) == 0


def interfaces(table, call, folder):
    frame, path = pl.from_pandas(table), folder / "table.parquet"
    frame.write_parquet(path)
    yield "polars", lambda: rf.audit(frame, **call)
    yield "lazy polars", lambda: rf.audit(frame.lazy(), **call).collect()
    connection = duckdb.connect()
    rf.register(connection)
    query = f"FROM robust_audit('{path}', y := 'y', x := {call['x']}, by := 'group')"
    yield "SQL", lambda: connection.sql(query).to_arrow_table()
    spark = local_spark({}).read.parquet(str(path))
    yield "Spark", lambda: rf.audit(spark, **call).write.format("noop").mode("overwrite").save()
    flags = [flag for name in call["x"] for flag in ("--x", name)]
    out = folder / "flagged.parquet"
    yield "command", lambda: run_command("audit", path, "--y", "y", *flags, "--by", "group", "--out", out)


SECTIONS = {"methods": methods, "functions": functions, "interfaces": interfaces}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = {}
    for shape, make in SHAPES.items():
        table = make(arguments.seed)
        call = {"y": "y", "x": predictors(table), "by": "group"}
        with tempfile.TemporaryDirectory() as folder:
            jobs = (job for name in arguments.only for job in SECTIONS[name](table, call, Path(folder)))
            rows[shape] = {name: f"{seconds(work, repeat=1):.3g}" for name, work in jobs}
        print(shape, rows[shape], file=sys.stderr)
    title = "Seconds, under default options and on all cores. Methods and functions are timed on pandas."
    print_table(title, ["table", *rows[shape]], ([shape, *row.values()] for shape, row in rows.items()))


if __name__ == "__main__":
    main()
