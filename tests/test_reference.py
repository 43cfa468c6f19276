"""The audit's line is lmrob's, on public tables."""

import numpy as np
import pytest

import robustframe as rf
from tests.reference import REFERENCES


@pytest.mark.parametrize("reference", REFERENCES, ids=lambda reference: reference.name)
@pytest.mark.parametrize("seed", [0, 1])
def test_fitted_values_are_within_a_thousandth_of_a_scale_of_lmrob(reference, seed):
    table = reference.table()
    audited = rf.audit(table, **reference.arguments, seed=seed)
    row_scale = reference.lmrob["scale"] / np.sqrt(table.get("weight", 1))
    gap = (audited["robust_fitted"] - reference.lmrob["fitted"]) / row_scale
    np.testing.assert_allclose(gap, 0, atol=1e-3)
