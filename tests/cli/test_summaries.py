"""What `run` gives to CI and chat, and what a config takes from the environment."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from robustframe.checks import findings
from robustframe.cli.variables import expand

NAME = "``` | <b>@all [a](b)\x1b\uffff"
CONFIG = "".join(
    f'[[check]]\nname = {json.dumps(name)}\nsource = "{source}"\ny = "y"\nx = "x"\n{more}\n'
    for name, source, more in [
        ("passes", "t.csv", "min_gap = 99"),
        ("warns", "t.csv", "max_flagged = 2"),
        (NAME, "t.csv", ""),
        ("errs", "lost.csv", ""),
    ]
)


@pytest.fixture
def run(call):
    Path("checks.toml").write_text(CONFIG)
    return lambda *arguments: call("run", "checks.toml", *arguments)


def test_select_runs_some_checks_in_the_order_of_the_file(run):
    code, output, _ = run("--select", "warns", "--select", "passes", "--json")
    assert (code, [check["name"] for check in json.loads(output)["checks"]]) == (0, ["passes", "warns"])


def test_json_has_the_findings_beside_the_reasons_and_the_worst_rows(run):
    passes, warns = json.loads(run("--select", "warns", "--select", "passes", "--json")[1])["checks"]
    assert (passes["findings"], len(warns["reasons"]), len(warns["worst"])) == ([], 1, 2)
    assert [list(each) for each in warns["findings"]] == [["finding", "kind", "text", "rows", "impact"]] * 2


def test_the_terminal_junit_and_markdown_show_the_findings(run):
    output = run("--select", "warns", "--junit", "j.xml", "--markdown", "m.md")[1]
    texts = output, Path("j.xml").read_text("utf-8"), Path("m.md").read_text("utf-8")
    assert all("2 findings:" in text for text in texts)


def test_junit_has_a_case_for_each_check(run):
    assert run("--junit", "out/j.xml")[0] == 2
    [suite] = ElementTree.parse("out/j.xml").getroot()
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "system-out", "failure", "error"]
    assert "2 of 60" in suite[2][0].get("message")
    assert "lost.csv" in suite[3][0].text


def test_markdown_shows_names_as_text(run):
    run("--markdown", "m.md")
    page = MarkdownIt().enable("table").render(Path("m.md").read_text(encoding="utf-8"))
    assert "<td><code>``` | &lt;b&gt;@all [a](b)\\x1b\uffff</code></td>\n<td>fail</td>" in page
    assert (page.count("<tr>"), page.count("<pre>"), "<b>" in page, "<a" in page) == (5, 3, False, False)


def test_a_run_that_cannot_start_replaces_the_earlier_files(run):
    assert run("--select", "passes", "--junit", "j.xml")[0] == 0
    assert run("--select", "pases", "--junit", "j.xml")[0] == 2
    assert "Did you mean 'passes'?" in ElementTree.parse("j.xml").find(".//error").get("message")


def test_a_summary_never_replaces_an_input(run):
    for file in ("checks.toml", "t.csv"):
        before = Path(file).read_bytes()
        assert run("--markdown", file)[0] == 2
        assert Path(file).read_bytes() == before


@pytest.mark.parametrize(
    ("key", "written", "wanted"),
    [
        ("source", "${V}/*.csv", "a'@/b/*.csv"),
        ("source", "s3://bucket/${V}/me@work.csv", "s3://bucket/a'@/b/me@work.csv"),
        (
            "source",
            "s3://${V}:${V}@bucket?region=${V}",
            "s3://{0}:{0}@bucket?region={0}".format("a%27%40%2Fb"),
        ),
        ("where", "note = 'it''s ${V}'", "note = 'it''s a''@/b'"),
        ("by", ["${V}", "$${V}", "$V"], ["a'@/b", "${V}", "$V"]),
    ],
)
def test_a_variable_is_escaped_for_its_place(call, monkeypatch, key, written, wanted):
    monkeypatch.setenv("V", "a'@/b")
    assert expand(key, written) == wanted


def test_an_error_names_a_variable_in_the_place_of_its_value(call, monkeypatch):
    monkeypatch.setenv("TENANT", "Zq9x")
    Path("checks.toml").write_text('[[check]]\ny = "y"\nsql = "SELECT \'${TENANT}\'::INT AS y"')
    assert "'${TENANT}'" in call("run", "checks.toml")[2]


def test_an_audit_makes_its_findings_once_for_the_summary_and_the_report(call, monkeypatch):
    calls, make = [], findings.audit_findings
    monkeypatch.setattr(findings, "audit_findings", lambda *a, **k: calls.append(1) or make(*a, **k))
    assert "2 findings" in call("audit", "t.csv", "--y", "y", "--x", "x", "--report", "r.html")[1]
    assert ("2 findings" in Path("r.html").read_text("utf-8"), calls) == (True, [1])
