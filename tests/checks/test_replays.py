"""A nightly job on a real table wakes someone when a load is spoiled, and seldom otherwise."""

import pytest

import robustframe as rf
from tests.replays import REPLAYS
from tests.tables import sound


@pytest.mark.parametrize("replay", REPLAYS, ids=lambda replay: replay.__name__)
def test_a_replay_meets_its_targets(replay):
    assert [figure for figure in replay() if not figure.met] == []


def test_a_million_sound_rows_pass_and_three_gross_errors_fail_them():
    table = sound(20_000, 50)
    assert rf.check(table, "y", "x1", by="group").status == "pass"

    wrong = [17, 500_000, 999_999]
    table.loc[wrong, "y"] *= [10, 0, 100]
    result = rf.check(table, "y", "x1", by="group")
    assert result.status == "fail"
    assert sorted(result.flagged.index) == wrong
