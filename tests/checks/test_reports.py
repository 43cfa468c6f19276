"""What a check hands to its report. tests/report has the page itself."""

import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.checks import checking
from robustframe.engine import auditing
from robustframe.report import html
from robustframe.report.listing import list_flags
from tests.checks.orders import check, orders
from tests.tables import sound, with_errors

pytest.importorskip("jinja2")


@pytest.fixture
def contents(monkeypatch):
    """What a result's report would show."""

    def of(result, **options):
        reports = []
        monkeypatch.setattr(html, "write_report", lambda report, path: reports.append(report))
        result.write_report("unused.html", **options)
        return reports[0]

    return of


def test_a_report_is_written_on_every_engine(hosted, tmp_path):
    check(hosted(orders(wrong=[3, 239])), batch="day", key="id").write_report(tmp_path / "report.html")
    assert "1 of 12 checked rows is flagged" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("rows", [0, 240])
def test_a_report_needs_no_flags_rows_or_text_labels(tmp_path, rows):
    table = orders()[:rows].set_axis(range(5), axis=1)
    rf.check(table, 4, 3, by=2, batch=1, key=0, name="numbered").write_report(tmp_path / "report.html")
    assert "numbered" in (tmp_path / "report.html").read_text("utf-8")


def test_the_report_has_the_ranges_the_marks_and_the_runs_so_far(contents, tmp_path):
    options = {"key": "id", "store": tmp_path, "accept": pa.table({"id": [1]})}
    check(orders(wrong=[1, 2]), run_id="before", **options)
    result = check(orders(wrong=[1, 2, 3]), run_id="now", **options)
    check(orders(), run_id="after", **options)
    report = contents(result)
    rows = report.flagged.arrow.to_pylist()
    lines = list_flags(report.audit, report.flagged, 10, key=report.key).lines
    assert {line.labels[0]: line.mark for line in lines} == {"1": "accepted", "2": "", "3": "new"}
    assert all(
        row["robust_lower"] < row["robust_fitted"] < row["robust_upper"] < row["total"] for row in rows
    )
    assert [run.run_id for run in report.runs] == ["before", "now"]
    assert contents(result, verdict=False).verdict is None


def test_the_report_shows_the_table_as_it_was_checked(contents):
    table = orders(wrong=[7])
    result = check(table)
    table["total"] = orders()["total"]
    assert contents(result).flagged.arrow["id"].to_pylist() == [7]


def test_a_check_with_its_report_fits_each_group_once(hosted, monkeypatch, tmp_path):
    table = with_errors(sound(900, 20))  # It is larger than the sample from which the noise is learned.
    fitted, score = [], auditing.score_groups
    monkeypatch.setattr(
        auditing,
        "score_groups",
        lambda rows, groups, *rest: fitted.append(len(groups)) or score(rows, groups, *rest),
    )
    with checking(hosted(table), "y", "x1", by="group") as result:
        result.write_report(tmp_path / "report.html")
    assert "Unlike the other groups" in (tmp_path / "report.html").read_text("utf-8")
    assert sum(fitted) == 900
