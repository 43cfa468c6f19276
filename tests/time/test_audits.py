"""Audits with `time`, in which each value has neighbours on both sides."""

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from robustframe.engine.series.findings import describe_change, describe_event
from robustframe.engine.series.sensitivity import smallest_errors
from tests.time.tables import audit_of, flagged, orders, scaled, visits

OVER_TIME = {"by": "group", "time": "day"}
COLUMNS = ["fitted", "residual", "scale", "score", "p_value", "lower", "upper", "outlier", "status"]


def spoiled(table, factors):
    table = table.copy()
    table.loc[list(factors), "y"] *= list(factors.values())
    return table


def audit(table, x=None, **options):
    return rf.audit(table, "y", x, **OVER_TIME | {"columns": COLUMNS} | options)


@pytest.mark.on_spark
@pytest.mark.parametrize(
    ("table", "x"),
    [
        (visits(), None),
        (visits(stores=150, days=130), None),
        (orders(noise=0.03), "quantity"),
        (orders(products=3, lines=400, noise=0.03), "quantity"),
    ],
    ids=["series", "sampled", "lines", "thinned"],
)
def test_every_engine_and_order_of_rows_gives_the_same_bits(engine, table, x):
    table = spoiled(scaled(table, (table.group == 1) & (table.day > table.day.mean()), 1.4), {200: 3, 700: 0})
    expected = audit(table, x, threads=1)
    shuffled = table.sample(frac=1, random_state=0)
    found = engine.audit(shuffled.reset_index(drop=True), "y", x, columns=COLUMNS, **OVER_TIME)
    assert {200, 700} <= set(flagged(expected))
    for name in COLUMNS:
        np.testing.assert_array_equal(
            found[f"robust_{name}"], expected[f"robust_{name}"][shuffled.index], name
        )


def test_eight_deviations_are_found_and_sound_groups_are_clean():
    table = visits(stores=300, days=150)
    assert audit(table).groupby("group").robust_outlier.any().mean() <= 0.02
    rng = np.random.default_rng(1)
    rows = np.arange(300) * 150 + rng.integers(0, 150, 300)
    table.loc[rows, "y"] += 8 * 0.04 * table.truth[rows] * rng.choice([-1, 1], 300)
    assert audit(table).robust_outlier[rows].mean() >= 0.9


def test_the_expected_value_follows_trend_and_season_and_its_range_matches_the_p_value():
    table = visits()
    audited = audit(spoiled(table, {50: 2, 300: 0.5}))
    assert np.median(np.abs(audited.robust_fitted / table.truth - 1)) < 0.02
    outside = (audited.y < audited.robust_lower) | (audited.y > audited.robust_upper)
    assert (outside == (audited.robust_p_value < 0.01)).all()
    np.testing.assert_allclose(audited.robust_fitted + audited.robust_residual, audited.y)


@pytest.mark.parametrize(
    ("frequency", "cycle", "count"), [("h", 24, 500), ("W", 52, 260), ("MS", 12, 96), ("QS", 4, 60)]
)
def test_a_value_that_is_only_wrong_for_its_season_is_found_in_one_series_with_gaps(frequency, cycle, count):
    rng = np.random.default_rng(0)
    season = rng.permutation(np.linspace(100, 400, cycle))[np.arange(count) % cycle]
    y = season * (1 + 0.02 * rng.normal(size=count))
    wrong = 2 * cycle + season[:cycle].argmax()
    y[wrong] = 200
    table = pd.DataFrame({"y": y, "day": pd.date_range("2000-01-01", periods=count, freq=frequency)})
    audited = rf.audit(table.drop([5, 6, count - 9]), "y", time="day")
    assert audited.index[flagged(audited)].tolist() == [wrong]


def test_a_daily_season_keeps_to_the_local_clock_across_its_change():
    times = pd.date_range("2025-03-10", "2025-04-20", freq="h", tz="Europe/Berlin")
    y = np.where((times.hour >= 8) & (times.hour < 18), 1000, 100) * np.random.default_rng(0).normal(
        1, 0.03, len(times)
    )
    audited = rf.audit(pd.DataFrame({"y": y, "day": times}), "y", time="day")
    assert not flagged(audited)
    assert np.abs(audited.robust_residual / y).max() < 0.2


