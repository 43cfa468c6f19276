"""A check's findings: one for each cause, whether it shows in flagged rows or in another reason."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.checks import findings as module
from tests.checks.orders import check, orders
from tests.checks.shop import ROWS, day, night, scaled, shop
from tests.checks.test_causes import from_day, half_price

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def kinds(result):
    return [(each.kind, each.rows) for each in result.list_findings()]


def tonight(table):
    return table.day == table.day.max()


def test_every_host_gives_the_findings_in_the_library_of_its_flagged_rows(hosted):
    table = orders(wrong=[239])
    result = check(hosted(table), batch="day", key="id", as_of="2025-04-01", max_age="2 days")
    assert type(result.findings) is type(result.flagged)
    findings = pa.table(result.findings).to_pydict()
    assert list(findings) == ["finding", "kind", "text", "rows", "impact"]
    assert (findings["kind"], findings["rows"]) == (["stale", "cell"], [0, 1])
    assert findings["impact"] == [None, pytest.approx(0.9 * table.total[239] / table.total[-12:].sum(), 0.01)]


def test_a_sound_load_has_none():
    result = night(pl.from_pandas(shop()))
    assert (result.findings.shape, "finding" in str(result)) == ((0, 5), False)


def stuck():
    table = shop(38, noise=0.05)
    return table.assign(total=table.total.mask((table["product"] == "p05") & (table.day >= day(35)), 7.0))


def holiday():
    table = shop(noise=0.05)
    return scaled(table, tonight(table), 0.3)[:-72]


def numbered():
    table = scaled(scaled(shop(), tonight(shop()), 100), shop().id == 35 * ROWS, 7)
    return table.assign(number=table.id // ROWS)


NIGHTS = {
    "event": (lambda: night(scaled(shop(), tonight(shop()), 100)), [("event", ROWS)]),
    "event without dates": (lambda: night(numbered(), batch="number"), [("event", ROWS - 1), ("cell", 1)]),
    "holiday": (lambda: night(holiday()), [("event", ROWS - 72)]),
    "first night of a change": (lambda: night(from_day(35, 100)), [("factor", 7)]),
    "change": (lambda: night(from_day(35, 100), 36), [("change", 7)]),
    "change that warns": (lambda: night(from_day(35, 1.35), 40), [("change", 7)]),
    "old change": (lambda: night(from_day(35, 1.35), 69), []),
    "stuck": (lambda: night(stuck(), 37), [("change", 21)]),
    "cut short": (lambda: night(shop()[:-72]), [("size", ROWS - 72)]),
    "overdue": (lambda: night(shop(), 40), [("stale", 0)]),
    "absent": (lambda: night(shop()[~tonight(shop()) | (shop()["product"] != "p03")]), [("coverage", 0)]),
    "no rows": (lambda: night(shop()[:0]), [("too_little_checked", 0)]),
}


@pytest.mark.parametrize("name", NIGHTS)
def test_each_cause_is_one_finding_and_is_printed_once(name):
    run, expected = NIGHTS[name]
    result = run()
    assert kinds(result) == expected
    assert all(str(result).count(text) == 1 for text in result.findings["text"])
    explained = [cell for finding in result.list_findings() for cell in finding.cells]
    assert sorted(explained) == list(range(len(result.flagged)))


def test_a_finding_keeps_what_its_reason_adds():
    assert night(from_day(35, 100), 40).findings["text"][0].endswith("That is the factor of another unit.")
    assert "The size of the newest load is unusual" in night(holiday()).findings["text"][0]


def test_a_warning_comes_after_the_flagged_rows():
    assert kinds(night(scaled(shop(), shop().id == 35 * ROWS, 10), 40)) == [("cell", 1), ("stale", 0)]


@pytest.mark.parametrize(
    ("table", "number"), [(from_day(35, 100), 36), (scaled(shop(), tonight(shop()), 100), 35), (stuck(), 37)]
)
def test_what_was_accepted_is_not_listed(table, number, tmp_path):
    night(table, number, store=tmp_path).accept()
    assert kinds(night(table, number, store=tmp_path)) == []


def test_the_rows_of_an_accepted_change_are_not_listed_though_another_row_is(tmp_path):
    table = from_day(35, 100)
    night(table, 35, store=tmp_path).accept()
    result = night(scaled(table, table.id == 36 * ROWS, 3), 36, store=tmp_path)
    assert (len(result.flagged), kinds(result)) == (8, [("cell", 1)])


def test_rows_that_lost_their_flag_to_a_habit_are_one_finding(hosted):
    table = half_price()
    halved = int((table.total != shop(40).total)[table.day == day(35)].sum())
    result = night(hosted(table))
    assert (result.status, kinds(result)) == ("pass", [("usual", halved)])
    assert str(result).count("since most loads have") == 1


def test_the_message_leads_with_the_findings_and_names_a_single_row():
    lines = str(check(orders(wrong=[7]), key="id")).splitlines()
    assert lines[1] == "1 finding:"
    assert lines[2].startswith("  1. In the row (id=7, product=rice), total is 494.5174")
    assert "where about 49.9 is expected" in lines[2]
    assert lines[3] == "1 of 240 checked rows is flagged, and max_flagged allows 0."


def test_many_flagged_cells_do_not_push_a_warning_out_of_the_message():
    table = scaled(shop(), shop().id.between(35 * ROWS, 35 * ROWS + 3), 3)
    table = scaled(table, table.id.between(35 * ROWS + 4, 35 * ROWS + 7), 0.3)
    message = str(night(table, 40))
    assert "  9. A load is overdue." in message
    assert "... and 3 more." in message


def test_the_findings_are_those_of_the_table_as_it_was_checked():
    table = orders(wrong=[7])
    result, expected = check(table), check(table).findings
    table["total"] = 0.0
    pd.testing.assert_frame_equal(result.findings, expected)


@pytest.fixture
def calls(monkeypatch):
    """An entry for each time that findings are made."""
    calls, make = [], module.audit_findings
    monkeypatch.setattr(module, "audit_findings", lambda *a, **k: calls.append(1) or make(*a, **k))
    return calls


def test_they_are_made_once_and_only_when_read(calls, tmp_path):
    result = check(orders(wrong=[7]), store=tmp_path / "store")
    assert (result.summary()["status"], result.footer()["findings"], calls) == ("fail", [], [])
    result.write_report(tmp_path / "report.html", order="amount")
    assert result.findings["text"][0] in str(result)
    assert result.findings["text"][0] in (tmp_path / "report.html").read_text("utf-8")
    assert calls == [1]


def test_a_wrong_order_is_refused(tmp_path):
    with pytest.raises(rf.RobustFrameError, match="order"):
        check(orders()).write_report(tmp_path / "report.html", order="size")
