"""How often our search ends above lmrob's S-scale, with bad leverage: python -m tests.benchmarks.search"""

import argparse

from tests.benchmarks.markdown import print_table
from tests.benchmarks.rivals import fit_in_r
from tests.results import audit_groups
from tests.tables import PLACEMENTS, sound, with_bad_leverage

# Rows, predictors, the share of bad leverage points, and the groups for each placement.
SHAPES = [
    (20, 1, 0.3, 200),
    (50, 1, 0.1, 200),
    (30, 3, 0.2, 200),
    (50, 5, 0.3, 200),
    (100, 10, 0.2, 100),
    (500, 3, 0.3, 50),
    (500, 15, 0.2, 25),
    (5_000, 5, 0.3, 10),
]
MARGIN = 1.001


def compare(rows, k, share, groups, seed):
    counts = []
    for placement in PLACEMENTS:
        table = with_bad_leverage(
            sound(groups, rows, k, seed=seed), round(share * rows), placement, seed=seed
        )
        audited = audit_groups(table, spread="constant", pool=False, columns=["scale"])
        ratio = audited.groupby("group")["robust_scale"].first() / fit_in_r(table)["scale"]
        counts.append(((~(ratio <= MARGIN)).sum(), (ratio < 1 / MARGIN).sum()))
    worse = sum(above for above, _ in counts) / (groups * len(PLACEMENTS))
    cells = [f"{above} / {below}" for above, below in counts]
    return [f"{rows:,}×{k}", f"{share:.0%}", groups, *cells, f"{worse:.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    print_table(
        "Groups where our S-scale is above / below lmrob's by more than 0.1%.",
        ["rows × predictors", "bad rows", "groups", *PLACEMENTS, "above, in all"],
        (compare(*shape, seed) for shape in SHAPES),
    )


if __name__ == "__main__":
    main()
