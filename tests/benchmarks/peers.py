"""Textbook MM on one thread, beside the fitters of R and statsmodels: python -m tests.benchmarks.peers

We are timed from a shuffled pandas frame to the result frame. A peer is timed on its fitter alone, on a few
groups whose matrices are ready. Each time is a median, and 10% of the rows are outliers.
"""

import argparse
import timeit

import numpy as np

from tests.benchmarks.markdown import print_table
from tests.benchmarks.rivals import fit_in_r, statsmodels_seconds
from tests.results import audit_groups
from tests.tables import shuffled, sound, with_errors

# Rows and predictors of a group, and our number of groups.
SHAPES = {
    "20x1": (20, 1, 50_000),
    "60x2": (60, 2, 15_000),
    "500x3": (500, 3, 2_000),
    "500x15": (500, 15, 400),
    "100000x5": (100_000, 5, 10),
    "1000000x5": (1_000_000, 5, 1),
}
# Each peer's timer, the most groups and rows it gets, and the group size from which one fit takes it minutes.
PEERS = {
    "lmrob.fit": (lambda table: fit_in_r(table)["seconds"], 100, 300_000, np.inf),
    "MASS::rlm": (lambda table: fit_in_r(table, "rlm")["seconds"], 100, 25_000, np.inf),
    "RLMDetSMM": (statsmodels_seconds, 5, 2_500, 500_000),
}
TEXTBOOK = {"spread": "constant", "pool": False, "columns": ["fitted", "residual", "scale"], "threads": 1}


def our_seconds(table):
    frame = shuffled(table.drop(columns=["mean", "sd", "planted"]))
    # The first two calls load the kernels and make the system hand over its memory.
    return np.median(timeit.repeat(lambda: audit_groups(frame, **TEXTBOOK), number=1, repeat=7)[2:])


def peer_seconds(table, rows):
    for timer, most_groups, most_rows, too_slow in PEERS.values():
        groups = np.clip(most_rows // rows, 1, most_groups)
        yield np.median(timer(table[: groups * rows])) if rows < too_slow else np.inf


def compare(rows, k, groups, seed):
    table = with_errors(sound(groups, rows, k, seed=seed), rows // 10, seed=seed)
    ours, peers = our_seconds(table) / groups, list(peer_seconds(table, rows))
    times = [f"{1e3 * each:,.3f}" if np.isfinite(each) else "skipped: minutes" for each in [ours, *peers]]
    return [f"{rows:,}×{k}", f"{groups:,}", *times, f"{min(peers) / ours:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_table(
        "Milliseconds per group.",
        ["rows × predictors", "groups", "robustframe", *PEERS, "times as fast as the fastest"],
        (compare(*SHAPES[name], arguments.seed) for name in arguments.only),
    )


if __name__ == "__main__":
    main()
