"""The examples of the manual's pages on the command, run as they are written."""

import datetime
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustframe as rf
from tests.cli.conftest import Database
from tests.python_process import ROOT
from tests.test_docs import blocks

WRONG_ORDER = 2950


@pytest.fixture
def orders():
    """A month of daily loads up to today, in the last of which one total is in cents."""
    order, today = np.arange(3000), datetime.datetime.now(datetime.UTC).date()
    table = pd.DataFrame({"order_id": order, "product": order % 5, "quantity": 1 + order % 7})
    price = (10 + table["product"]) * np.random.default_rng(0).uniform(0.98, 1.02, len(table))
    return table.assign(
        day=[today - datetime.timedelta(29 - int(load)) for load in order // 100],
        total=(price * table["quantity"]).round(2) * np.where(order == WRONG_ORDER, 100, 1),
    )


def follow(page, call, host="db/shop"):
    """Run each command of the page beside its config, with `host` in the place of the example one."""
    [config] = blocks(page, "toml")
    Path("checks.toml").write_text(config.replace("db/shop", host))
    lines = "".join(blocks(page, "sh")).splitlines()
    return [call(*shlex.split(line)[1:]) for line in lines]


def test_the_command_line(call, orders, monkeypatch):
    rf.datasets.election(20).to_csv("votes.csv", index=False)
    Path("exports").mkdir()
    orders.to_parquet("exports/orders-1.parquet")
    monkeypatch.setenv("EXPORTS", "exports")
    audit, run = follow(ROOT / "docs" / "command-line.md", call)
    assert (audit[0], run[0]) == (0, 1), audit[2] + run[2]
    assert pd.read_excel("flagged.xlsx")["planted"].any()
    assert list(pd.read_parquet(rf.history("audits")["path"][0])["order_id"]) == [WRONG_ORDER]
    files = ("votes.html", "reports/order-totals.html", "checks.xml", "checks.md")
    assert all(Path(file).stat().st_size for file in files)


def test_databases(call, orders, pg, monkeypatch):
    from adbc_driver_sqlite.dbapi import connect

    page = ROOT / "docs" / "databases.md"
    with connect("till.sqlite", autocommit=True) as connection:
        Database(None, connection).load("orders", orders)
    pg.load("orders", orders)
    grants, query = blocks(page, "sql")
    pg.execute(grants)
    monkeypatch.setenv("PGPASSWORD", "change me")
    *audits, run = follow(page, call, pg.source.partition("@")[2])
    assert [(code, str(WRONG_ORDER) in output) for code, output, _ in audits] == [(0, True)] * 2
    assert run[0] == 1, run[2]
    assert [row[:2] for row in pg.fetch(query.strip().removesuffix(";"))] == [("night-1", WRONG_ORDER)]
