"""Awkward groups, keys and rows, under default options."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import robustframe as rf
from tests.results import DEFAULT_COLUMNS, alarm_rate, flagged_rows, statuses
from tests.tables import line, shuffled, sound, stacked

both_methods = pytest.mark.parametrize("method", ["mm", "fuzzy"])


@both_methods
def test_awkward_groups_among_sound_ones_get_a_status_and_raise_nothing(engine, method):
    plain = line(20, wrong=()).rename(columns={"x": "x1"})
    awkward = stacked(
        single=plain[:1],
        constant=plain.assign(x1=4.0),
        null=plain.assign(x1=np.nan, y=np.nan),
        infinite=plain.assign(y=plain["y"].mask(plain.index == 0, np.inf)),
    )
    table = pd.concat([sound(1_000, 20).astype({"group": str}), awkward], ignore_index=True)
    audited = engine.audit(table, "y", "x1", by="group", method=method)
    status = audited.groupby("group")["robust_status"].agg(list)
    assert status["single"] == ["too_few_rows"]
    assert status["constant"] == ["ok"] * 20
    assert status["null"] == ["missing"] * 20
    assert status["infinite"] == ["ok"] * 20
    assert statuses(audited[:20_000]) == {"ok"}
    assert (audited["robust_outlier"].isna() == (audited["robust_status"] != "ok")).all()
    assert alarm_rate(audited) <= 0.02


@both_methods
@pytest.mark.parametrize(
    ("rows", "status"), [(1, "too_few_rows"), (3, "too_few_rows"), (4, "too_few_rows"), (5, "ok")]
)
def test_a_group_needs_two_more_rows_than_coefficients(engine, method, rows, status):
    audited = engine.audit(sound(2, [rows, 30], 2), "y", ["x1", "x2"], by="group", method=method)
    assert audited["robust_status"].tolist() == [status] * rows + ["ok"] * 30
    assert audited["robust_outlier"][:rows].isna().tolist() == [status != "ok"] * rows


def test_a_large_group_is_too_small_once_its_nulls_go(engine):
    table = line(100)
    table.loc[2:, "y"] = np.nan
    audited = engine.audit(table, "y", "x")
    assert audited["robust_status"].tolist() == ["too_few_rows"] * 2 + ["missing"] * 98
    assert audited["robust_outlier"].isna().all()


@pytest.mark.parametrize("column", ["y", "x"])
@pytest.mark.on_spark
def test_only_the_rows_without_a_number_are_missing_and_the_order_is_kept(engine, column):
    table = shuffled(stacked(a=line(), b=line(seed=1), c=line(seed=2))).assign(id=range(180))
    holes = np.flatnonzero(~table["planted"])[[0, 40, 80, 120]]
    data = table.to_dict("list")
    for row, value in zip(holes, [None, np.nan, np.inf, -np.inf], strict=True):
        data[column][row] = value
    audited = engine.audit({**data, "unused": pa.nulls(180, pa.float64())}, "y", "x", by="group")
    assert audited["id"].tolist() == list(range(180))
    # An infinite y is flagged. An infinite x gives no expected value.
    holes, infinite = (holes[:2], holes[2:]) if column == "y" else (holes, [])
    assert audited["robust_status"].tolist() == ["missing" if row in holes else "ok" for row in range(180)]
    assert audited.loc[holes, ["robust_outlier", "robust_score", "robust_p_value"]].isna().all(axis=None)
    assert flagged_rows(audited) == sorted([*np.flatnonzero(table["planted"]), *infinite])


@pytest.mark.parametrize(
    ("keys", "groups"),
    [
        pytest.param({"a": ["p", None, "", "None"]}, [0, 1, 2, 3], id="null text"),
        pytest.param({"a": [0, None, -1]}, [0, 1, 2], id="null integer"),
        pytest.param({"a": [True, None, False]}, [0, 1, 2], id="null Boolean"),
        pytest.param({"a": ["p", "p", None, None], "b": ["p", None, "p", None]}, [0, 1, 2, 3], id="two keys"),
        pytest.param({"a": ["p", "pq"], "b": ["qr", "r"]}, [0, 1], id="keys that join alike"),
        pytest.param({"a": [np.nan, None, 0.0, -0.0, 1.0]}, [0, 0, 1, 1, 2], id="NaN and signed zeros"),
    ],
)
@pytest.mark.on_spark
def test_null_is_a_group_nan_is_null_and_the_zeros_are_one_group(engine, keys, groups):
    group = np.tile(groups, 20)
    table = line(len(group), wrong=())
    data = {"x": table["x"], "y": table["y"] + 100 * group, "group": group}
    audited = engine.audit(data | {name: key * 20 for name, key in keys.items()}, "y", "x", by=list(keys))
    assert statuses(audited) == {"ok"}
    assert_allclose(audited["robust_fitted"], engine.audit(data, "y", "x", by="group")["robust_fitted"], 1e-6)


def test_declared_levels_that_never_occur_cost_nothing(engine):
    levels = pa.array([f"level {number}" for number in range(100_000)])
    key = pa.DictionaryArray.from_arrays(pa.array([5, 99_999] * 25, pa.int32()), levels)
    table = line(50)
    data = {"x": table["x"], "y": table["y"] + np.tile([0, 100], 25), "a": key, "b": key, "c": key}
    # A table of all 10¹⁵ combinations could not be allocated.
    audited = engine.audit(data, "y", "x", by=["a", "b", "c"])
    assert statuses(audited) == {"ok"}
    assert flagged_rows(audited) == [7, 31]


def aliased_lengths():
    lengths = line().assign(metres=lambda table: 0.37 * table["x"], centimetres=lambda table: 37 * table["x"])
    level = lengths.assign(y=lengths["y"] - 2 * lengths["x"], metres=0.1, centimetres=10.0)
    return stacked(constant=level, varying=lengths)


@both_methods
def test_rows_are_checked_where_predictors_are_aliased(engine, method):
    audited = engine.audit(aliased_lengths(), "y", ["metres", "centimetres"], by="group", method=method)
    assert statuses(audited) == {"ok"}
    assert flagged_rows(audited) == [7, 31, 67, 91]


@pytest.mark.needs("eager")
def test_an_aliased_predictor_has_a_null_coefficient_in_its_group(engine):
    fit = rf.fit(engine.frame(aliased_lengths()), "y", ["metres", "centimetres"], by="group")
    estimates = engine.to_pandas(fit.coefficients).set_index(["group", "term"])["estimate"]
    assert estimates["constant"].isna().to_dict() == {"Intercept": False, "metres": True, "centimetres": True}
    assert estimates["varying"].isna().to_dict() == {"Intercept": False, "metres": False, "centimetres": True}
    assert estimates["varying", "metres"] == pytest.approx(2 / 0.37, rel=0.01)


def with_rare_levels(rows, levels):
    """A line with a text column `kind`, and its dummies. `levels` maps each rare kind to its rows' shifts."""
    table = line(rows).assign(kind="common")
    kinds = [kind for kind, shifts in levels.items() for _ in shifts]
    rare = 40 + 7 * np.arange(len(kinds))
    table.loc[rare, "kind"] = kinds
    table.loc[rare, "y"] += np.concatenate(list(levels.values()))
    return table.assign(**{kind: (table["kind"] == kind).astype(int) for kind in levels})


