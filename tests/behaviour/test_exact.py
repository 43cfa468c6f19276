"""Tables whose sound rows follow their line exactly, or in steps, under default options."""

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.results import flagged_rows, flags


def orders(products, rows, seed, most=10):
    rng = np.random.default_rng(seed)
    product = np.arange(products).repeat(rows)
    quantity = rng.integers(1, most + 1, len(product))
    price = rng.choice([2.0, 5.0, 17.5, 9.99, 0.35, 120.0, 1 / 3], products)
    return pd.DataFrame({"product": product, "quantity": quantity, "total": price[product] * quantity})


def audit_orders(table, **options):
    return rf.audit(table, "total", "quantity", by="product", **options)


@pytest.mark.parametrize("factors", [[2], [0.5], [4], [2, 0.5, 4], [1.25]], ids=str)
@pytest.mark.parametrize(
    ("products", "rows", "most"), [(1, 200, 10), (40, 50, 4), (200, 10, 20), (5, 300, 1000)]
)
@pytest.mark.parametrize("trace", [0, 0.001])
def test_a_fifth_of_exact_totals_are_found_wrong_with_or_without_a_trace_of_noise(
    factors, products, rows, most, trace
):
    table, rng = orders(products, rows, seed=rows, most=most), np.random.default_rng(0)
    wrong = np.arange(len(table)) % 5 == 0
    table["total"] *= np.where(wrong, rng.choice(factors, len(table)), 1) * rng.normal(1, trace, len(table))
    flagged = flags(audit_orders(table))
    assert flagged[wrong].mean() >= 0.97
    assert flagged[~wrong].mean() <= 0.01


def test_totals_that_are_rounded_to_cents_hide_no_errors():
    table = orders(20, 100, seed=1)
    wrong = np.arange(len(table)) % 5 == 0
    table["total"] = (table["total"] * 1.0825 * np.where(wrong, 1.2, 1)).round(2)
    assert flagged_rows(audit_orders(table)) == np.flatnonzero(wrong).tolist()


def test_wrong_totals_straight_above_the_usual_order_are_flagged(engine):
    table = {"quantity": [1] * 194 + [2, 1, 1], "total": [17.5] * 194 + [35, 1750, 1750]}
    assert flagged_rows(engine.audit(table, "total", "quantity")) == [195, 196]


@pytest.mark.parametrize("dearer", [0.1, 0.2, 0.3])
@pytest.mark.parametrize("factor", [0, 0.01, 0.1])
def test_a_rise_in_price_hides_no_total_that_is_far_too_small(dearer, factor):
    table = orders(10, 100, seed=2)
    table.loc[100 - int(100 * dearer) : 99, "total"] *= 1.6
    table.loc[99, "total"] *= factor
    assert flags(audit_orders(table))[99]
    assert flags(audit_orders(table.assign(old=table.index != 99), train="old"))[99]


@pytest.mark.parametrize(
    ("usual", "count", "odd"),
    [
        (1, 1000, [0]),
        (1, 1000, [3]),
        (1, 1000, [-1]),
        (0.2, 50, [0]),
        (1, 30, [0]),
        (2, 100, [3.99] * 10),
        (52, 100, [104] * 5),
    ],
)
@pytest.mark.parametrize("train", [None, "old"])
def test_a_step_that_the_table_does_not_show_is_not_forgiven(usual, count, odd, train):
    table = pd.DataFrame({"y": [usual] * count + odd, "old": [True] * count + [False] * len(odd)})
    assert flagged_rows(rf.audit(table, "y", train=train)) == list(range(count, len(table)))


@pytest.mark.parametrize("train", [None, "old"])
def test_a_one_among_zeros_is_forgiven_and_a_large_value_is_not(train):
    table = pd.DataFrame({"y": [0] * 1000 + [1], "old": [True] * 1000 + [False]})
    assert flagged_rows(rf.audit(table, "y", train=train)) == []
    assert flagged_rows(rf.audit(table.eval("y = 500 * y"), "y", train=train)) == [1000]


@pytest.mark.parametrize("mean", [0.05, 0.3, 1, 3, 20])
@pytest.mark.parametrize("rows", [8, 60])
@pytest.mark.parametrize("pack", [12, 1000, 0.37])
def test_counts_in_packs_get_the_flags_of_the_plain_counts(mean, rows, pack):
    counts = pd.DataFrame({"group": np.arange(200).repeat(rows)})
    counts["y"] = np.random.default_rng(rows).poisson(mean, len(counts))
    plain = rf.audit(counts, "y", by="group")
    assert flags(plain).groupby(counts["group"]).any().mean() <= 0.03
    assert flagged_rows(rf.audit(counts.assign(y=counts["y"] * pack), "y", by="group")) == flagged_rows(plain)


@pytest.mark.parametrize("mean", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("pack", [12, 1000])
def test_sparse_counts_in_packs_get_the_lines_of_the_plain_counts(mean, pack):
    table = orders(30, 60, seed=4)
    table["total"] = np.random.default_rng(4).poisson(mean * table["quantity"])
    plain, packed = audit_orders(table), audit_orders(table.assign(total=table["total"] * pack))
    assert flagged_rows(packed) == flagged_rows(plain)
    assert packed["robust_fitted"].to_numpy() == pytest.approx(pack * plain["robust_fitted"], abs=1e-3 * pack)


@pytest.mark.parametrize("sales", [[2.9, 2.8, 2.9], [2.9, 2.9, 2.9, 2.7, 2.9], [1.1, 1.2, 1.1]], ids=str)
def test_figures_with_two_digits_may_differ_in_the_last(sales):
    audited = rf.audit(pd.DataFrame({"sales": (np.array(sales) * 1e6).round()}), "sales")
    assert flagged_rows(audited) == []
    assert audited["robust_score"].abs().max() < 5


def test_values_that_thin_out_below_a_ceiling_are_its_noise():
    rng = np.random.default_rng(5)
    visibility = np.where(rng.random(3000) < 0.17, rng.uniform(0.5, 10, 3000).round(2), 10)
    visibility[0] = 100
    assert flagged_rows(rf.audit(pd.DataFrame({"visibility": visibility}), "visibility")) == [0]


@pytest.mark.parametrize(
    "values", [[2.0] * 100 + [3.99] * 10, [1.0] * 30 + [0.0]], ids=["a fee rises", "a rate falls to zero"]
)
def test_a_load_that_leaves_a_constant_fails_its_check(values):
    per_day = len(values) // 11 if len(values) > 100 else 1
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(len(values)) // per_day, "D")
    table = pd.DataFrame({"day": days, "y": values})
    assert not rf.check(table, "y", batch="day", as_of=days[-1]).passed
    assert rf.check(table[:-per_day], "y", batch="day", as_of=days[-1 - per_day]).passed


def test_departures_from_a_floor_that_most_rows_lie_on_are_one_finding():
    rng = np.random.default_rng(3)
    built = rng.integers(1900, 2000, 2000)
    extended = built + (rng.random(2000) < 0.3) * rng.geometric(0.08, 2000)
    with pytest.warns(rf.ModelWarning, match="two populations"):
        result = rf.check(pd.DataFrame({"built": built, "extended": extended}), "extended", "built")
    assert result.findings["kind"].tolist() == ["above"]
