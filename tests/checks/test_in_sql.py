"""`robust_check` gives a row for each reason to fail, so a night that is wrong must give one."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from robustframe.quoting import literal
from tests.checks.shop import day, scaled, shop

SHOP = shop()
TONIGHT = SHOP.day == day(35)
NIGHTS = {
    "sound": (SHOP, []),
    "a rolling window": (SHOP[SHOP.day > day(0)], []),
    "the load is ×100": (scaled(SHOP, TONIGHT, 100), ["event"]),
    "an old row is ×100": (scaled(SHOP, SHOP.id == 2000, 100), ["flagged"]),
    "all rows are ×100": (scaled(SHOP, SHOP.id >= 0, 100), ["change"]),
    "an old load is gone": (SHOP[SHOP.day != day(20)], ["missing_loads"]),
    "nothing came": (SHOP[~TONIGHT], ["stale"]),
    "40% are null": (scaled(SHOP, TONIGHT & (SHOP.id % 5 < 2), np.nan), ["coverage"]),
    "a product is absent": (SHOP[~TONIGHT | (SHOP["product"] != "p05")], ["coverage"]),
    "a row came twice": (pd.concat([SHOP, SHOP[-1:]]), ["duplicate_keys"]),
}


def failures(table, number, store):
    with duckdb.connect() as con:
        rf.register(con)
        con.from_df(table).create("orders")
        rows = con.sql(f"""
            SELECT failure FROM robust_check(
                'orders', y := 'total', x := 'quantity', by := 'product', batch := 'day', key := 'id',
                store := {literal(str(store))}, as_of := '{day(number).date()}')
        """).fetchall()
    return [failure for (failure,) in rows]


@pytest.mark.parametrize("what", NIGHTS)
def test_a_night_gets_its_verdict(tmp_path, what):
    table, expected = NIGHTS[what]
    assert failures(SHOP, 34, tmp_path) == []
    assert failures(table, 35, tmp_path) == expected
