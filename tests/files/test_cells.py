"""Spellings of numbers, dates and labels, and conditions on them."""

import csv
import random
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pytest

from robustframe.checks.loads import find_loads
from robustframe.errors import RobustFrameError
from robustframe.files.reading import read_files
from robustframe.files.request import Columns, ReadOptions
from robustframe.hosts.arrow import ArrowHost

CONNECTION = duckdb.connect()


@pytest.fixture
def read(tmp_path):
    """Reads `cells` as the column `v` in the given role, beside a column `n` that counts the rows."""

    def read(cells, role="y", separator=";", **options):
        with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("n", "v"), *enumerate(cells)])
        named = {"y": "n", role: "v"} if role else {"y": "n"}
        loaded = read_files(CONNECTION, tmp_path / "t.csv", Columns(**named), ReadOptions(**options))
        return [value for _, value in loaded.relation.fetchall()]

    return read


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "2,5", "1.234.567,89"], [1234, 2.5, 1234567.89]),
        (["1,234", "2.5", "12,34,567"], [1234, 2.5, 1234567]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["1 234,5", "1\u202f234", "1'234", "1’234"], [1234.5, 1234, 1234, 1234]),
        (["$1,234.50", "($5.00)", "-$5", "$ (5)", "7", "5 €"], [1234.5, -5, -5, -5, 7, None]),
        (["12,5 %", "3%", "0.4"], [12.5, 3, None]),
        (["12", "3", "5%"], [12, 3, None]),
        (["−5", "5-", "△5", "+5", "１２", ".5", "1E-3"], [-5, -5, -5, 5, 12, 0.5, 0.001]),
        (["1", "1_000", "0x10", "3-4", "1 2", "<5", "1.2.3", "-", "#DIV/0!", "NaN", ""], [1] + [None] * 10),
        (["1700000000000000001", "n/a"], [1700000000000000001, None]),
        (["99999999999999999999", "1"], [1e20, 1]),
        (["1.5"] * 10 + ["2,5"], [1.5] * 10 + [None]),
    ],
)
def test_numbers(read, cells, numbers):
    assert read(cells) == numbers


@pytest.mark.parametrize(("gap", "mark"), [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")])
def test_any_amount_comes_back(read, gap, mark):
    draw = random.Random(0)
    amounts = [round(draw.uniform(-1, 1) * 10 ** draw.randrange(10), draw.randrange(5)) for _ in range(300)]
    assert read([f"{amount:,}".translate({ord(","): gap, ord("."): mark}) for amount in amounts]) == amounts


def test_an_ambiguous_mark_is_never_guessed(read):
    for cells, separator in [
        (["1.234"], ";"),
        (["1,234"], "\t"),
        (["1.234", "987"], ","),
        (["1.5", "1,5"], ";"),
    ]:
        with pytest.raises(RobustFrameError, match="--decimal"):
            read(cells, separator=separator)
    assert read(["1.234"], decimal=",") == read(["1,234"], separator=",") == [1234]
    assert read(["1.234"], decimal=".") == read(["1.234"], separator=",") == [1.234]


def test_another_named_column_settles_the_mark(tmp_path):
    (tmp_path / "t.csv").write_text("y;x\n1.234;2,5\n")
    loaded = read_files(CONNECTION, tmp_path / "t.csv", Columns("y", x=["x"]))
    assert loaded.relation.fetchall() == [(1234, 2.5)]


def test_text_as_y_is_refused(read):
    with pytest.raises(RobustFrameError, match="no numbers, only text such as 'north'"):
        read(["north", "south"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "2", "ask", "4"], [1, 2, None, 4]),
        (["n/a", "-", "n/a", "4"], [None, None, None, 4]),
        (["007", "8", "9"], [7, 8, 9]),
        (["007", "012", "120"], ["007", "012", "120"]),
        (["a", "b", "1"], ["a", "b", "1"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-01-31", "2024-02-30", "2024-02-01"], [date(2024, 1, 31), None, date(2024, 2, 1)]),
    ],
)
def test_x_is_what_most_of_its_cells_are(read, cells, values):
    assert read(cells, "x") == values


def test_numbers_in_an_unknown_spelling_do_not_become_categories(read):
    with pytest.raises(RobustFrameError, match="0 kg"):
        read([f"{n} kg" for n in range(99)], "x")


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%Y年%m月%d日", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"],
)
@pytest.mark.parametrize("time", ["", " %H:%M"])
def test_dates(read, form, time):
    moments = [datetime(2024, 1, 2, 15, 30), datetime(2023, 12, 31, 4, 5)]
    expected = moments if time else [moment.date() for moment in moments]
    assert read([moment.strftime(form + time) for moment in moments], "batch") == expected


def test_times_with_offsets_are_put_on_one_clock(read):
    cells = ["2024-10-27T02:30:00+02:00", "2024-10-27T02:10+01:00", "2024-10-27 01:20:00Z"]
    assert read(cells, "x") == [datetime(2024, 10, 27, *time) for time in [(0, 30), (1, 10), (1, 20)]]


