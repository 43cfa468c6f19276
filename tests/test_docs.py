"""The manual is true: its code runs, its links lead somewhere, and it names everything public."""

import re
from pathlib import Path

import pytest

import robustframe as rf
from robustframe.engine.status import STATUS_NAMES
from robustframe.options import ALL_COLUMNS, Keywords

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CHANGELOG.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name)
def test_the_code_of_a_page_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys, request):
    code = "\n".join(blocks(page, "python"))
    if "pyspark" in code:
        request.getfixturevalue("spark")  # The page's getOrCreate() then finds the tests' local session.
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
    printed = " ".join(capsys.readouterr().out.split())
    for shown in blocks(page, "output"):
        assert " ".join(shown.split()) in printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "py")], ids=lambda p: p.name)
def test_code_for_other_systems_is_python(page):
    assert all(compile(block, str(page), "exec") for block in blocks(page, "py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [*(f"rf.{name}" for name in rf.__all__), *Keywords.__annotations__, *ALL_COLUMNS, *STATUS_NAMES]
    assert [name for name in names if f"`{name}" not in reference] == []
