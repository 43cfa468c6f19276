"""Every example runs, and shows what the docs say that it shows."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


def mm_against_least_squares(names, printed):
    slopes = dict(re.findall(r"(Least squares|MM): ([\d.]+)", printed))
    assert float(slopes["Least squares"]) == pytest.approx(7.2, abs=0.4)
    assert float(slopes["MM"]) == pytest.approx(5.0, abs=0.15)
    assert names["flags"].tolist() == [False] * 90 + [True] * 10


def fuzzy_cooks_distance(names, printed):
    results = names["results"].query("rows >= 60")
    shares = results.div(results["planted"], axis=0)
    assert shares["one pass"].between(0.4, 0.8).all()
    assert (shares[["classical", "peeling", "MM", "peeling flags", "MM flags"]] > 0.97).all(axis=None)
    assert (results[["peeling false", "MM false"]] < 0.1).all(axis=None)


def election(names, printed):
    flagged = pd.read_parquet("flagged.parquet")
    assert flagged["planted"].sum() == names["planted"].sum()
    assert 10 * (~flagged["planted"]).sum() < names["textbook"][~names["planted"]].sum()


def florida(names, printed):
    assert names["audited"].robust.flagged()["county"].tolist() == ["Palm Beach"]
    assert len(names["textbook"]) == 10


def flights(names, printed):
    first = pd.read_parquet("flagged.parquet")[["carrier", "flight", "air_time"]][:5].to_numpy().tolist()
    assert ["DL", 1499, 65] in first  # to Atlanta at 700 miles an hour
    assert ["B6", 1491, 141] in first  # to Nantucket at 85


def over_time(names, printed):
    assert names["flagged"][["store", "day"]].to_numpy().tolist() == [["A", pd.Timestamp("2025-04-09")]]


STORIES = {
    story.__name__: story
    for story in (mm_against_least_squares, fuzzy_cooks_distance, election, florida, flights, over_time)
}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(script), run_name="__main__")
    if script.stem in STORIES:
        STORIES[script.stem](names, capsys.readouterr().out)
    for picture in tmp_path.glob("*.png"):
        assert (ROOT / "docs" / "images" / picture.name).exists()
