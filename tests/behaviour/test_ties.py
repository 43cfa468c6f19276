"""Tables where many rows lie exactly on the line, under default options."""

import numpy as np
import pytest

from tests.results import alarm_rate, flagged_rows, flags, statuses

both_methods = pytest.mark.parametrize("method", ["mm", "fuzzy"])
QUANTITY = np.arange(1, 21)
EXACT = {
    "float64": 0.1 * QUANTITY,
    "float32": np.float32(0.1) * QUANTITY.astype(np.float32),
    "thirds": QUANTITY / 3,
    "constant": np.full(20, 7.3),
}
exact_totals = pytest.mark.parametrize("total", EXACT.values(), ids=EXACT)


@both_methods
@pytest.mark.parametrize("total", [*EXACT.values(), np.zeros(20)], ids=[*EXACT, "zeros"])
def test_rounding_is_not_evidence(engine, method, total):
    audited = engine.audit({"quantity": QUANTITY, "total": total}, "total", "quantity", method=method)
    assert statuses(audited) == {"ok"}
    assert flagged_rows(audited) == []


@both_methods
@exact_totals
@pytest.mark.parametrize("wrong", [[9], [1, 6, 10, 13, 18]], ids=["one", "a quarter"])
def test_totals_a_hundred_times_off_an_exact_line_are_flagged(engine, method, total, wrong):
    total = total.copy()
    total[wrong] *= 100
    audited = engine.audit({"quantity": QUANTITY, "total": total}, "total", "quantity", method=method)
    assert flagged_rows(audited) == wrong
    assert audited[["robust_score", "robust_p_value"]].notna().all(axis=None)


@both_methods
@pytest.mark.parametrize("x", [None, "miles"])
@pytest.mark.parametrize("others", [[5.2, 60.0, 520.0], [520.0, 520.0]])
def test_departures_from_a_flat_fare_are_flagged(engine, method, x, others):
    fare = np.array([52.0] * 200 + others)
    miles = np.random.default_rng(0).uniform(14, 22, len(fare)).round(1)
    audited = engine.audit({"fare": fare, "miles": miles}, "fare", x, method=method)
    assert flagged_rows(audited) == list(range(200, len(fare)))


@both_methods
@pytest.mark.parametrize("tied", [60, 45])
def test_a_cent_or_two_from_the_usual_price_is_not_flagged(engine, method, tied):
    near = np.random.default_rng(tied).choice([9.97, 9.98, 10.0, 10.01], 99 - tied)
    audited = engine.audit({"price": [*[9.99] * tied, *near, 999.0]}, "price", method=method)
    assert flagged_rows(audited) == [99]


@both_methods
@pytest.mark.parametrize("seed", range(3))
def test_among_counts_that_are_mostly_zero_only_the_huge_one_stands_out(engine, method, seed):
    count = np.concatenate([np.zeros(180, int), 1 + np.random.default_rng(seed).poisson(2, 119), [500]])
    flagged = flags(engine.audit({"count": count}, "count", method=method))
    assert flagged.iloc[-1]
    assert flagged.iloc[:-1].mean() <= 0.02


@pytest.mark.parametrize("mean", [0.2, 0.5, 1, 2, 5])
@pytest.mark.parametrize("rows", [30, 300])
def test_sound_sparse_counts_rarely_raise_a_flag(engine, mean, rows):
    group = np.repeat(np.arange(300), rows)
    count = np.random.default_rng(rows).poisson(mean, len(group))
    audited = engine.audit({"group": group, "count": count}, "count", by="group")
    assert statuses(audited) == {"ok"}
    assert alarm_rate(audited.assign(planted=False)) <= 0.06
