import re

import pytest

import robustframe as rf
from robustframe.scanning.scoring import SHOWN_CELLS
from tests.scanning.tables import measurements, orders, spoiled_orders


@pytest.fixture
def page_of(tmp_path):
    def write(table, **options):
        rf.scan(table).write_report(tmp_path / "scan.html", **options)
        return (tmp_path / "scan.html").read_text("utf-8")

    return write


def marks(page):
    return re.findall("<dt>([^<]*)</dt><dd><mark>([^<]*)</mark>", page)


def test_it_marks_the_wrong_cells_and_gives_each_model_in_words(page_of):
    page = page_of(spoiled_orders())
    assert set(marks(page)) == {("total", "5,565.9"), ("kilos", "0"), ("total", "11.83"), ("kilos", "223.11")}
    assert page.count("<article>") == 3
    assert "probably swapped with kilos" in page
    assert "Expected from quantity within each product, on a log scale." in page
    assert "Not judged, because it holds ids." in page


def test_users_text_stays_text(page_of):
    tag = "<script>alert(1)</script>"
    table = spoiled_orders().rename(columns={"total": tag}).replace("tea", tag)
    page = page_of(table, name=tag, notes=[tag])
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_a_wide_row_keeps_its_marked_cell(page_of):
    table = measurements(200, 40)
    table.loc[5, "m39"] = 0
    page = page_of(table)
    assert marks(page) == [("m39", "0")]
    assert "and 27 more" in page


def test_a_long_list_is_cut_and_says_so(page_of):
    table = orders(40_000)
    table.loc[::100, "total"] *= 1000
    page = page_of(table)
    assert len(marks(page)) == SHOWN_CELLS
    assert "leaves out 100 weaker flags" in page


@pytest.mark.parametrize(("rows", "headline"), [(600, "0 flagged."), (5, "No column could be judged.")])
def test_a_page_without_flags_says_whether_anything_was_judged(page_of, rows, headline):
    page = page_of(orders(rows))
    assert (headline in page, "Rows to check" in page) == (True, False)
