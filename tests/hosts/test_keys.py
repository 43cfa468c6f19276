"""Keys of every type find their own group again, in whichever type they come back."""

import decimal
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import robustframe as rf
from robustframe.columns.keys import digests, match
from tests.tables import line

TWO_KEYS = [
    pa.array([1, 2], pa.timestamp("ns")),
    pa.array([-1, 1], pa.timestamp("ns", "UTC")).dictionary_encode(),
    pa.array([0, 999], pa.duration("ns")),
    pa.array([1, 2], pa.time64("ns")),
    pa.array([Decimal(10**25), Decimal(10**25 + 1)]),
    pa.array([b"a", b"\xff"], pa.binary_view()),
    pa.DictionaryArray.from_arrays([0, 1], pa.array(["a", "b"], pa.string_view())),
    pa.array([[1], [2]]),
    pa.array([(1, 0, 0), (2, 0, 0)], pa.month_day_nano_interval()),
]


@pytest.mark.parametrize("keys", TWO_KEYS, ids=lambda keys: str(keys.type))
def test_each_key_keeps_its_own_model(keys):
    levels = np.tile([0.0, 100.0], 30)
    y = levels + np.random.default_rng(0).normal(size=60)
    table = pa.table({"key": pa.concat_arrays([keys] * 30), "y": y})
    for model in (rf.fit(table, "y", by="key"), rf.fit(table, "y ~ C(key)")):
        np.testing.assert_allclose(model.predict(table)["robust_fitted"], levels, atol=1)
    assert len(set(digests([keys], 2))) == 2


def test_times_match_across_units_only_where_they_are_equal():
    fine = pa.array([1001, 1000, None, -1], pa.timestamp("ns"))
    coarse = pa.array([1, 0, None, 253_402_214_400_000_000], pa.timestamp("us"))  # the last is in 9999
    assert match([fine], [coarse], ["time"], 4).tolist() == [1, -1, 2, -1]
    assert match([coarse], [fine], ["time"], 4).tolist() == [-1, 0, 2, -1]
    assert digests([fine], 4)[1:3].tolist() == digests([coarse], 4)[[0, 2]].tolist()


def test_bytes_match_however_they_are_held():
    known, new = pa.array([b"a", b"b"], pa.binary()), pa.array([b"b"], pa.large_binary())
    assert match([known], [new], ["id"], 1).tolist() == [1]


def test_decimal_keys_that_differ_past_the_digits_of_a_float_find_their_own_groups():
    keys = [decimal.Decimal("1." + "0" * 20 + last) for last in "12"]
    rows = pd.concat([line(wrong=()), line(wrong=()).eval("y = y + 100")])
    table = pa.table(rows).append_column("key", pa.array(keys).take([0] * 60 + [1] * 60))
    assert rf.fit(table, "y", "x", by="key").audit(table)["robust_outlier"].to_pylist() == [False] * 120