def test_values_with_signs_are_judged_as_they_are():
    rng, days = np.random.default_rng(0), np.arange(400)
    y = -12 * np.cos(2 * np.pi * days / 365) + rng.normal(size=400)
    y[10] *= -1
    audited = rf.audit(
        pd.DataFrame({"y": y, "day": pd.date_range("2024", periods=400)}), "y", time="day", columns=COLUMNS
    )
    assert flagged(audited) == [10]
    assert audited.robust_lower[10] < audited.robust_upper[10] < 0


@pytest.mark.parametrize("wrong", [0.0, -50.0, np.inf, -np.inf, 1e300])
def test_wild_values_are_flagged_and_spoil_no_neighbour(wrong):
    table = visits()
    table.loc[100, "y"] = wrong
    audited = audit(table)
    assert flagged(audited) == [100]
    assert (audited.robust_lower >= 0).all()


@pytest.mark.parametrize(("usual", "wrong"), [(1.0, 0.0), (1.0, 3.0), (0.2, 0.0), (2.0, 2.01)])
def test_no_step_is_forgiven_in_a_series_that_never_moves(usual, wrong):
    table = visits(stores=1, days=60).assign(y=usual)
    table.loc[30, "y"] = wrong
    assert flagged(audit(table)) == [30]


@pytest.mark.parametrize("unit", [1, 12, 0.001])
def test_sound_counts_are_clean_in_any_unit(unit):
    table = visits(stores=40)
    assert (
        len(flagged(audit(table.assign(y=unit * np.random.default_rng(0).poisson(table.truth / 300))))) <= 1
    )


def test_rows_that_cannot_be_judged_say_why():
    rng = np.random.default_rng(0)
    sparse = visits(stores=1).assign(group=20, y=rng.poisson(6, 120) * (rng.random(120) < 0.15))
    sparse.loc[60, "y"] = 90_000
    table = pd.concat([visits(), visits(stores=1, days=3).assign(group=21), sparse], ignore_index=True)
    table.loc[0, "y"], table.loc[1, "day"] = np.nan, pd.NaT
    audited = audit(table)
    assert audited.robust_status[:3].tolist() == ["missing", "missing", "ok"]
    assert set(audited.robust_status[audited.group == 21]) == {"too_few_rows"}
    assert audited.robust_status[audited.group == 20].value_counts().to_dict() == {"too_sparse": 119, "ok": 1}
    assert audited.robust_outlier[audited.y == 90_000].item()
    assert audited.robust_outlier[audited.robust_status != "ok"].isna().all()


@pytest.mark.parametrize("x", [None, "quantity"])
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_a_table_too_small_to_judge_is_left_unchecked(engine, x, rows):
    audited = engine.audit(orders()[:rows], "y", x, **OVER_TIME)
    assert audited.robust_status.tolist() == ["too_few_rows"] * rows


def test_rows_outside_train_are_scored_and_move_nothing():
    table = visits()
    late = (table.group == 0) & (table.day >= table.day[100])
    audited = audit(scaled(table, late, 3).assign(sound=~late), train="sound")
    assert flagged(audited) == np.flatnonzero(late).tolist()


@pytest.mark.parametrize(("table", "x"), [(visits(), None), (orders(noise=0.02), "quantity")])
def test_the_options_for_flags_speak_of_the_values_themselves(table, x):
    table = scaled(table, table.day > table.day.mean(), 10)
    high, low = table.index[table.day == table.day.max()][:2]
    table = spoiled(table, {high: 1.6, low: 0.3})
    gap = audit(table, x).robust_residual[high]
    assert flagged(audit(table, x, side="high", min_ratio=1.3, min_gap=0.9 * gap)) == [high]
    assert high not in flagged(audit(table, x, min_gap=1.1 * gap))
    assert flagged(audit(table, x, min_ratio=2)) == [low]


def test_what_all_groups_did_is_one_event_and_an_error_within_it_is_still_flagged():
    table = visits()
    holiday = table.day == "2024-02-14"
    wrong = table.index[holiday][3]
    found = audit_of(spoiled(scaled(table, holiday, 0.5), {wrong: 10}))
    (event,) = found.events
    assert (event.time, event.factor) == (pd.Timestamp("2024-02-14"), pytest.approx(0.5, rel=0.05))
    assert describe_event(event).startswith("11 of 12 groups are ×0.5")
    assert flagged(found.table.frame) == [wrong]


