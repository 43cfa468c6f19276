"""A fit's summary."""

from xml.etree import ElementTree

import pytest

import robustframe as rf
from tests.tables import line, sound, stacked


def test_one_model_shows_its_coefficients():
    fit = rf.fit(line(), "y", "x")
    rows = {row.split()[0]: row.split()[1:] for row in str(fit).splitlines() if row}
    assert str(fit).startswith("MM regression of y on x\nRows fitted: 60\nRows flagged: 2 ")
    assert list(map(float, rows["x"])) == pytest.approx(fit.coefficients.iloc[1, 1:].tolist(), rel=1e-3)


@pytest.mark.parametrize("method", ["mm", "fuzzy"])
def test_many_groups_are_summarised_and_the_cap_is_stated(method):
    fit = rf.fit(sound(500, 10), "y", "x1", by="group", method=method)
    slopes = next(row for row in str(fit).splitlines() if row.startswith("x1"))
    assert float(slopes.split()[3]) == pytest.approx(fit.coefficients["estimate"][1::2].median(), rel=1e-3)
    assert "10 of 500 groups" in str(fit)
    assert len(str(fit).splitlines()) < 30


@pytest.mark.parametrize("rows", [0, 2])
def test_a_fit_without_a_line_says_so(rows):
    assert "Rows fitted: 0 in 0 of" in str(rf.fit(sound(30, rows), "y", "x1", by="group"))


def test_names_and_keys_stay_text():
    name, key = "<b>x</b>", "<script>alert(1)</script>\x1b[2J"
    fit = rf.fit(stacked(**{key: line()}).rename(columns={"x": name}), "y", name, by="group")
    page = ElementTree.fromstring(fit._repr_html_().replace("<br>", "<br/>"))
    assert not page.findall(".//script") + page.findall(".//b")
    assert {name, key.replace("\x1b", r"\x1b")} <= {cell.text for cell in page.iter("td")}
    assert "\x1b" not in str(fit)
