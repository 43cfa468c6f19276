import dataclasses
import datetime
import re

import numpy as np
import pytest

import robustframe as rf
from robustframe import text as wording
from robustframe.report import html
from tests.browser import CHROMIUM, browse
from tests.report.tables import stores
from tests.tables import line, sound, stacked, with_errors

SCRIPT = "<script>document.body.remove()</script> $x$"


def page_of(result, folder):
    result.write_report(folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def section(page, name):
    return re.search(f'<section id="{name}".*?</section>', page, re.S)[0]


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
def test_a_browser_shows_users_text_as_text(tmp_path):
    table = stacked(**{SCRIPT: line(), "lone": line(1, ())}).rename(columns={"x": "<img src=x>"})
    page = page_of(rf.check(table, "y", "<img src=x>", by="group", name=SCRIPT), tmp_path)
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}

    shown = browse(tmp_path / "report.html", "--dump-dom")
    assert "<script" not in shown
    assert shown.count("<img") == 1
    assert section(shown, "flagged").count("&lt;script&gt;document.body.remove()&lt;/script&gt; $x$") == 2
    assert section(shown, "findings").count("expected from &lt;img src=x&gt;") == 2
    assert "2 of 60 checked rows stand out" in section(shown, "verdict")
    assert "too_few_rows" in section(shown, "coverage")


def test_thousands_of_flags_are_capped_aloud(tmp_path):
    result = rf.check(with_errors(sound(2_000, 30), 3, sigmas=50), "y", "x1", by="group")
    page = page_of(result, tmp_path)
    assert f"the first 500 of {len(result.flagged):,} flagged rows" in page
    assert "share flagged" in section(page, "groups")
    assert len(page) < 1_000_000


def test_batches_runs_and_marks(tmp_path):
    table = line(120, (115,)).assign(load=lambda t: "load-" + (t.index // 10).astype(str))
    options = {"batch": "load", "key": "x", "store": tmp_path / "store"}
    rf.check(table.assign(y=line(120, ())["y"]), "y", "x", run_id="monday", **options)
    page = page_of(rf.check(table, "y", "x", run_id="tuesday", **options), tmp_path)
    assert re.findall(r'title="load-(\d+)', section(page, "batches"))[:12] == [str(n) for n in range(12)]
    assert re.findall(r'title="(.*?)"', section(page, "trend")) == ["monday: 0", "tuesday: 1"]
    assert ">new<" in section(page, "flagged")


def test_a_group_unlike_the_others_is_named_under_integer_labels(tmp_path):
    table = with_errors(sound(30, 30))[["group", "x1", "y"]]
    table.loc[table["group"] == 17, "y"] += 5_000
    page = page_of(rf.check(table.set_axis([0, 1, 2], axis=1), 2, 1, by=0), tmp_path)
    assert re.search("<td>(.*?)<", section(page, "groups"))[1] == "17"


def test_no_rows_never_look_sound(tmp_path):
    assert "No row could be checked" in page_of(rf.check(line()[:0], "y", "x"), tmp_path)


def test_every_engine_counts_its_groups_and_draws_the_flags(engine, tmp_path):
    table = stacked(north=line(), lone=line(1, ()))
    page = page_of(rf.check(engine.frame(table), "y", "x", by="group"), tmp_path)
    assert re.search("<td>lone<td.*?>1<td.*?>1\\s*<td><code>too_few_rows", section(page, "coverage"))
    assert "data:image/png" in section(page, "plots")


@pytest.mark.parametrize(
    ("value", "resolution", "text"),
    [(1234.5678, 0, "1,234.5678"), (1234.5678, 20, "1,234.6"), (0.5, 1e9, "0.500"), (1e300, 1, "1e+300")],
)
def test_numbers(value, resolution, text):
    assert wording.number(value, resolution) == text


def test_accepted_rows_come_last_and_do_not_stand_out(tmp_path):
    strongest = rf.check(line(), "y", "x").flagged[:1]
    page = page_of(rf.check(line(), "y", "x", key="x", accept=strongest), tmp_path)
    assert "1 of 60 checked rows stands out" in page
    assert re.findall('<tr class="(.*?)"', section(page, "flagged")) == ["", "accepted"]


def test_rows_are_named_by_a_column_that_tells_them_apart(tmp_path):
    table = line()[["x", "y"]].assign(state="north", ward=lambda table: "w" + table.index.astype(str))
    assert "<td>w31" in page_of(rf.check(table, "y", "x"), tmp_path)


def test_a_verdict_has_findings_and_sections_for_events_and_changes(tmp_path):
    page = page_of(rf.check(stores(), "sales", by="store", time="day"), tmp_path)
    assert "10 February 2025" in section(page, "events")
    assert re.search("store S1 has been ×1.[45]", section(page, "changes"))
    assert "<h2>3 findings</h2>" in section(page, "findings")


def test_an_audit_tells_its_events_changes_and_sparse_series_once(tmp_path):
    table = stores()
    table.loc[table["store"] == "S7", "sales"] = np.random.default_rng(0).choice(
        [0, 0, 0, 0, 0, 0, 30.0, 55.0], 100
    )
    rf.check(table, "sales", by="store", time="day").write_report(tmp_path / "report.html", verdict=False)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("10 February 2025") == page.count("store S1 has been") == 1
    assert re.search("store S1 has been ×1.[45].*10 February 2025", section(page, "findings"), re.S)
    assert re.search("1 series is too sparse to judge.*<td>S7<", section(page, "coverage"), re.S)


@pytest.fixture
def report():
    audit = rf.check(line(60, ()), "y", "x").audit
    return html.Report(
        "totals", datetime.datetime(2025, 8, 8, tzinfo=datetime.UTC), audit, audit.flagged.rows
    )


def written(report, folder, **changes):
    html.write_report(dataclasses.replace(report, **changes), folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def test_what_was_accepted_is_shown_with_its_time_and_note(report, tmp_path):
    record = html.ShownAcceptance(report.time, "<b>Asked Anna</b>", "monday", ["2 rows"])
    shown = section(written(report, tmp_path, acceptances=[record]), "accepted")
    assert re.search("2025-08-08 00:00 UTC.*monday.*2 rows.*&lt;b&gt;Asked Anna", shown, re.S)


def test_a_failure_without_flags_leads_with_its_reason(report, tmp_path):
    page = written(report, tmp_path, verdict=html.ShownVerdict("fail", ["Store S sent nothing."]))
    assert "Store S sent nothing." in re.search('class="headline">(.*?)</p>', page, re.S)[1]