@pytest.mark.parametrize("rows", [200, 5_000])
def test_rare_dummies_are_fitted_for_every_seed(engine, rows):
    levels = {"a": [30] * 2, "b": [-30] * 3, "c": [50] * 2, "d": [9] * 3, "e": [0] * 2}
    table = with_rare_levels(rows, levels)
    for seed in range(8):
        audited = engine.audit(table, "y", ["x", *levels], seed=seed)
        assert statuses(audited) == {"ok"}
        assert flagged_rows(audited) == [7, 31]


@pytest.mark.parametrize("rows", [200, 5_000])
@pytest.mark.parametrize(
    "x",
    [
        pytest.param(["x", "alone", "disagree", "agree"], id="dummies"),
        pytest.param(["x", "kind"], id="text"),
    ],
)
@both_methods
def test_rows_that_no_other_row_can_judge_are_unidentified(engine, rows, x, method):
    table = with_rare_levels(rows, {"alone": [30], "disagree": [30, 90], "agree": [30, 30]})
    audited = engine.audit(table, "y", x, method=method)
    unjudged = table["kind"].isin(["alone", "disagree"])
    assert audited["robust_status"].tolist() == np.where(unjudged, "unidentified", "ok").tolist()
    assert audited["robust_outlier"][unjudged].isna().all()
    assert flagged_rows(audited) == [7, 31]


@pytest.mark.parametrize("by", [None, "group"])
@pytest.mark.parametrize("columns", [DEFAULT_COLUMNS, "all"], ids=["default", "all"])
def test_no_rows_give_no_rows_with_the_full_schema(engine, by, columns):
    table = pa.table(stacked(a=line()))
    empty = engine.audit(table[:0], "y", "x", by=by, columns=columns)
    full = engine.audit(table, "y", "x", by=by, columns=columns)
    assert len(empty) == 0
    assert list(empty.dtypes.items()) == list(full.dtypes.items())


@pytest.mark.parametrize("option", ["y", "x", "by", "weights", "train", "fallback"])
@pytest.mark.on_spark
def test_a_misspelt_column_is_named_with_the_nearest_one(engine, option):
    table = stacked(a=line()).assign(quantity=1.0)
    with pytest.raises(rf.RobustFrameError, match=r"quantiy.*quantity"):
        engine.audit(table, **{"y": "y", "x": "x", "by": "group", option: "quantiy"})


@pytest.mark.on_spark
def test_text_as_y_is_refused_by_name(engine):
    with pytest.raises(rf.RobustFrameError, match="remark"):
        engine.audit(line().assign(remark="late"), "remark", "x")


@pytest.mark.parametrize(("weight", "shown"), [(0.0, "0"), (-2.5, "-2.5"), (np.inf, "inf")])
def test_an_impossible_weight_is_refused_with_its_column_and_value(engine, weight, shown):
    table = line().assign(precision=1.0)
    table.loc[11, "precision"] = weight
    with pytest.raises(rf.RobustFrameError, match="precision") as refusal:
        engine.audit(table, "y", "x", weights="precision")
    assert shown in str(refusal.value)


def test_more_coefficients_than_the_limit_are_refused(engine):
    with pytest.raises(rf.RobustFrameError, match="128"):
        engine.audit(sound(1, 300, 128), "y", [f"x{j + 1}" for j in range(128)])


def test_as_many_coefficients_as_the_limit_are_fitted():
    audited = rf.audit(sound(1, 600, 127), "y", [f"x{j + 1}" for j in range(127)], columns=["status"])
    assert statuses(audited) == {"ok"}


def test_an_id_given_as_a_predictor_is_refused_by_name(engine):
    table = line(50_000).assign(invoice=[f"no. {number}" for number in range(50_000)])
    with pytest.raises(rf.RobustFrameError, match="invoice"):
        engine.audit(table, "y", ["x", "invoice"])
