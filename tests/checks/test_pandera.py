"""A check inside a pandera schema."""

import importlib

import numpy as np
import polars as pl
import pytest

import robustframe as rf
from tests.checks.orders import MODEL, orders

errors = pytest.importorskip("pandera.errors")


@pytest.fixture(params=["pandas", "polars"])
def validate(request):
    def run(table, *, drop=False, **options):
        schema = importlib.import_module(f"pandera.{request.param}").DataFrameSchema(
            checks=[rf.pandera_check(**{**MODEL, "as_of": "2025-03-20", **options})], drop_invalid_rows=drop
        )
        return schema.validate(table if request.param == "pandas" else pl.from_pandas(table), lazy=drop)

    run.library = request.param
    return run


def test_sound_rows_and_flags_within_the_limit_pass(validate):
    assert len(validate(orders())) == 240
    with pytest.warns(UserWarning, match="1 of 240 checked rows is flagged"):
        assert len(validate(orders(wrong=[7]), max_flagged=1)) == 240


def test_a_flagged_row_fails_though_another_column_is_null(validate):
    with pytest.raises(errors.SchemaError, match=r"robustframe\(total\)"):
        validate(orders(wrong=[7]).assign(note=float("nan")))


def test_the_failure_cases_are_the_flagged_rows_that_count(validate):
    table = orders(wrong=[7, 230, 235])
    kept = validate(table, drop=True, batch="day", key="id", accept=table[230:231])
    assert set(table.id) - set(kept["id"]) == {235}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, "flagged. 1 finding: 1. There are no rows"),
        (240, {"by": "id"}, "too_few_rows"),
        (234, {"batch": "day"}, "size"),
        (240, {"by": "shop"}, "no column"),
    ],
)
def test_a_table_that_fails_as_a_whole_never_passes(validate, recwarn, rows, options, message):
    with pytest.raises(errors.SchemaError) as caught:
        validate(orders()[:rows], **options)
    assert message in str([caught.value, *(warning.message for warning in recwarn)])
    if validate.library == "polars":
        assert len(validate(orders()[:rows], drop=True, **options)) == 0
    else:
        with pytest.raises(errors.SchemaErrors, match=message):
            validate(orders()[:rows], drop=True, **options)


def test_rows_that_as_of_leaves_out_do_not_shift_the_failure_cases(validate):
    table = orders(wrong=[220])[::-1].reset_index(drop=True)
    assert set(table.id) - set(validate(table, drop=True, batch="day", as_of="2025-03-19")["id"]) == {220}


def test_no_sound_row_is_dropped_for_the_label_that_it_shares(validate):
    table = orders(wrong=[7]).set_axis(np.arange(240) % 8)
    if validate.library == "polars":
        assert len(validate(table, drop=True)) == 239
    else:
        with pytest.raises(errors.SchemaErrors, match="reset the index"):
            validate(table, drop=True)
        assert len(validate(table.set_axis(np.where(table.id == 7, 99, table.index)), drop=True)) == 239


def test_a_wrong_option_is_refused_at_once():
    with pytest.raises(rf.RobustFrameError, match="Did you mean 'batch'"):
        rf.pandera_check("total", bacth="day")
