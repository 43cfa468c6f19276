"""When a check passes, warns and fails, and what it says."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import robustframe as rf
from tests.checks.orders import MODEL, check, flagged_ids, orders


def test_a_sound_table_passes_and_the_chain_goes_on(hosted):
    frame = hosted(orders())
    result = check(frame)
    assert (result.status, result.passed, result.rows, result.checked) == ("pass", True, 240, 240)
    assert len(result.flagged) == 0
    assert result.raise_for_status() is frame


def test_a_flag_fails_and_the_message_names_its_row(hosted):
    table = orders(wrong=[7, 100])
    result = check(hosted(table), key="id")
    assert (result.status, bool(result), flagged_ids(result)) == ("fail", False, [7, 100])
    with pytest.raises(rf.CheckFailed, match=rf"id=7, product=rice.* is {table.total[7]:.7g}, where about"):
        result.raise_for_status()


def test_the_flags_are_those_of_an_audit_over_the_table():
    votes, model = rf.datasets.election().set_index("station"), ("votes", "valid_votes")
    expected = rf.flagged(rf.audit(votes, *model, by="municipality", scope="table"))
    pd.testing.assert_frame_equal(
        votes.robust.check(*model, by="municipality").flagged[expected.columns], expected
    )


def test_a_lazy_frame_gives_its_flagged_rows_collected():
    flagged = pl.from_pandas(orders(wrong=[7])).lazy().robust.check(**MODEL).flagged
    assert flagged["id"].to_list() == [7]


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        (2, "fail"),
        (3, "warn"),
        (np.int64(3), "warn"),
        (0.012, "fail"),
        (0.0125, "warn"),
        (1, "fail"),
        (1.0, "warn"),
    ],
)
def test_max_flagged_is_a_count_or_a_share(limit, status):
    result = check(orders(wrong=[1, 2, 3]), max_flagged=limit)
    assert (result.status, result.passed) == (status, status == "warn")


@pytest.mark.parametrize("options", [{}, {"min_checked": 0}, {"batch": "day", "key": "id"}])
def test_no_rows_never_pass(hosted, options):
    result = check(hosted(orders()[:0]), **options)
    assert (result.failures, result.rows) == (("too_little_checked",), 0)


@pytest.mark.parametrize("options", [{}, {"min_checked": 0, "max_flagged": 1.0}])
def test_groups_that_are_all_too_small_never_pass(hosted, options):
    result = check(hosted(orders()), by="id", **options)
    assert (result.status, result.checked) == ("fail", 0)
    assert "too_few_rows: 240" in str(result)
    assert "fallback" in str(result)


@pytest.mark.parametrize(("missing", "status"), [(120, "pass"), (121, "fail")])
def test_half_of_the_rows_must_be_checked(missing, status):
    table = orders()
    assert check(table.assign(total=table.total.mask(table.id < missing))).status == status


def test_only_options_that_would_help_are_named():
    gross = orders(wrong=[239])
    mild = orders().assign(total=lambda table: table.total.mask(table.id == 239, 1.3 * table.total))
    assert all(name in str(check(mild)) for name in ("batch", "key", "accept", "min_ratio=1.5"))
    assert check(mild, min_ratio=1.5).status == "pass"
    assert not any(
        name in str(check(gross, batch="day", key="id")) for name in ("batch", "give key", "min_ratio")
    )


def test_the_message_is_short_and_holds_no_control_characters():
    table = orders(wrong=range(0, 240, 60))
    table.loc[range(10, 240, 60), "total"] /= 3
    table = table.assign(id=lambda table: "\x1b[2J\n" * 100 + table.id.astype(str))
    message = str(check(table, key="id"))
    assert "and 3 more" in message
    assert len(message) < 1500
    assert "\x1b" not in message


def test_a_formula_and_few_columns_are_enough():
    result = rf.check(orders(wrong=[7]), "log(total) ~ log(quantity)", by="product", columns="status")
    assert flagged_ids(result) == [7]
    assert "total is 494.5174" in str(result)


def test_pandas_labels_need_not_be_text(tmp_path):
    table = orders(wrong=[5, 239]).set_axis(range(5), axis=1)
    result = rf.check(
        table, 4, 3, by=2, batch=1, key=0, accept=table[-1:], store=tmp_path, as_of="2025-03-20"
    )
    assert (result.status, result.flagged[0].tolist()) == ("pass", [239])


def test_the_summary_and_the_error_can_leave_the_process():
    result = check(orders(wrong=[239]), batch="day", key="id")
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary.items() >= {"status": "fail", "rows": 12, "flagged": 1, "load": "2025-03-20"}.items()
    with pytest.raises(rf.RobustFrameError) as caught:
        result.raise_for_status()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_flaged": 1}, "Did you mean 'max_flagged'"),
        ({"max_flagged": 5.0}, "share from 0 to 1"),
        ({"max_flagged": True}, "count of rows"),
        ({"max_flagged": -1}, "count of rows"),
        ({"min_checked": 50}, "min_checked must be a share"),
        ({"accept": "seen.csv"}, "accept needs key"),
        ({"batch": "dya"}, "batch: there is no column 'dya'. Did you mean 'day'"),
        ({"key": "Id"}, "key: there is no column 'Id'"),
        ({"run_id": ""}, "run_id must be"),
        ({"store": ""}, "store must be"),
    ],
)
def test_a_wrong_call_is_no_failed_check(options, message):
    with pytest.raises(rf.RobustFrameError, match=message) as caught:
        check(orders(), **options)
    assert not isinstance(caught.value, rf.CheckFailed)


@pytest.mark.parametrize("name", ["robust_newest", "robust_accepted"])
def test_a_clash_with_a_column_of_the_check_names_the_prefix(name):
    with pytest.raises(rf.RobustFrameError, match="prefix"):
        check(orders().assign(**{name: 1}), batch="day", key="id")


def test_advice_on_a_logarithm_speaks_of_the_values_themselves():
    model = {"y": "log(total) ~ log(quantity)", "x": None}
    gross = orders(wrong=[239])
    mild = orders().assign(total=lambda table: table.total.mask(table.id == 239, 1.3 * table.total))
    assert "min_" not in str(check(gross, **model))
    assert f"total is {gross.total[239]:,.7g}" in str(check(gross, **model))
    assert "min_gap=0.405 would drop 1 flag" in str(check(mild, **model))
    assert [check(table, **model, min_gap=0.405).status for table in (mild, gross)] == ["pass", "fail"]
    with pytest.raises(rf.RobustFrameError, match=r"0\.693 is a factor of 2"):
        check(gross, **model, min_ratio=2)
