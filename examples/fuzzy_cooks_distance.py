"""Ponomarev's experiment: how many of 5% planted outliers does the fuzzy Cook's distance find?

It is compared with the classical distance, with peeling (method="fuzzy") and with MM. Writes
cooks-distances.png and fuzzy-envelopes.png in the current folder.
"""

import pandas as pd

import robustframe as rf

SAMPLES = 500
# Every sample stands alone, as in the paper: nothing about the noise is learned from the others.
ALONE = {"by": "sample", "pool": False, "spread": "constant", "skew": "none", "columns": "all"}


def found_at_the_top(table, measure):
    """Planted rows in a sample's m largest values, m being the number planted. A zero singles out nothing."""
    place = measure.groupby(table["sample"]).rank(ascending=False, method="first")
    planted = table.groupby("sample")["planted"].transform("sum")
    return (table["planted"] & (place <= planted) & (measure > 0)).sum() / SAMPLES


def compare(rows, predictors):
    samples = [rf.datasets.contaminated(rows, predictors, 0.05, seed=seed) for seed in range(SAMPLES)]
    table = pd.concat(samples, keys=range(SAMPLES), names=["sample"]).reset_index()
    x = [f"x{j + 1}" for j in range(predictors)]
    peeled, mm = (rf.audit(table, "y", x, method=method, **ALONE) for method in ("fuzzy", "mm"))
    result = {
        "predictors": predictors,
        "rows": rows,
        "planted": samples[0]["planted"].sum(),
        "one pass": found_at_the_top(table, mm["robust_fuzzy_cooks_d"]),
        "classical": found_at_the_top(table, mm["robust_cooks_d"]),
        "peeling": found_at_the_top(table, peeled["robust_score"].abs()),
        "MM": found_at_the_top(table, mm["robust_score"].abs()),
    }
    # A user is not told how many to look for, so the flags are what counts in practice.
    for name, audited in [("peeling", peeled), ("MM", mm)]:
        result[f"{name} flags"] = (audited["robust_outlier"] & table["planted"]).sum() / SAMPLES
        result[f"{name} false"] = (audited["robust_outlier"] & ~table["planted"]).sum() / SAMPLES
    return result


results = pd.DataFrame([compare(rows, k) for k in (1, 3) for rows in (20, 40, 60, 80, 100)])
print(f"Planted rows found in a sample, on average over {SAMPLES} samples:")
print(results.to_string(index=False, float_format="{:.2f}".format))

sample = rf.datasets.contaminated(80, 1, 0.05)
rf.plot(sample, "y", "x1", method="fuzzy", kind="cooks").savefig("cooks-distances.png")
rf.plot(sample, "y", "x1", method="fuzzy").savefig("fuzzy-envelopes.png")
