"""Formulas, fits and orders give on every host what they give on an Arrow table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import robustframe as rf
from tests.engines import ENGINES
from tests.results import results
from tests.tables import line, shuffled, sound, with_errors

pytestmark = pytest.mark.on_spark


def shops():
    table = with_errors(sound(300, [2, 90, 100] * 100, noise="count"), sigmas=12)
    kind = np.array(["a", "b", None])[table.index % 7 // 3]
    return pa.table(shuffled(table.assign(kind=kind, region=table["group"] % 3)))


@pytest.mark.parametrize(
    "model",
    [
        {"y": "y", "x": ["x1", "kind"], "intercept": False, "by": "group"},
        {"y": "log(y) ~ bs(x1, df=4) + C(region)"},
        {"y": "y ~ center(x1) * kind", "by": "group", "fallback": "region"},
    ],
    ids=["text", "spline", "interaction"],
)
def test_formulas_and_text_predictors(engine, model):
    found = results(engine.audit(shops(), **model))
    expected = results(ENGINES["arrow"].audit(shops(), **model))
    pd.testing.assert_frame_equal(found, expected.astype(found.dtypes), check_exact=True)
    assert found["robust_outlier"].any()


@pytest.mark.needs("frames")
def test_a_fit_and_its_new_rows(engine):
    model = {"y": "y ~ x1 + kind", "by": "group", "fallback": "region", "scope": "table"}
    found, expected = rf.fit(engine.frame(shops()), **model), rf.fit(shops(), **model)
    for name in ("coefficients", "groups"):
        tables = ENGINES[engine.tables].to_pandas(getattr(found, name)), getattr(expected, name).to_pandas()
        pd.testing.assert_frame_equal(*(table.astype(object).fillna(0) for table in tables), check_exact=True)
    new = shops()[:500]
    for method in ("audit", "predict"):
        scored = engine.to_pandas(getattr(found, method)(engine.frame(new))).sort_values("x1")
        wanted = ENGINES["arrow"].to_pandas(getattr(expected, method)(new)).sort_values("x1")
        pd.testing.assert_frame_equal(results(scored), results(wanted), check_dtype=False, check_exact=True)


@pytest.mark.needs("frames")
def test_flagged_rows_come_by_evidence_or_by_amount(engine):
    small, large = line(wrong=[7]).assign(group=0), line(wrong=[31]).assign(group=1)
    small.loc[7, "y"] += 30
    table = pd.concat([small, large.assign(y=100 * large["y"])], ignore_index=True)
    audited = rf.audit(engine.frame(table), "y", "x", by="group", spread="constant")
    assert engine.to_pandas(rf.flagged(audited))["x"].tolist() == [7, 31]
    assert engine.to_pandas(rf.flagged(audited, order="amount"))["x"].tolist() == [31, 7]
    with pytest.raises(rf.RobustFrameError, match="'evidence', 'amount'"):
        rf.flagged(audited, order="size")


@pytest.mark.needs("frames")
def test_a_fit_refuses_time(engine):
    with pytest.raises(rf.RobustFrameError, match="Give time to audit or check"):
        rf.fit(engine.frame(line().assign(day=pd.date_range("2025-01-01", periods=60))), "y", time="day")
