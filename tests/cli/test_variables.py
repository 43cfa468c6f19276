"""${NAME} inside SQL, and the end of a query."""

import duckdb
import pytest

from robustframe.cli.variables import expand
from robustframe.databases.database import subquery


@pytest.mark.parametrize("before", ["", "-- don't edit\n", "/* it's */", 'SELECT 1 AS "o\'clock";'])
def test_a_variable_in_quotes_stays_text(before, monkeypatch):
    monkeypatch.setenv("SHOP", "x' OR 'a'='a")
    assert duckdb.sql(expand("sql", before + "SELECT '${SHOP}'")).fetchall() == [("x' OR 'a'='a",)]


@pytest.mark.parametrize("end", ["", ";", "; -- don't", f"; {'-' * 80}\n/* ; */", " -- ;"])
def test_a_query_may_end_in_a_semicolon_and_comments(end):
    assert duckdb.sql(f"FROM {subquery('SELECT chr(59) AS a' + end)}").fetchall() == [(";",)]
