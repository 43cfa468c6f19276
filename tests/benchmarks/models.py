"""The cost of a fit beside an audit's, and how unusual groups are named: python -m tests.benchmarks.models"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import robustframe as rf
from tests.benchmarks.markdown import print_table
from tests.model.populations import POPULATIONS, times
from tests.tables import predictors, sound

# Groups, rows and predictors.
SHAPES = [(50_000, 20, 1), (10_000, 50, 5)]
TIMED = ["fit", "fit and its tables", "fit.audit", "predict", "unusual_groups", "save", "load"]
REPEATS = 5


def best_times(**tasks):
    """The tasks take turns, so that a busy moment does not fall on one of them."""
    seconds = {name: [] for name in tasks}
    for _ in range(REPEATS):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            seconds[name].append(time.perf_counter() - start)
    return [min(taken) for taken in seconds.values()]


def fit_with_tables(table, model):
    fit = rf.fit(table, **model)
    return fit.coefficients, fit.groups


def costs(groups, rows, k, folder):
    table, new = sound(groups, rows, k), sound(groups, rows, k)[::-1]
    model, path = {"y": "y", "x": predictors(table), "by": "group"}, Path(folder, "benchmark.fit")
    fit = rf.fit(table, **model)
    audit, *others = best_times(
        audit=lambda: rf.audit(table, **model),
        fit=lambda: rf.fit(table, **model),
        tables=lambda: fit_with_tables(table, model),
        new=lambda: fit.audit(new),
        predict=lambda: fit.predict(new),
        unusual=fit.unusual_groups,
        save=lambda: fit.save(path),
        load=lambda: rf.load(path),
    )
    return [f"{groups:,}×{rows}×{k}", f"{audit:.2f} s", *(f"{other / audit:.2f}" for other in others)]


def named(table):
    return rf.fit(table, "y", "x1", by="group").unusual_groups()["group"].tolist()


def rates(name, tables, first_seed):
    samples = [POPULATIONS[name](seed) for seed in range(first_seed, first_seed + tables)]
    quiet = np.mean([not named(table) for table in samples])
    first = (
        np.mean([named(times(table, 0, factor))[:1] == [0] for table in samples]) for factor in (10, 0.1)
    )
    return [name, *(f"{share:.1%}" for share in (quiet, *first))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="of each kind, for the unusual groups")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", rf.ModelWarning)
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Time over that of an audit.",
            ["groups × rows × predictors", "audit", *TIMED],
            (costs(*shape, folder) for shape in SHAPES),
        )
    print_table(
        "Unusual groups.",
        ["table", "sound: none named", "×10: first", "÷10: first"],
        (rates(name, arguments.tables, arguments.seed) for name in POPULATIONS),
    )


if __name__ == "__main__":
    main()
