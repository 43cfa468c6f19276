"""The promised rates of false alarms and of recall, under default options.

They hold on every engine, as each gives the results of pandas. tests.benchmarks.flags measures more shapes.
"""

import pytest

from tests.results import alarm_rate, audit_groups, flags, recall
from tests.tables import first_rows, sound, with_errors, with_noisy_groups

both_methods = pytest.mark.parametrize("method", ["mm", "fuzzy"])


def flag(table, **options):
    return audit_groups(table, columns=["outlier"], **options)


def enough_groups(rows):
    """So many that a true rate of 1% is measured under 2%, by at least 2.4 standard errors."""
    return 2_000 if rows <= 20 else 600


@both_methods
@pytest.mark.parametrize(
    ("rows", "k"), [(6, 1), (6, 3), (10, 2), (14, 10), (15, 10), (20, 4), (50, 10), (80, 1), (500, 2)]
)
def test_few_sound_gaussian_groups_hold_a_flag(method, rows, k):
    assert alarm_rate(flag(sound(enough_groups(rows), rows, k), method=method)) <= 0.02


@pytest.mark.parametrize("noise", ["constant", "count", "proportional"])
@pytest.mark.parametrize("tenfold", [False, True], ids=["alike", "tenfold"])
@pytest.mark.parametrize("rows", [6, 20, 200])
def test_few_sound_groups_hold_a_flag_however_noise_grows_or_differs(noise, tenfold, rows):
    assert alarm_rate(flag(sound(enough_groups(rows), rows, noise=noise, tenfold=tenfold, seed=1))) <= 0.02


@pytest.mark.parametrize("noise", ["lognormal", "gamma"])
@pytest.mark.parametrize("rows", [6, 20, 200])
def test_few_sound_groups_hold_a_flag_where_noise_is_skewed(noise, rows):
    assert alarm_rate(flag(sound(enough_groups(rows), rows, noise=noise, seed=2))) <= 0.03


@both_methods
@pytest.mark.parametrize("tenfold", [False, True], ids=["alike", "tenfold"])
@pytest.mark.parametrize(("fitted", "new"), [(6, 1), (6, 6), (20, 10)])
def test_rows_left_out_of_the_fit_keep_the_promise(method, tenfold, fitted, new):
    table = sound(2_000, fitted + new, tenfold=tenfold, seed=3)
    audited = flag(table.assign(old=first_rows(table, fitted)), train="old", method=method)
    assert audited["robust_outlier"].notna().all()
    assert alarm_rate(audited) <= 0.02


@pytest.mark.parametrize("rows", [10, 100])
def test_sound_tables_hold_no_flag_at_all_where_alpha_covers_the_table(rows):
    tables = (sound(40_000 // rows, rows, seed=seed) for seed in range(20))
    assert sum(flags(flag(table, scope="table")).any() for table in tables) <= 1


@both_methods
@pytest.mark.parametrize(("rows", "k"), [(60, 1), (80, 3), (100, 1)])
def test_one_row_in_twenty_off_by_eight_sigmas_is_found(method, rows, k):
    assert recall(flag(with_errors(sound(200, rows, k, seed=4), rows // 20), method=method)) >= 0.95


@pytest.mark.parametrize(("rows", "promised"), [(6, 0.80), (10, 0.93), (20, 0.97), (100, 0.97)])
def test_one_row_off_by_eight_sigmas_is_found_even_in_small_groups(rows, promised):
    assert recall(flag(with_errors(sound(1_000, rows, seed=5)))) >= promised


@pytest.mark.parametrize("rows", [6, 10, 30])
def test_a_group_that_is_noisy_throughout_is_not_judged_by_the_quiet_ones(rows):
    audited = flag(with_noisy_groups(sound(5_000, rows, seed=6)))
    assert alarm_rate(audited[audited["noisy"]]) <= 0.10
