import re

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe import text as wording
from robustframe.report.html import Tally, survey
from tests.browser import CHROMIUM, browse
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


def test_a_stream_is_surveyed_as_a_table_is():
    table = sound(3, 50_000).sample(frac=1, random_state=0)
    table.loc[[5, 6], "y"] = np.nan, 1e6
    rows = pa.Table.from_pandas(table)
    with duckdb.connect() as con:
        audits = [rf.check(each, "y", "x1", by="group").audit for each in (rows, con.from_arrow(rows))]
        found = [survey(audit, audit.flagged.rows.whole) for audit in audits]
    for each in found:
        assert each.least_checked == [Tally("0", 50_000, 49_999, 1)]
        assert 1e6 in each.plotted["y"].to_pylist()
        assert len(each.plotted) < 10_000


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
