import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from robustframe.engine.batch import gather_groups
from robustframe.engine.rows import Groups, Predictor, Rows
from robustframe.engine.threads import run_tasks


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1.7e9]), st.sampled_from([2, 20, 10**6]))
def test_rows_to_fit_come_first_in_each_group_sorted_by_y_and_then_x(seed, level, distinct):
    rng = np.random.default_rng(seed)
    y, x = rng.integers(-distinct, distinct, (2, 300)) / 64
    y, codes, train = y + level, rng.integers(0, 4, 300, np.int32), rng.random(300) < 0.8
    y[:10] = np.nan
    batch = gather_groups(Rows(y, (Predictor(x),), True, train=train), Groups.from_codes(codes, 4))
    for group, (start, size) in enumerate(zip(batch.offsets[:-1], batch.sizes, strict=True)):
        fitted = (codes == group) & train & ~np.isnan(y)
        found = batch.values.table[[2, 1], start : start + size]
        assert list(zip(*found, strict=True)) == sorted(zip(y[fitted], x[fitted], strict=True))
    assert sorted(batch.values.positions) == list(range(300))


def test_rows_that_tie_in_many_fields_are_sorted_by_all_of_them_on_any_number_of_threads():
    y, *xs = values = np.random.default_rng(0).integers(0, 2, (13, 160_000)).astype(float)
    rows, groups = Rows(y, tuple(map(Predictor, xs)), False), Groups.from_codes(np.zeros(len(y), np.int32), 1)
    for threads in (1, 3):
        [batch] = run_tasks(lambda table: gather_groups(table, groups), [rows], [1.0], threads)
        assert batch.values.positions.tolist() == np.lexsort(values[::-1]).tolist()
        assert (batch.values.table[:-1, : len(y)] == values[1:, batch.values.positions]).all()
