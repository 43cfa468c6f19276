import re
import time
from pathlib import Path

import numpy as np
import pytest

from robustframe.findings import KINDS
from robustframe.findings.merging import merge
from tests.findings.flags import findings_of, part_of, sales, sizes, spoil, suspects_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_every_cause():
    table = sales()
    spoil(table, range(40), times=0)
    spoil(table, range(100, 130), times=100)
    spoil(table, range(200, 210), times=0.001)
    spoil(table, range(300, 320), times=-1)
    spoil(table, range(400, 406), times=1.5)
    return spoil(table, [500, 501], times=0.5)


def test_each_cause_is_one_finding_and_each_flag_has_one():
    findings = findings_of(with_every_cause())
    assert sizes(findings) == [
        *[("above", 6), ("cell", 1), ("cell", 1), ("factor", 10), ("factor", 30)],
        *[("repeated", 40), ("sign", 20)],
    ]
    assert np.bincount(findings.numbers(108)).tolist() == [0, *(finding.rows for finding in findings)]


def test_the_frame_has_its_columns_and_the_larger_of_two_equally_strong_findings_first():
    table = findings_of(with_every_cause()).arrow
    assert table.column_names == ["finding", "kind", "text", "rows", "impact"]
    assert table["finding"].to_pylist() == [1, 2, 3, 4, 5, 6, 7]
    assert table["rows"].to_pylist() == [40, 30, 20, 10, 6, 1, 1]


def test_amount_orders_by_impact():
    impacts = [finding.impact for finding in findings_of(with_every_cause(), "amount")]
    assert (
        impacts == sorted(impacts, reverse=True) != [each.impact for each in findings_of(with_every_cause())]
    )


def test_the_order_of_the_rows_has_no_say():
    table = with_every_cause()
    assert findings_of(table).arrow == findings_of(table.sample(frac=1, random_state=0)).arrow


def test_the_sentences_say_where_what_and_compared_with_what():
    table = sales().assign(expected=540.0, total=540.0)
    spoil(table, part_of(table, "tea", 0.1), times=0)
    spoil(table, [1, 2, 5, 6, 9], times=0.01)
    spoil(table, [3], times=3)
    assert [finding.text for finding in findings_of(table)] == [
        "In 30 rows of product tea, total is 0, where about 540 is expected from quantity, "
        "as in the row (id=0).",
        "In 5 rows of product rice and salt, total is about 1/100 of what is expected from quantity, "
        "such as 5.4 against 540 in the row (id=1).",
        "In the row (id=3), total is 1,620, where about 540 is expected from quantity within each product.",
    ]


@pytest.mark.parametrize(("count", "expected"), [(4, [("cell", 1)] * 4), (5, [("repeated", 5)])])
def test_five_rows_make_a_finding(count, expected):
    assert sizes(findings_of(spoil(sales(), range(count), times=0, plus=-999))) == expected


def test_a_value_that_few_of_the_flags_share_is_no_cause():
    table = spoil(spoil(sales(), range(60), times=0.5), range(100, 105), times=0, plus=7)
    assert sizes(findings_of(table)) == [("below", 65)]


def test_a_frequent_unit_does_not_hide_a_repeated_value():
    table = spoil(spoil(sales(), range(200), times=100), range(300, 310), times=0)
    assert sizes(findings_of(table)) == [("factor", 200), ("repeated", 10)]


def test_ratios_that_are_spread_evenly_name_no_power_of_ten():
    assert sizes(findings_of(spoil(sales(), range(300), times=np.geomspace(2, 5000, 300)))) == [
        ("above", 300)
    ]


def test_the_tail_of_wide_noise_names_no_power_of_ten():
    assert sizes(findings_of(spoil(sales(), range(30), times=10), width=4)) == [("above", 30)]


def test_a_unit_takes_the_few_rows_whose_noise_lies_outside_the_range():
    assert sizes(findings_of(spoil(sales(noise=0.45), range(200), times=100), width=0.4)) == [("factor", 200)]


def test_impact_is_the_difference_over_the_sum_of_absolute_values():
    table = spoil(sales(100).assign(expected=10.0, total=10.0), [0], times=-1)
    assert [finding.impact for finding in findings_of(table)] == [0.02]


