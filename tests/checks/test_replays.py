"""A nightly job on a real table wakes someone when a load is spoiled, and seldom otherwise."""

import pytest

import robustframe as rf
from tests.incidents import INCIDENTS
from tests.replays import chicago, missed_incidents, pizza, untouched
from tests.tables import sound


@pytest.mark.parametrize("table", [pizza, chicago])
def test_sound_nights_seldom_fail(table):
    replay = table()
    nights = untouched(replay, 20)
    failed = {day for day, run in nights.items() if run["status"] == "fail" and not replay.is_special(day)}
    closures = set(nights) & set(replay.closures)
    assert closures <= failed
    assert len(failed - closures) <= 1


@pytest.mark.parametrize("table", [pizza, chicago])
def test_every_incident_is_caught_and_named(table):
    assert missed_incidents(table(), table().days(1)[0], INCIDENTS) == {}


def test_a_million_sound_rows_pass_and_three_gross_errors_fail_them():
    table = sound(20_000, 50)
    assert rf.check(table, "y", "x1", by="group").status == "pass"

    wrong = [17, 500_000, 999_999]
    table.loc[wrong, "y"] *= [10, 0, 100]
    result = rf.check(table, "y", "x1", by="group")
    assert result.status == "fail"
    assert sorted(result.flagged.index) == wrong
