"""Ways to make and read an audited pandas frame, for the tests and the benchmarks."""

import numpy as np
import pandas as pd

import robustframe as rf
from tests.tables import predictors

DEFAULT_COLUMNS = ["fitted", "residual", "scale", "score", "p_value", "fuzzy_cooks_d", "outlier", "status"]


def flags(audited):
    """True where a row is flagged; false where it is sound or was not checked."""
    return audited["robust_outlier"].fillna(False).astype(bool)


def flagged_rows(audited):
    return np.flatnonzero(flags(audited)).tolist()


def statuses(audited):
    return set(audited["robust_status"])


def alarm_rate(audited):
    """The share of groups that hold a flag on a row that was not planted."""
    return (flags(audited) & ~audited["planted"]).groupby(audited["group"]).any().mean()


def recall(audited):
    return flags(audited)[audited["planted"].astype(bool)].mean()


def results(audited):
    return audited.filter(regex="^robust_").reset_index(drop=True)


def assert_same_results(audited, expected):
    """Bit for bit, row by row."""
    pd.testing.assert_frame_equal(
        results(audited), results(expected), check_exact=True, check_column_type=False
    )


def audit_groups(table, **options):
    """Audit a table of tests.tables, group by group."""
    return rf.audit(table, "y", predictors(table), by="group", **options)


# Any warning fails the test, but for one about the garbage of an earlier test, collected during this one.
STRICT = ("error", "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
