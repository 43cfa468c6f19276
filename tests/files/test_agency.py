"""Files as agencies publish them, against the totals that the agencies state."""

from pathlib import Path

import duckdb
import pytest

from robustframe.errors import RobustFrameError
from robustframe.files.reading import read_files
from robustframe.files.request import Columns, ReadOptions

CONNECTION = duckdb.connect()
AGENCY = Path(__file__).parents[3] / "shared" / "data" / "agency"
pytestmark = pytest.mark.skipif(not AGENCY.is_dir(), reason="the agencies' files are not beside the checkout")


def read(name, columns, where=None):
    loaded = read_files(CONNECTION, AGENCY / name, columns, ReadOptions(where=where))
    return loaded, loaded.relation.df()


def test_german_constituencies():
    germans, area = "Bevölkerung am 31.12.2019 - Deutsche (in 1000)", "Fläche am 31.12.2019 (km²)"
    columns = Columns(germans, x=[area], by=["land"])
    loaded, frame = read("de_btw21_strukturdaten.csv", columns, '"Wahlkreis-Nr." < 900')
    assert (len(frame), loaded.notes[0]) == (
        299,
        "The header is on line 9.",
    )  # No encoding is named before it.
    assert frame[[germans, area]].sum().tolist() == pytest.approx([72_768.6, 357_574.6], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "column", "rows"),
    [
        ("de_btw21_strukturdaten.csv", "Fläche am 31.12.2019 (km²)", 316),
        ("de_btw21_leipzig_stations.csv", "F1", 583),
        ("jp_census_c01_sjis_resaved.csv", "人口（男）", 980),
        ("us_wi_2020_supreme_court_wards.xlsx", "Jill J. Karofsky", 4_079),
    ],
)
def test_a_column_reads_the_same_when_none_is_named(name, column, rows):
    unaided, named = (read(name, columns)[1][column] for columns in (Columns(infer=True), Columns(column)))
    assert len(unaided) == rows
    assert unaided.equals(named)


def test_leipzig_polling_stations():
    _, frame = read("de_btw21_leipzig_stations.csv", Columns("F1", x=["F"], batch="datum"))
    assert (len(frame), frame["F1"].sum()) == (583, 46_104)
    assert {"0019", "B152"} <= set(frame["gebiet-nr"])


def test_japanese_census():
    name, columns = (
        "jp_census_c01_sjis_resaved.csv",
        Columns("人口（男）", x=["人口（総数）"], by=["都道府県名"]),
    )
    assert len(read(name, columns)[1]) == 980
    loaded, frame = read(name, columns, "都道府県コード NOT IN ('0', '0A', '0B')")
    assert frame["人口（男）"].sum() == 970_569_317
    assert "\"人口（男）\" that are not numbers: 1, such as '-'" in " ".join(loaded.notes)
    assert loaded.notes[0].lower().startswith("read as cp932;")


def test_wisconsin_wards():
    name, votes = "us_wi_2020_supreme_court_wards.xlsx", "Jill J. Karofsky"
    columns = Columns(votes, x=["Total Votes Cast"])
    assert "look like totals" in read(name, columns)[0].notes[-1]
    _, frame = read(name, columns, "column2 NOT LIKE '%Totals:'")
    assert (len(frame), frame[votes].sum()) == (4_006, 855_573)
    with pytest.raises(RobustFrameError, match="Fill the labels down"):
        read(name, Columns(votes, by=["column1"]))