def test_what_all_groups_did_leaves_a_closed_store_at_zero():
    table = visits()
    table = scaled(scaled(table, table.group == 3, 0), table.day == "2024-03-01", 100)
    audited = audit(table)
    assert flagged(audited) == []
    assert (audited.robust_fitted[table.group == 3] == 0).all()


def test_a_lasting_step_is_a_change_and_no_flag():
    table = visits()
    raised = (table.group == 4) & table.day.between("2024-02-10", "2024-03-09")
    found = audit_of(scaled(table, raised, 2))
    (change,) = found.changes
    assert (change.group, change.loads, change.factor) == ((4,), 29, pytest.approx(2, rel=0.05))
    words = describe_change(change._replace(factor=2.0), ["store"])
    assert words == "store 4 was ×2 from 10 February 2024 until 10 March 2024"
    assert not flagged(found.table.frame)


def test_steady_prices_are_audited_exactly_as_without_time():
    table = spoiled(orders(), {10: 1.1, 3000: 0.5})
    pd.testing.assert_frame_equal(audit(table, "quantity"), audit(table, "quantity", time=None))


def test_a_relation_follows_its_prices():
    table = orders()
    for since, factor in (("2025-06-14", 1.1), ("2025-06-28", 1.35)):
        table = scaled(table, (table.group == 1) & (table.day >= since), factor)
    wrong = table.index[table.group == 1][[5, 140, -5]].tolist()
    found = audit_of(spoiled(table, dict.fromkeys(wrong, 1.05)), "quantity")
    assert flagged(found.table.frame) == wrong
    np.testing.assert_allclose(found.table.frame.robust_fitted, table.y, rtol=0.002)
    assert [round(change.factor, 2) for change in found.changes] == [1.1, 1.35]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_products_with_several_prices_in_turn_have_no_flag(seed):
    table = orders(seed=seed)
    periods = pd.to_datetime(["2025-06-12", "2025-06-23", "2025-07-04"]).searchsorted(table.day, "right")
    table = scaled(table, table.group < 5, np.array([1.0, 1.1, 1.485, 1.78])[periods])
    assert flagged(audit(table, "quantity")) == []


def test_a_relation_follows_its_season_under_weights():
    rng, table = np.random.default_rng(0), visits(days=200)
    items = rng.integers(5, 200, len(table))
    table = table.assign(items=items, weight=items**-2.0, y=table.y * items)
    audited = audit(spoiled(table, {500: 1.5}), "items", weights="weight")
    assert flagged(audited) == [500]
    assert 500 not in flagged(audit(spoiled(table, {500: 1.5}), "items", weights="weight", time=None))


def test_many_rows_with_signs_follow_their_level():
    rng, days = np.random.default_rng(0), np.arange(365).repeat(8)
    y = -12 * np.cos(2 * np.pi * days / 365) + rng.normal(size=len(days))
    y[40] *= -1
    table = pd.DataFrame({"y": y, "day": pd.Timestamp("2024") + pd.to_timedelta(days, "D")})
    audited = rf.audit(table, "y", time="day")
    assert flagged(audited) == [40]
    assert audited.robust_fitted[40] == pytest.approx(-12, abs=1)


def test_errors_of_the_smallest_size_that_is_stated_are_found_about_half_the_time():
    table = visits(stores=200, days=100)
    found = audit_of(table)
    timing, rows = found.plan.learned.time, np.arange(200) * 100 + 50 + np.arange(200) % 40
    for factor in smallest_errors(timing.typical, timing.shape, found.options, len(table)):
        # The statement is about a lone error. Many at once would change the noise that is learned.
        tables = (spoiled(table, dict.fromkeys(some, factor)) for some in np.split(rows, 10))
        assert 0.3 < sum(audit(each).robust_outlier.sum() for each in tables) / len(rows) < 0.7


def test_chance_among_a_few_groups_is_no_event():
    assert (
        sum(len(audit_of(orders(6, 90, noise=0.02, seed=seed), "quantity").events) for seed in range(8)) == 0
    )
