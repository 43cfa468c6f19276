"""Each option of `audit` does what it says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import robustframe as rf
from tests.results import alarm_rate, assert_same_results, audit_groups, flagged_rows, recall, statuses
from tests.tables import line, sound, stacked, with_errors

GROUPED = {"y": "y", "x": "x1", "by": "group"}


def borderline():
    """Groups in which some errors are flagged and some are not, so that any change of rule shows."""
    return with_errors(with_errors(sound(60, 25), 2, sigmas=4), 1, sigmas=5.5)


def test_without_x_a_row_is_compared_with_the_level_of_its_group(engine):
    level = line().eval("y = y - 2 * x")
    audited = engine.audit(stacked(low=level, high=level.eval("y = y + 15")), "y", by="group")
    assert_allclose(audited["robust_fitted"], np.repeat([3, 18], 60), atol=0.3)
    assert flagged_rows(audited) == [7, 31, 67, 91]


@pytest.mark.parametrize("dtype", ["str", "category", "bool"])
def test_text_categories_and_booleans_act_as_dummies(engine, dtype):
    table = line().eval("odd = x % 2").eval("y = y + 40 * odd")
    audited = engine.audit(table.assign(odd=(table["odd"] == 1).astype(dtype)), "y", ["x", "odd"])
    assert_allclose(audited["robust_fitted"], engine.audit(table, "y", ["x", "odd"])["robust_fitted"], 1e-5)
    assert flagged_rows(audited) == [7, 31]


def test_a_null_in_a_text_predictor_is_missing(engine):
    audited = engine.audit(line().assign(kind=[None, *"ab" * 29, "a"]), "y", ["x", "kind"])
    assert audited["robust_status"].tolist() == ["missing"] + ["ok"] * 59


@pytest.mark.parametrize("method", ["mm", "s", "fuzzy"])
def test_robust_methods_ignore_the_rows_that_pull_least_squares(engine, method):
    table = line(wrong=range(48, 60, 2))
    truth = 3 + 2 * table["x"]
    assert_allclose(engine.audit(table, "y", "x", method=method)["robust_fitted"], truth, atol=1)
    pulled = engine.audit(table, "y", "x", method="ols", spread="constant")["robust_fitted"]
    assert_allclose(pulled, np.polyval(np.polyfit(table["x"], table["y"], 1), table["x"]), atol=1e-8)
    assert (pulled - truth).max() > 3


@pytest.mark.parametrize("method", ["mm", "s", "fuzzy", "ols"])
def test_without_an_intercept_the_line_passes_through_the_origin(engine, method):
    audited = engine.audit(line(), "y", "x", method=method, intercept=False)
    assert_allclose(audited["robust_fitted"], audited["x"] * audited["robust_fitted"][1], atol=1e-9)


def test_weights_are_inverse_variances(engine):
    table = sound(1, 400).assign(sd=np.tile([1.0, 30.0], 200)).eval("weight = sd ** -2")
    table["y"] = table["mean"] + np.random.default_rng(0).uniform(-1.7, 1.7, 400) * table["sd"]
    table.loc[[0, 1], "y"] = table["mean"] + 12
    audited = engine.audit(table, "y", "x1", weights="weight")
    assert_allclose(audited["robust_scale"] / table["sd"], audited["robust_scale"][0])
    assert flagged_rows(audited) == [0]


def test_rows_outside_train_are_scored_but_not_fitted(engine):
    table = line(wrong=range(25, 60)).eval("old = x < 25")
    audited = engine.audit(table, "y", "x", train="old")
    assert_allclose(audited["robust_fitted"][:25], engine.audit(table[:25], "y", "x")["robust_fitted"])
    assert flagged_rows(audited) == list(range(25, 60))


def test_a_new_row_is_unidentified_where_it_leaves_a_column_that_was_constant(engine):
    audited = engine.audit(
        line().eval("old = x < 58").eval("z = 1.0 * (x == 59)"), "y", ["x", "z"], train="old"
    )
    assert audited["robust_status"].tolist() == ["ok"] * 59 + ["unidentified"]


@pytest.mark.parametrize(
    ("spread", "power"), [("constant", 0), ("count", 0.5), ("proportional", 1), (0.3, 0.3)]
)
def test_the_scale_grows_as_the_power_of_the_fitted_value_that_spread_names(engine, spread, power):
    audited = engine.audit(sound(1, 200, noise="count"), "y", "x1", spread=spread)
    relative = audited["robust_scale"] / audited["robust_fitted"] ** power
    # The weights come from the fit before the last, which is a little different.
    assert_allclose(relative, relative.median(), rtol=0.05)


@pytest.mark.parametrize(("noise", "power"), [("constant", 0), ("count", 0.5), ("proportional", 1)])
def test_spread_is_learned_from_the_table(noise, power):
    group = audit_groups(sound(200, 50, noise=noise)).query("group == 0")
    slope = np.polyfit(np.log(group["robust_fitted"]), np.log(group["robust_scale"]), 1)[0]
    assert slope == pytest.approx(power, abs=0.12 if power else 1e-9)


def test_skew_makes_a_drop_stronger_evidence_and_moves_no_line(engine):
    # In a small table, chance may give each skew another tail, which moves p-values too.
    table = sound(1, 2000, noise="lognormal")
    table.loc[0, "y"] = table["mean"][0] / 10
    audits = [
        engine.audit(table, "y", "x1", spread="proportional", skew=skew) for skew in ["none", "sqrt", "log"]
    ]
    none, sqrt, log = (audited["robust_p_value"][0] for audited in audits)
    assert none > sqrt > log
    assert audits[0]["robust_fitted"].equals(audits[2]["robust_fitted"])


def test_pooling_finds_more_in_small_groups_and_moves_no_line(engine):
    table = with_errors(sound(300, 6))
    pooled, alone = engine.audit(table, **GROUPED), engine.audit(table, **GROUPED, pool=False)
    assert recall(pooled) > recall(alone) + 0.3
    assert alarm_rate(alone) <= 0.05
    assert pooled["robust_fitted"].equals(alone["robust_fitted"])


@pytest.mark.parametrize(("fallback", "wrong"), [(["region"], [1]), ([], [0])])
def test_rows_of_small_groups_are_scored_by_the_coarser_keys(engine, fallback, wrong):
    north = line(200, wrong=()).assign(region="north")
    south = line(40, wrong=range(40)).assign(region="south")
    tiny = {"x": [10.0, 20.0], "y": [38.0, 43.0], "region": "south"}
    table = stacked(tiny=tiny, north=north, south=south).drop(columns="planted")
    audited = engine.audit(table, "y", "x", by="group", fallback=fallback)
    assert audited["robust_status"].tolist() == ["fallback"] * 2 + ["ok"] * 240
    assert flagged_rows(audited) == wrong


def test_a_fallback_that_is_too_small_as_well_leaves_rows_unchecked(engine):
    audited = engine.audit(stacked(a=line(1), b=line(2)), "y", "x", by="group", fallback=[])
    assert statuses(audited) == {"too_few_rows"}


@pytest.mark.parametrize("alpha", [0.001, 0.01, 0.2])
@pytest.mark.parametrize("scope", ["group", "table"])
def test_flags_without_tails_are_benjamini_hochberg_at_alpha_within_the_scope(engine, alpha, scope):
    table = borderline()
    table.loc[table.index % 5 == 4, "y"] = np.nan
    audited = engine.audit(table, **GROUPED, alpha=alpha, scope=scope, skew="none")
    checked = audited.query("robust_status == 'ok'")
    families = checked["group"] if scope == "group" else np.zeros(len(checked))
    adjusted = checked["robust_p_value"].groupby(families).transform(false_discovery_control)
    assert flagged_rows(checked) == np.flatnonzero(adjusted <= alpha).tolist() != []


def test_cutoff_is_the_textbook_rule(engine):
    audited = engine.audit(borderline(), **GROUPED, cutoff=2.5)
    beyond = (audited["robust_residual"] / audited["robust_scale"]).abs() > 2.5
    assert flagged_rows(audited) == np.flatnonzero(beyond).tolist()


@pytest.mark.parametrize("rule", [{}, {"cutoff": 4}], ids=["alpha", "cutoff"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"side": "both"}, [10, 30, 50]),
        ({"side": "high"}, [10, 50]),
        ({"side": "low"}, [30]),
        ({"min_gap": 25}, [30, 50]),
        ({"min_ratio": 1.5}, [10, 30]),
        ({"min_gap": 25, "min_ratio": 1.5}, [30]),
    ],
)
def test_side_gap_and_ratio_choose_among_the_flags(engine, rule, options, expected):
    table = line(wrong=())
    # The line is at 23, 63 and 103 there.
    table.loc[[10, 30, 50], "y"] = [43.0, 33.0, 138.0]
    audited = engine.audit(table, "y", "x", **rule, **options)
    assert flagged_rows(audited) == expected
    assert audited["robust_outlier"].notna().all()


def test_one_sided_p_values_are_half_the_two_sided_ones(engine):
    both, high = (engine.audit(borderline(), **GROUPED, side=side) for side in ["both", "high"])
    half = both["robust_p_value"] / 2
    assert_allclose(high["robust_p_value"], half.where(both["robust_score"] > 0, 1 - half), rtol=1e-6)


def test_higher_efficiency_moves_the_line_toward_least_squares(engine):
    table = sound(40, 30)
    least_squares = engine.audit(table, **GROUPED, method="ols")["robust_fitted"]
    lines = (engine.audit(table, **GROUPED, efficiency=value)["robust_fitted"] for value in [0.8, 0.95, 0.99])
    low, usual, high = ((fitted - least_squares).std() for fitted in lines)
    assert low > usual > high


def test_the_fuzzy_line_leaves_outlying_rows_out_unless_refit_is_off(engine):
    refitted, one_pass = (engine.audit(line(), "y", "x", method="fuzzy", refit=on) for on in [True, False])
    assert refitted["robust_residual"].drop([7, 31]).abs().max() < 1.5
    assert one_pass["robust_residual"].max() == pytest.approx(-one_pass["robust_residual"].min())


@pytest.mark.parametrize("options", [{"alpha": 0.2}, {"scope": "table"}, {"pool": False}])
def test_the_fuzzy_line_does_not_depend_on_how_rows_are_flagged(options):
    default, other = (audit_groups(borderline(), method="fuzzy", **extra) for extra in [{}, options])
    assert other["robust_fitted"].equals(default["robust_fitted"])


@pytest.mark.on_spark
def test_a_prefix_lets_two_audits_stand_side_by_side(engine):
    once = engine.audit(line(), "y", "x")
    with pytest.raises(rf.RobustFrameError, match="prefix"):
        engine.audit(once, "y", "x")
    twice = engine.audit(once, "y", "x", prefix="again_")
    assert twice["again_score"].tolist() == twice["robust_score"].tolist()


def test_a_seed_repeats_and_another_finds_the_same_line(engine):
    first, again, other = (engine.audit(line(), "y", "x", seed=seed) for seed in [5, 5, 6])
    assert_same_results(again, first)
    assert_allclose(other["robust_fitted"], first["robust_fitted"], atol=1e-4)


@pytest.mark.parametrize("progress", [False, True])
def test_progress_changes_no_result_and_stays_off_standard_output(progress, capsys):
    assert_same_results(audit_groups(borderline(), progress=progress), audit_groups(borderline()))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("method", "huber"),
        ("spread", "wide"),
        ("spread", 1.5),
        ("skew", "cube"),
        ("alpha", 0),
        ("alpha", 5),
        ("alpha", np.nan),
        ("scope", "row"),
        ("cutoff", -1),
        ("side", "up"),
        ("min_gap", -1),
        ("min_ratio", 0.5),
        ("efficiency", 0.5),
        ("efficiency", 1),
        ("threads", 0),
        ("train", "x"),
    ],
)
@pytest.mark.on_spark
def test_a_wrong_value_is_refused_by_the_name_of_its_option(engine, option, value):
    with pytest.raises(rf.RobustFrameError, match=option):
        engine.audit(line(), "y", "x", **{option: value})


@pytest.mark.parametrize(
    ("options", "hint"),
    [({"method": "fuzy"}, "fuzzy"), ({"columns": ["p_valu"]}, "p_value"), ({"alpah": 0.1}, "alpha")],
)
def test_a_misspelling_gets_the_nearest_name(options, hint):
    with pytest.raises(rf.RobustFrameError, match=hint):
        rf.audit(line(), "y", "x", **options)