def test_the_order_of_day_and_month_is_never_guessed(read):
    for cells in (["01/02/2024"], ["13/01/2024", "01/13/2024"], ["24-01-05"]):
        with pytest.raises(RobustFrameError, match="--date-order"):
            read(cells, "x")
    assert read(["01/02/2024"], "x", date_order="mdy") == [date(2024, 1, 2)]
    assert read(["01.02.2024"], "x") == [date(2024, 2, 1)]


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10"],
        ["load9", "load10", "load100"],
        ["2023-Q4", "2024-Q1"],
        ["2024-9", "2024-10"],
        ["12/2023", "01/2024"],
        ["12.2023", "01.2024"],
        ["2024.9", "2024.10"],
        ["Dec 2023", "Feb 2024"],
        ["20240101_zz", "20240102_aa"],
        ["false", "true"],
        ["9" * 25, "1" + "0" * 25],
    ],
)
def test_batches_sort_from_old_to_new(read, cells):
    values = read(cells, "batch")
    loads = find_loads(ArrowHost(), pa.table({"v": values[::-1]}), "v")
    assert loads.values.to_pylist() == [value for value in values if value is not False]  # False is no load.
    assert values == cells or not isinstance(values[0], str)  # A label keeps its spelling.


@pytest.mark.parametrize(
    "cells", [["old", "new"], ["Q4 2023", "Q1 2024"], ["Jan", "Feb"], ["5 Mär", "6 Feb"]]
)
def test_batches_without_an_evident_order_are_refused(read, cells):
    with pytest.raises(RobustFrameError, match="is newer"):
        read(cells, "batch")


def test_batches_that_end_in_the_year_are_refused(read):
    with pytest.raises(RobustFrameError, match="end in the year"):
        read(["31122023", "01012024"], "batch")


def test_train(read):
    assert read(["yes", "0", "TRUE", ""], "train") == [True, False, True, None]
    with pytest.raises(RobustFrameError, match="'maybe'"):
        read(["yes", "maybe"], "train")


def test_labels_stay_as_typed(read):
    cells = ["007", "7", "7.0", "NA", "9007199254740993", "a/b", ".."]
    assert read(cells, "by") == read(cells, "key") == cells


def test_other_columns_are_numbers_only_where_nothing_is_lost(read):
    assert read(["9007199254740993", "-2"], None) == [2**53 + 1, -2]
    assert read(["1.5", "-2"], None) == [1.5, -2]
    for cells in (
        ["007", "8"],
        ["1.234", "5"],
        ["1.1", "1.10"],
        ["1", "1.0"],
        ["1", "n/a"],
        ["9007199254740993", "0.5"],
    ):
        assert read(cells, None) == cells


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("V < 900", ["007", "7", "95"]),
        ("v < '900'", ["007", "7", "95"]),
        ("v = '007'", ["007"]),
        ("v = 7", ["007", "7"]),
        ("v <> 7", ["95", "1.000,5", "Total"]),
        ("v NOT IN ('7', 'Total') AND abs(v) BETWEEN 8 AND 2000", ["95", "1.000,5"]),
        ("v LIKE 'T%' OR length(v) = 1", ["7", "Total"]),
        ("n IN (SELECT a FROM (VALUES (2)) t(a))", ["95"]),
    ],
)
def test_where_compares_as_it_is_meant(read, where, kept):
    assert read(["007", "7", "95", "1.000,5", "Total"], "key", where=where) == kept


def test_where_reads_dates_and_comes_before_the_roles(read):
    cells = ["31.01.2024", "01.02.2024", "Total"]
    assert read(cells, "batch", where="v >= '2024-02-01' AND v < current_date") == [date(2024, 2, 1)]
    assert read(cells, "batch", where="v = '2024-01-31'") == [date(2024, 1, 31)]


@pytest.mark.parametrize("where", ["v <", "w > 1", "nosuch(v)", "v > 1", "true); SELECT (1"])
def test_a_wrong_condition_is_named(read, where):
    with pytest.raises(RobustFrameError, match="--where"):
        read(["north", "south"], "by", where=where)


@pytest.mark.parametrize("role", ["y", "x", None])
@pytest.mark.parametrize("usual", ["12", "1.5", "1.234"])
def test_the_quick_cast_reads_what_the_survey_reads(read, role, usual):
    def outcome(cells, **options):
        try:
            return repr(read(cells, role, **options))
        except RobustFrameError as error:
            return str(error)

    odd = [
        "7",
        "007",
        "-0",
        "+5",
        ".5",
        "5.",
        "0x10",
        "1_0",
        "1e3",
        "1e999",
        "inf",
        "nan",
        "1,5",
        "",
        "9" * 19,
    ]
    for cell in [*odd, "\u00a05", "1.5"]:
        # A condition, even one that keeps every row, leaves all columns to the survey.
        assert outcome([usual, cell]) == outcome([usual, cell], where="true"), cell


def test_a_column_that_was_cast_still_settles_the_decimal_mark_of_another(tmp_path):
    (tmp_path / "t.csv").write_text("y;x\n1.234;0.5\n987;2.25\n")
    loaded = read_files(CONNECTION, tmp_path / "t.csv", Columns("y", x=["x"]))
    assert loaded.relation.fetchall() == [(1.234, 0.5), (987, 2.25)]
