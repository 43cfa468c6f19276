"""With `batch`, the newest load is held against the earlier ones, and only it counts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import robustframe as rf
from tests.checks.orders import PER_DAY, check, flagged_ids, orders
from tests.load_sizes import PATTERNS, history, odd_share
from tests.tables import sound, with_noisy_groups

OLD_ODDITIES = range(0, 200, 7)


def test_old_oddities_do_not_count(hosted):
    assert check(hosted(orders(wrong=OLD_ODDITIES)), batch="day").status == "pass"
    result = check(hosted(orders(wrong=[*OLD_ODDITIES, 235])), batch="day")
    assert (result.failures, result.rows, flagged_ids(result)) == (("flagged",), PER_DAY, [235])
    assert result.flagged.shape == (1, orders().shape[1] + 11)


def test_a_load_cannot_outvote_the_earlier_ones(hosted):
    table = orders(wrong=range(60, 240)).assign(fresh=lambda table: table.id >= 60)
    assert flagged_ids(check(hosted(table), batch="fresh")) == list(range(60, 240))


def test_the_false_discovery_rate_is_over_the_newest_rows(hosted):
    table = sound(1, 5_000).assign(id=range(5_000), fresh=lambda table: table.id >= 4_980)
    table.loc[4_990:, "y"] = table["mean"][4_990:] + table["sd"][4_990:] * np.linspace(2, 4.2, 10)
    scored = rf.audit(table.assign(old=~table.fresh), "y", "x1", train="old")
    newest = scored[table.fresh]
    expected = newest.id[false_discovery_control(newest.robust_p_value) <= 0.01].tolist()
    assert expected
    assert not scored.robust_outlier.any()
    assert flagged_ids(rf.check(hosted(table), "y", "x1", batch="fresh")) == expected


def test_rows_that_min_gap_excuses_do_not_lower_the_bar_for_another(hosted):
    table = with_noisy_groups(sound(2, 2_000), every=2)
    table, noisy, quiet = table.assign(id=table.index, fresh=table.index % 2_000 < 50), 0, 2_000
    table.loc[noisy, "y"] = table["mean"][noisy] + 3.2 * table.sd[noisy]
    table.loc[quiet : quiet + 49, "y"] = table["mean"] + 4.5 * table.sd
    options = {"x": "x1", "by": "group", "batch": "fresh", "pool": False}
    assert noisy in flagged_ids(rf.check(hosted(table), "y", **options))
    result = rf.check(hosted(table), "y", **options, min_gap=2.9 * table.sd[noisy])
    assert (result.status, len(result.flagged)) == ("pass", 0)


def test_train_still_keeps_earlier_rows_out_of_the_fit():
    table = orders(wrong=range(180)).assign(trusted=lambda table: table.id >= 180)
    assert check(table, batch="day", train="trusted").status == "pass"
    assert check(table, batch="day").status == "fail"


@pytest.mark.parametrize("rows", [2 * PER_DAY, PER_DAY // 2])
def test_a_doubled_or_halved_load_fails_whatever_min_ratio(hosted, rows):
    table = orders()
    table = pd.concat([table, table[-PER_DAY:]], ignore_index=True)[: len(table) - PER_DAY + rows]
    result = check(hosted(table), batch="day", min_ratio=3, max_flagged=100)
    assert result.failures == ("size",)
    assert f"{rows} rows, where the earlier loads suggest 12" in str(result)


def test_a_row_more_or_less_is_no_odd_size():
    assert check(orders()[:-1], batch="day").status == "pass"


@pytest.mark.parametrize("oddities", [False, True])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_sizes_are_judged_by_their_own_pattern(pattern, oddities):
    counts = range(130, 165, 3)
    assert odd_share(pattern, counts, oddities=oddities) < 0.1
    assert np.mean([odd_share(pattern, counts, factor, oddities=oddities) for factor in (2, 0.5)]) > 0.8


def test_the_busy_end_of_a_month_is_expected_on_that_day_alone():
    ends = [121, 152, 182, 213]  # The histories that end on the last days of April to July.
    assert all(history("busy ends of months", count)[0][-1].is_month_end for count in ends)
    assert odd_share("busy ends of months", ends) == 0
    assert odd_share("busy ends of months", [count - 10 for count in ends], factor=4) == 1


def test_a_weekly_cycle_is_found_without_dates():
    # From the 22nd load on, each day of the week has been seen three times.
    shares = [odd_share("quiet weekends", range(22, 36), factor, dated=False) for factor in (1, 2)]
    assert shares == [0, 1]


def test_a_lasting_change_of_size_soon_stops_failing():
    table = orders(40)
    table = table[(table.id < 30 * PER_DAY) | (table.id % PER_DAY < 6)]
    failed = [not check(table, batch="day", as_of=day).passed for day in table.day.unique()[30:]]
    assert failed[0]
    assert not any(failed[3:])


def test_few_earlier_loads():
    first, second, third = (check(orders(3)[:rows], batch="day", as_of="2025-03-03") for rows in (12, 24, 28))
    assert first.failures == ("too_little_checked",)
    assert "there are none" in str(first)
    assert second.status == "pass"
    assert "was not audited" in str(second)
    assert third.failures == ("size",)


def test_a_first_load_that_brought_the_past_does_not_blunt_the_size():
    table = orders().assign(load=lambda table: (table.id // PER_DAY).clip(lower=16))
    assert check(table, batch="load").status == "pass"
    assert check(table[:-6], batch="load").failures == ("size",)


def test_a_size_that_could_hide_a_doubling_is_noted():
    table = orders().assign(load=np.repeat(range(5), [30, 80, 20, 60, 50]))
    assert "says little" in str(check(table, batch="load"))
    assert "says little" not in str(check(table, batch="day"))


def test_a_load_of_new_groups_fails_until_there_is_a_fallback():
    table = orders().assign(product=lambda table: table["product"].mask(table.id >= 230, "new"))
    result = check(table, batch="day")
    assert (result.failures[0], result.checked) == ("too_little_checked", 2)
    assert "fallback" in str(result)
    assert check(table, batch="day", fallback=[]).checked == PER_DAY


def test_rows_without_a_load_never_pass_in_silence(hosted):
    table = orders(wrong=[3])
    result = check(hosted(table.assign(day=table.day.mask(table.id == 3))), batch="day")
    assert (result.status, result.rows) == ("warn", PER_DAY)
    assert "'day' is null in 1 row" in str(result)


@pytest.mark.parametrize("marks", [False, np.nan])
def test_a_table_in_which_nothing_marks_a_newest_load_fails(hosted, marks):
    result = check(hosted(orders().assign(fresh=marks)), batch="fresh")
    assert result.failures == ("too_little_checked",)
    assert "no value of 'fresh'" in str(result)


def test_the_times_of_single_rows_are_no_loads():
    table, seconds = orders(), np.random.default_rng(0).integers(86_400, size=240)
    result = check(table.assign(day=table.day + pd.to_timedelta(seconds, "s")), batch="day")
    assert result.failures == ("too_little_checked",)
    assert "times of single rows" in str(result)
    hourly = table.assign(day=pd.date_range("2025", periods=240, freq="h"))
    assert check(hourly, batch="day", as_of=hourly.day.max()).status == "pass"


def test_null_is_false_in_a_boolean_batch():
    table = orders()
    result = check(
        table.assign(fresh=(table.id >= 228).astype("boolean").where(table.id >= 228)), batch="fresh"
    )
    assert (result.status, result.rows) == ("pass", PER_DAY)


def test_a_load_whose_batch_is_null_fails(hosted):
    table = orders(wrong=range(228, 240))
    result = check(hosted(table.assign(day=table.day.mask(table.id >= 228))), batch="day")
    assert result.failures == ("too_little_checked",)
    assert "'day' is null in 12 rows" in str(result)