@pytest.mark.parametrize("count", [1, 6])
def test_infinite_values_have_no_impact(count):
    [finding] = findings_of(spoil(sales(), range(count), plus=np.inf))
    assert (finding.impact, "total is inf" in finding.text) == (None, True)


def test_an_expected_zero_gives_no_ratio():
    [finding] = findings_of(spoil(sales().assign(expected=0.0), range(9)))
    assert (finding.kind, "×" in finding.text) == ("above", False)


def test_users_text_cannot_steer_a_terminal():
    table = sales(products=("a\x1b[2Jb", "rice", "salt", "oil"))
    [finding] = findings_of(spoil(table, [0, 4, 8, 12, 16], times=0))
    assert r"of product a\x1b[2Jb," in finding.text


@pytest.mark.parametrize(("share", "parts"), [(0.4, (120, 180)), (0.5, (150, 150))])
def test_a_group_in_two_large_parts_is_split(share, parts):
    table = sales(noise=0)
    [finding] = findings_of(spoil(table, part_of(table, "tea", share), times=0.1))
    assert (finding.kind, finding.rows) == ("split", parts[0])
    assert finding.text == (
        f"The rows of product tea are split into two parts: in {parts[0]} rows total is about ×0.1 what the "
        f"other {parts[1]} suggest from quantity, and either part may be the wrong one."
    )


@pytest.mark.parametrize("share", [0.25, 1.0])
def test_a_group_with_one_small_part_is_not_split(share):
    table = sales()
    assert [each.kind for each in findings_of(spoil(table, part_of(table, "tea", share), times=10))] == [
        "factor"
    ]


@pytest.mark.parametrize(("groups", "share"), [(4, 0.36), (400, 0.15)])
def test_flags_that_all_groups_have_split_none(groups, share):
    table = sales(6000, products=range(groups))
    rows = np.random.default_rng(1).random(len(table)) < share
    assert sizes(findings_of(spoil(table, rows, times=10))) == [("factor", rows.sum())]


def test_many_split_groups_are_one_finding():
    table = sales(6000, products=range(60))
    for product in range(6):
        spoil(table, part_of(table, product, 0.45), times=3)
    [finding] = findings_of(table)
    assert (finding.kind, finding.rows) == ("split", 270)
    assert finding.text.startswith("6 groups of product are each split into two parts, such as product ")
    assert re.search(r"in 45 rows total is about ×[23].* what the other 55 suggest", finding.text)


def test_zeros_split_a_group_unless_other_groups_have_them_too():
    table = sales()
    [finding] = findings_of(spoil(table, part_of(table, "tea", 0.45), times=0))
    assert "in 135 rows total is 0 in place of what the other 165 suggest" in finding.text
    assert sizes(findings_of(spoil(table, part_of(table, "oil", 0.1), times=0))) == [("repeated", 165)]


def test_a_long_list_of_flags_is_merged_without_a_loop_over_its_rows():
    table = sales(1_000_000, products=range(997))
    suspects = suspects_of(spoil(table, range(300_000), times=np.resize([0, 100, -1, 2, 0.5], 300_000)))
    start = time.process_time()
    assert [finding.rows for finding in merge([suspects])] == [60_000] * 5
    assert time.process_time() - start < 2


def test_the_manual_lists_every_kind():
    page = (Path(__file__).parents[2] / "docs" / "findings.md").read_text("utf-8")
    assert [kind for kind in KINDS if f"`{kind}`" not in page] == []


@pytest.mark.parametrize(("times", "side"), [(0.35, "above"), (3.0, "below")])
def test_no_factor_contradicts_the_side_of_negative_values(times, side):
    table = sales()
    table[["expected", "total"]] *= -1
    [finding] = findings_of(spoil(table, range(20), times=times))
    assert finding.kind == side
    assert "×" not in finding.text


def test_a_repeated_value_takes_the_cells_that_fit_a_sign_by_chance():
    table = sales()
    table.loc[:2, "expected"] = 999.0
    spoil(spoil(table, range(8), times=0, plus=-999), range(100, 150), times=-1)
    assert sizes(findings_of(table)) == [("repeated", 8), ("sign", 50)]
