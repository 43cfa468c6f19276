"""What a scan flags, and what it lets pass."""

import re

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.benchmarks.scan import public_table, spoil
from tests.scanning.tables import (
    SLIPS,
    ballots,
    invoices,
    measurements,
    orders,
    slips_of,
    spoiled_orders,
    swap_candidates,
    till,
    with_market_prices,
    with_refunds,
    with_shipping,
)


def flags(table, **options):
    return slips_of(rf.scan(table, **options).cells)


@pytest.mark.parametrize("table", [orders(), measurements(2000, 8), measurements(30, 60)])
def test_a_sound_table_has_no_flags(table):
    assert flags(table) == {}


@pytest.mark.parametrize(
    ("factor", "slip"), [(0, "zero"), (-1, "sign"), (10, "x10"), (0.1, "/10"), (1000, "x1000"), (3.7, None)]
)
def test_only_the_wrong_cell_of_a_row_is_blamed_and_its_slip_is_named(factor, slip):
    table = orders()
    true = table.loc[20, "kilos"]
    table.loc[20, "kilos"] = round(true * factor, 2)
    cells = rf.scan(table).cells
    assert slips_of(cells) == {(20, "kilos"): slip}
    assert cells.loc[0, "lower"] < true < cells.loc[0, "upper"]


def test_a_slip_that_reached_a_derived_column_does_not_vouch_for_itself():
    table = spoiled_orders()
    found = flags(table.assign(cents=(100 * table["total"]).round()))
    assert {(7, "total"), (7, "cents")} <= found.keys()


@pytest.mark.parametrize("factor", [10, 1000])
def test_a_gross_slip_is_found_though_several_columns_were_computed_from_it(factor):
    table = invoices()
    table.loc[5] *= factor
    assert flags(table) == {(5, name): f"x{factor}" for name in table}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [with_refunds, with_market_prices, with_shipping])
def test_rows_with_a_rule_of_their_own_get_few_and_weak_flags_unlike_a_slip_among_them(make, seed):
    table, unusual = make(till(seed=seed), np.random.default_rng(seed + 10))
    row = unusual.argmax()
    table.loc[row, "total"] *= 100
    cells = rf.scan(table).cells
    assert cells.loc[0, ["row", "column"]].tolist() == [row, "total"]
    assert len(cells[1:]) <= 0.1 * unusual.sum()
    assert (cells["score"][1:] < 4).all()


@pytest.mark.parametrize("quantity", [2, 7, 10, 100])
def test_a_row_that_breaks_an_exact_product_is_flagged_whichever_cell_is_blamed(quantity):
    table = till()
    row = table["quantity"].eq(1).argmax()
    table.loc[row, "quantity"] = quantity
    found = flags(table)
    assert [place for place, _ in found] == [row]
    assert quantity < 10 or (row, "quantity") in found


def test_a_zero_is_not_flagged_where_the_line_runs_below_zero():
    income = np.append(np.random.default_rng(0).uniform(1000, 5000, 500).round(), [900, 950])
    table = pd.DataFrame({"income": income, "tax": (0.2 * (income - 1000)).clip(0).round(2)})
    assert flags(table, y="tax") == {}


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_amounts_are_not_judged_by_the_noise_of_smaller_ones(sign):
    rng = np.random.default_rng(0)
    amount = rng.lognormal(5, 1.5, 3000) * rng.choice([sign, -sign], 3000, p=[0.95, 0.05])
    table = pd.DataFrame({"amount": amount, "fee": amount * rng.uniform(0.09, 0.11, 3000)}).round(2)
    assert flags(table) == {}


def test_each_part_of_a_sum_is_expected_from_the_rest_of_it():
    table = public_table("plm", "Produc").drop(columns=["year", "region"])
    spoiled, _ = spoil(table, list(table.columns[1:]), 0.03, np.random.default_rng(0))
    formulas = rf.scan(spoiled).models.set_index("column")["formula"]
    parts = {"pcap", "hwy", "water", "util"}
    assert all(set(re.findall(r"\w+", formulas[name])) == parts for name in parts)


def test_groups_get_slopes_of_their_own_where_refunds_rule_out_a_log_scale():
    table = orders()
    table.loc[::10, ["quantity", "total", "kilos"]] *= -1
    table.loc[3::100, "total"] *= 2
    assert flags(table).keys() == {(row, "total") for row in range(3, 600, 100)}


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1.7e308, -1e160])
def test_an_absurd_value_is_flagged_and_hides_no_other(value):
    table = spoiled_orders()
    table.loc[3, "kilos"] = value
    assert flags(table) == SLIPS | {(3, "kilos"): None}


def test_a_frequent_marker_is_flagged_and_hides_no_other_slip():
    table = spoiled_orders()
    table.loc[100:160, "total"] = -999
    scan = rf.scan(table)
    assert slips_of(scan.cells) == SLIPS | {(row, "total"): None for row in range(100, 161)}
    assert list(scan.models.set_index("column").loc["total", "habits"]) == []


def test_one_column_is_judged_by_its_own_values():
    table = pd.DataFrame({"price": np.random.default_rng(0).uniform(90, 110, 50).round(2)})
    table.loc[3, "price"] *= 1000
    assert flags(table).keys() == {(3, "price")}


def test_a_slip_outside_y_flags_no_cell_of_y():
    assert flags(spoiled_orders(), y="quantity") == {}


def test_a_dirty_table_does_not_mask_itself():
    table = public_table("plm", "Produc").drop(columns=["year", "region"])
    spoiled, planted = spoil(table, list(table.columns[1:]), 0.03, np.random.default_rng(0))
    found = flags(spoiled).keys()
    assert len(found & planted.keys()) >= 0.7 * len(planted)
    assert len(found - planted.keys()) <= 0.03 * len(planted)


@pytest.mark.parametrize("candidates", [2, 5])
def test_swapped_candidates_are_found_though_the_sum_holds(candidates):
    table = ballots(150, candidates)
    spoiled, swapped = swap_candidates(table, list(table.columns[:candidates]), 0.01)
    rows = {row for row, _ in flags(spoiled, by="town")}
    assert len(rows.intersection(swapped)) >= 0.9 * len(swapped)
    assert len(rows.difference(swapped)) <= 0.002 * len(table)


def test_davis_has_one_swap_and_nothing_else():
    expected = {(11, "weight"): "swap with height", (11, "height"): "swap with weight"}
    assert flags(public_table("carData", "Davis")) == expected


def test_every_impossible_size_of_a_diamond_is_flagged():
    diamonds = public_table("ggplot2", "diamonds")
    sizes, found = diamonds[["x", "y", "z"]].stack(), flags(diamonds)
    assert set(sizes.index[(sizes == 0) | (sizes > 20)]) <= found.keys()
    assert len(found) <= 200
