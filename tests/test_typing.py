"""A user's script passes strict mypy, and gets its own kind of frame back."""

import pytest

SCRIPT = """
from typing import assert_type

import pandas as pd
import polars as pl

import robustframe as rf


def use(table: pd.DataFrame, eager: pl.DataFrame, lazy: pl.LazyFrame) -> None:
    assert_type(rf.audit(table, "y", "x", by=["a", "b"], alpha=0.05), pd.DataFrame)
    assert_type(rf.flagged(rf.audit(lazy, "y ~ x", method="fuzzy")), pl.LazyFrame)
    assert_type(rf.write_flagged(eager, "flagged.parquet"), pl.DataFrame)
    assert_type(rf.fit(eager, "y", "x").coefficients, pl.DataFrame)
    assert_type(rf.fit(table, "y", "x").audit(eager), pl.DataFrame)
    assert_type(rf.check(table, "y", "x", batch="day").raise_for_status(), pd.DataFrame)
    assert_type(rf.datasets.election(), pd.DataFrame)
    rf.plot(table, "y", "x", kind="cooks").savefig("cooks.png")

    # Strict mypy reports an ignore that is not needed, so these must be errors.
    rf.audit(table, "y", method="huber")  # type: ignore[arg-type]
    rf.audit(table, "y", alpah=0.05)  # type: ignore[call-arg]
"""


def test_a_script_that_uses_the_functions_passes_strict_mypy(tmp_path):
    mypy = pytest.importorskip("mypy.api", reason="mypy comes with the lint extra")
    (tmp_path / "script.py").write_text(SCRIPT)
    report, _, status = mypy.run(["--strict", "--follow-imports=silent", str(tmp_path / "script.py")])
    assert status == 0, report
