import pandas as pd
import pytest

import robustframe as rf
from tests.checks.shop import shop
from tests.engines import ENGINES
from tests.findings.flags import part_of
from tests.scanning.tables import orders, spoiled_orders
from tests.scanning.test_hosts import as_pandas, cells_on
from tests.tables import shuffled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.needs("frames")
def test_every_host_gives_the_findings_in_its_own_library(engine):
    findings = as_pandas(engine, rf.scan(engine.frame(spoiled_orders()), key="order_id").findings)
    assert sorted(findings["kind"]) == ["cell", "cell", "swap"]
    pd.testing.assert_frame_equal(findings, rf.scan(spoiled_orders(), key="order_id").findings)


def test_only_the_positions_depend_on_the_order_of_the_rows():
    first, second = (
        rf.scan(table).findings.replace(r"row \d+", "row", regex=True)
        for table in (spoiled_orders(), shuffled(spoiled_orders()))
    )
    pd.testing.assert_frame_equal(first, second)


def test_the_cells_of_a_swap_share_their_finding(engine):
    cells = cells_on(engine, spoiled_orders())
    assert sorted(cells.groupby("finding")["row"].agg(list)) == [[7], [40], [93, 93]]


def test_impact_is_a_share_of_the_column():
    table = spoiled_orders()
    scan = rf.scan(table)
    [cell] = scan.cells.query("row == 7").merge(scan.findings, on="finding").itertuples()
    assert cell.impact == pytest.approx((cell.value - cell.expected) / table["total"].sum())
    assert cell.text.startswith("In row 7 (order_id=5008), total is 5,565.9, where about 55")


def test_many_swaps_of_two_columns_are_one_finding():
    table = rf.datasets.election().drop(columns=["planted", "planted_kind"])
    scan = rf.scan(table)
    [finding] = scan.findings.query("kind == 'swap'").itertuples()
    assert (scan.cells["finding"] == finding.finding).sum() == 2 * finding.rows >= 10
    assert finding.text.startswith(
        f"In {finding.rows} rows, votes and rival_votes are probably swapped, as in"
    )


def test_a_group_in_two_parts_is_split():
    table = shop(10, noise=0.03)[["product", "quantity", "total"]]
    part = part_of(table, "p05", 0.4)
    table.loc[part, "total"] *= 10
    [finding] = rf.scan(table, "total", by="product").findings.query("kind == 'split'").itertuples()
    assert finding.rows == len(part)
    assert finding.text.startswith("The rows of product p05 are split into two parts")


@pytest.mark.parametrize("by", ["product", None])
@pytest.mark.parametrize("factor", [10, 0])
@pytest.mark.parametrize("share", [0.35, 0.4, 0.5, 0.6])
def test_a_group_is_split_whichever_part_is_the_larger(share, factor, by):
    table = shop(10, noise=0.03)[["product", "quantity", "total"]]
    table.loc[part_of(table, "p05", share), "total"] *= factor
    [finding] = rf.scan(table, by=by).findings.itertuples()
    assert finding.text.startswith("The rows of product p05 are split into two parts")


def test_a_swap_with_a_column_that_is_not_reported_is_a_single_cell():
    texts = rf.scan(spoiled_orders(), "total").findings["text"]
    assert texts.str.endswith("probably swapped with kilos.").sum() == 1


@pytest.mark.parametrize("name", ["finding", "Finding"])
def test_a_key_named_finding_keeps_its_name(engine, name):
    cells = cells_on(engine, spoiled_orders().rename(columns={"order_id": name}), key=name)
    assert (set(cells[name]), set(cells["robust_finding"])) == ({5008, 5041, 5094}, {1, 2, 3})


@pytest.mark.parametrize("table", [orders(), orders(3)], ids=["sound", "not judged"])
def test_a_scan_without_flags_has_no_findings(table):
    findings = rf.scan(table).findings
    assert (len(findings), list(findings)) == (0, ["finding", "kind", "text", "rows", "impact"])


@pytest.mark.parametrize("rows", [0, 1, 9])
def test_sql_does_not_pass_a_table_in_which_nothing_can_be_judged(rows):
    with pytest.raises(rf.RobustFrameError, match=r"No column could be judged.*fewer than 10 values"):
        ENGINES["sql"].call("robust_scan", orders(rows))
