"""False alarms and recall under default options, beside lmrob's: python -m tests.benchmarks.flags"""

import warnings
from itertools import product

import numpy as np

import robustframe as rf
from tests.benchmarks.markdown import print_sections
from tests.benchmarks.rivals import fit_in_r
from tests.results import alarm_rate, audit_groups, flags, recall
from tests.tables import first_rows, sound, with_errors, with_noisy_groups, with_shifts, with_student_noise

SIZES = [6, 10, 20, 50, 500]
# R is slow, and its rates are far enough from ours that fewer groups show them.
LMROB_GROUPS, LMROB_ROWS = 200, 25_000
RULES = ["mm", "fuzzy", "lmrob, 2.5 rule"]


def draw(rows, k=1, *, seed, **noise):
    """Enough groups to measure a rate of 1% to within 0.16 to 0.3 points."""
    return sound(4_000 if rows <= 50 else 1_000, rows, k, seed=seed, **noise)


def ours(table, **options):
    return [audit_groups(table, method=method, columns=["outlier"], **options) for method in ["mm", "fuzzy"]]


def by_lmrob(table):
    rows = len(table) // table["group"].nunique()
    some = table[: rows * min(LMROB_GROUPS, LMROB_ROWS // rows)]
    beyond = np.concatenate(fit_in_r(some)["beyond"].tolist())
    return some.assign(robust_outlier=np.isin(np.arange(len(some)), beyond))


def rates(measure, table):
    return [f"{measure(audited):.1%}" for audited in [*ours(table), by_lmrob(table)]]


def gaussian_alarms(seed):
    for rows, k in product(SIZES, [1, 3, 10]):
        if rows >= k + 3:
            yield [rows, k, *rates(alarm_rate, draw(rows, k, seed=seed))]


def real_noise_alarms(seed):
    kinds = [("constant", True), *product(["count", "proportional"], [False, True])]
    for (noise, tenfold), rows in product([*kinds, ("lognormal", False), ("gamma", False)], [6, 20, 50, 500]):
        table = draw(rows, noise=noise, tenfold=tenfold, seed=seed)
        yield [noise, "tenfold" if tenfold else "alike", rows, *rates(alarm_rate, table)]


def new_row_alarms(seed):
    for fitted, tenfold in product([6, 10, 50], [False, True]):
        table = draw(2 * fitted, tenfold=tenfold, seed=seed)
        audits = ours(table.assign(old=first_rows(table, fitted)), train="old")
        yield [fitted, "tenfold" if tenfold else "alike", *(f"{alarm_rate(each):.1%}" for each in audits)]


def clean_tables(seed, tables=40):
    for rows, noise in [(10, "constant"), (50, "count"), (500, "proportional")]:
        drawn = (sound(40_000 // rows, rows, noise=noise, seed=[seed, number]) for number in range(tables))
        clean = [[not flags(audited).any() for audited in ours(table, scope="table")] for table in drawn]
        yield [rows, noise, *(f"{count} of {tables}" for count in np.sum(clean, axis=0))]


def errors_found(seed):
    for rows, errors in [*product(SIZES, [1]), (60, 3), (80, 4), (100, 5)]:
        yield [rows, errors, *rates(recall, with_errors(draw(rows, seed=seed), errors, seed=seed))]


def many_errors_found(seed):
    for (groups, rows), share in product([(1, 100), (100, 100), (500, 20)], [0.05, 0.1, 0.2]):
        seeds = range(seed, seed + (50 if groups == 1 else 2))
        tables = (with_shifts(sound(groups, rows, seed=each), int(share * rows), seed=each) for each in seeds)
        found = np.mean([[recall(audited) for audited in ours(table)] for table in tables], axis=0)
        yield [groups, rows, f"{share:.0%}", *(f"{each:.1%}" for each in found)]


def heavy_tail_alarms(seed, tables=50):
    for (groups, rows), dof in product([(1, 300), (1, 5000), (100, 100), (500, 20)], [3, 5, 10]):
        seeds = range(seed, seed + tables)
        drawn = [with_student_noise(sound(groups, rows, seed=each), dof, seed=each) for each in seeds]
        flagged = np.mean([flags(audit_groups(table)).mean() for table in drawn])
        clean = sum(not flags(audit_groups(table, scope="table")).any() for table in drawn)
        yield [groups, rows, dof, f"{flagged:.2%}", f"{clean} of {tables}"]


def noisy_group_alarms(seed):
    for rows in [6, 10, 20, 50]:
        audits = ours(with_noisy_groups(sound(10_000, rows, seed=seed)))
        yield [rows, *(f"{alarm_rate(audited[audited['noisy']]):.1%}" for audited in audits)]


SECTIONS = {
    "gaussian": ("Sound Gaussian groups that hold a flag.", ["rows", "predictors", *RULES], gaussian_alarms),
    "noise": (
        "Sound groups that hold a flag.",
        ["noise", "across groups", "rows", *RULES],
        real_noise_alarms,
    ),
    "train": (
        "Sound groups that hold a flag, with as many new rows as fitted ones.",
        ["fitted rows", "noise across groups", *RULES[:2]],
        new_row_alarms,
    ),
    "table": (
        'Sound tables of 40,000 rows with no flag at all, under scope="table".',
        ["rows in a group", "noise", *RULES[:2]],
        clean_tables,
    ),
    "recall": ("Rows off by 8σ that are flagged.", ["rows", "of them off", *RULES], errors_found),
    "many": (
        "Rows that are flagged, where many are moved by 8σ.",
        ["groups", "rows", "of them off", *RULES[:2]],
        many_errors_found,
    ),
    "tails": (
        "Sound tables with the noise of Student's t.",
        ["groups", "rows", "degrees of freedom", "rows flagged", 'no flag under scope="table"'],
        heavy_tail_alarms,
    ),
    "noisy": (
        "Where one sound group in 50 is 20 times as noisy as the rest, those of them that hold a flag.",
        ["rows", *RULES[:2]],
        noisy_group_alarms,
    ),
}


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.ModelWarning)
    print_sections(__doc__, SECTIONS)
