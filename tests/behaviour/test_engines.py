"""The same table gives the same results on every engine, also where it is larger than the sample."""

import decimal
import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.options import ALL_COLUMNS
from tests.real_tables import nycflights
from tests.results import flagged_rows, results, statuses
from tests.tables import first_rows, line, shuffled, sound, with_errors

pytestmark = pytest.mark.on_spark


def assert_results_of_pandas(engine, table, **call):
    audited, expected = results(engine.audit(table, **call)), results(rf.audit(table, **call))
    pd.testing.assert_frame_equal(audited, expected.astype(audited.dtypes), rtol=1e-12, atol=0)
    return expected


@functools.cache
def flights():
    return shuffled(nycflights("flights.csv.zip")[["tailnum", "origin", "air_time", "distance"]])


@functools.cache
def shops():
    """Groups that are too small, groups that a sample thins, and more of them than it takes."""
    sizes = [2, 3, 9, 30] * 1_200 + [700] * 8
    table = with_errors(sound(len(sizes), sizes, noise="lognormal"), sigmas=12)
    extras = {"region": (table["group"] % 3).map({0: "north", 1: "south"}), "lane": table.index % 2}
    return shuffled(table.assign(**extras, old=first_rows(table, 25), precision=table["sd"] ** -2))


def test_shuffled_flights_with_null_keys_and_tiny_groups(engine):
    table = flights()
    expected = assert_results_of_pandas(engine, table, y="air_time", x="distance", by=["tailnum", "origin"])
    assert table["tailnum"].isna().any()
    assert {"ok", "missing", "too_few_rows"} <= statuses(expected)
    assert flagged_rows(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "group", "fallback": ["region", "lane"], "scope": "table", "columns": "all", "alpha": 0.2},
        {"by": "group", "fallback": [], "train": "old", "side": "high", "min_ratio": 1.5, "seed": 3},
        {"by": ["region", "group"], "weights": "precision", "method": "fuzzy", "scope": "table"},
        {"by": "group", "method": "ols", "intercept": False, "cutoff": 2.5, "scope": "table", "pool": False},
        {"scope": "table", "alpha": 0.9, "spread": "constant", "columns": ["outlier", "rank"]},
    ],
    ids=["fallback", "train", "weights", "cutoff", "one group"],
)
def test_options_mean_the_same(engine, options):
    assert flagged_rows(assert_results_of_pandas(engine, shops(), y="y", x="x1", **options))


def test_decimals_and_times_serve_as_keys_and_as_numbers(engine):
    rows = with_errors(sound(1_000, 20))
    cents = [decimal.Decimal(int(value)).scaleb(-2) for value in 100 * rows["y"]]
    start = np.datetime64("2024-03-01T00:00:00", "us")
    table = pa.table(
        {
            "y": pa.array(cents, pa.decimal128(12, 2)),
            "at": start + (rows["x1"].to_numpy() * 1e9).astype("timedelta64[us]"),
            "price": pa.array([decimal.Decimal(int(group % 50)) / 4 for group in rows["group"]]),
            "day": pa.array(start + (rows["group"].to_numpy() // 50).astype("timedelta64[D]")).cast(
                pa.timestamp("us", "UTC")
            ),
        }
    )
    call = {"y": "y", "x": "at", "by": ["price", "day"]}
    audited = results(engine.audit(table, **call))
    expected = results(rf.audit(table, **call).to_pandas()).astype(audited.dtypes)
    pd.testing.assert_frame_equal(audited, expected, rtol=1e-12, atol=0)
    assert len(flagged_rows(audited)) > 500


def test_rows_of_equal_evidence_share_a_rank(engine):
    twice = pd.concat([line().assign(group=0), line().assign(group=1)], ignore_index=True)
    ranks = engine.audit(twice, "y", "x", by="group", columns=["rank"])["robust_rank"]
    assert sorted(ranks) == np.arange(1, 120, 2).repeat(2).tolist()


def test_no_rows_are_no_trouble_to_any_stage(engine):
    no_rows = pa.table(shops())[:0]
    audited = engine.audit(no_rows, "y", "x1", by="group", fallback="region", scope="table", columns="all")
    assert results(audited).shape == (0, len(ALL_COLUMNS))
