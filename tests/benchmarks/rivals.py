"""The other MM fitters, run one group at a time on a table of tests.tables with groups of one size."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.robust.resistant_linear_model import RLMDetSMM

from tests.rscript import run_r
from tests.tables import predictors

USUAL_CUTOFF = 2.5


def y_and_design(table):
    return np.column_stack([table["y"], np.ones(len(table)), table[predictors(table)]])


def fit_in_r(table, fitter="lmrob"):
    """A row per group: `seconds`, `scale`, and the positions of the rows `beyond` the usual cutoff."""
    values = y_and_design(table)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        values.tofile(path)
        request = {
            "fitter": fitter,
            "path": str(path),
            "columns": values.shape[1],
            "rows": len(table) // table["group"].nunique(),
            "cutoff": USUAL_CUTOFF,
        }
        return pd.DataFrame(run_r(Path(__file__).with_name("fit_groups.R"), request))


def statsmodels_seconds(table):
    """The time of each group's fit."""
    seconds = []
    for _, group in table.groupby("group"):
        values = y_and_design(group)
        with warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            RLMDetSMM(values[:, 0], values[:, 1:]).fit()
            seconds.append(time.perf_counter() - started)
    return seconds
