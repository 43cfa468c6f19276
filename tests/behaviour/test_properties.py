"""What must not change a result, on tables that hypothesis draws."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.results import assert_same_results, audit_groups, flagged_rows
from tests.tables import NOISE_SD, sound, with_errors

# No deadline, as the first example may compile; the same examples every time, so that a failure repeats.
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**16)
methods = st.sampled_from(["mm", "fuzzy", "s", "ols"])
factors = st.floats(-9, 12).map(lambda power: 10**power)


@st.composite
def untied_tables(draw):
    sizes = draw(st.lists(st.integers(1, 60), min_size=1, max_size=40))
    noise, k, seed = draw(st.sampled_from(list(NOISE_SD))), draw(st.integers(1, 3)), draw(seeds)
    table = sound(len(sizes), sizes, k, noise=noise, tenfold=draw(st.booleans()), seed=seed)
    return with_errors(table, sigmas=draw(st.integers(3, 10)), seed=seed)


@st.composite
def messy_tables(draw):
    """Tables rounded until rows tie or repeat, with a few holes."""
    table = draw(untied_tables()).round({"y": draw(st.integers(-2, 2)), "x1": draw(st.integers(-1, 1))})
    holes = np.random.default_rng(draw(seeds)).random(len(table)) < 0.03
    return table.assign(y=table["y"].mask(holes))


@st.composite
def whole_tables(draw):
    """Counts, or exact totals of whole prices, of which a few are a whole number of times too large."""
    rng, rows = np.random.default_rng(draw(seeds)), draw(st.integers(4, 80))
    group = np.arange(draw(st.integers(1, 30))).repeat(rows)
    quantity = rng.integers(1, draw(st.integers(2, 12)), len(group))
    y = rng.poisson(draw(st.floats(0.05, 10)) * quantity) if draw(st.booleans()) else (group + 1) * quantity
    slips = np.where(rng.random(len(group)) < 0.05, rng.choice([0, 2, 3, 5, 10, 100], len(group)), 1)
    return pd.DataFrame({"group": group, "x1": quantity, "y": y * slips})


@settings(quick, max_examples=80)
@given(messy_tables() | whole_tables(), st.sampled_from(["mm", "ols"]), factors, factors)
def test_flags_of_tied_and_whole_numbered_tables_do_not_depend_on_units(table, method, y_factor, x_factor):
    """Peeling and the S-estimate meet exact ties in such tables, which the last bit settles."""
    # Both tables are converted, because a step of exactly 1 is taken for that of a count.
    first = table.assign(y=table["y"] * 0.37)
    second = table.assign(y=first["y"] * y_factor, x1=table["x1"] * x_factor)
    expected = flagged_rows(audit_groups(first, method=method))
    assert flagged_rows(audit_groups(second, method=method)) == expected


@quick
@given(untied_tables(), methods, factors, factors, st.sampled_from([-1, 1]))
def test_flags_do_not_depend_on_units(table, method, y_factor, x_factor, x_sign):
    converted = table.assign(y=table["y"] * y_factor, x1=table["x1"] * x_factor * x_sign)
    expected = flagged_rows(audit_groups(table, method=method))
    assert flagged_rows(audit_groups(converted, method=method)) == expected


@quick
@given(messy_tables(), methods, seeds)
def test_results_do_not_depend_on_row_order(table, method, seed):
    reordered = audit_groups(table.sample(frac=1, random_state=seed), method=method)
    assert_same_results(reordered.sort_index(), audit_groups(table, method=method))


@quick
@given(messy_tables(), methods, st.integers(2, 5))
def test_results_do_not_depend_on_threads(table, method, threads):
    expected = audit_groups(table, method=method, threads=1)
    assert_same_results(audit_groups(table, method=method, threads=threads), expected)


@quick
@given(messy_tables(), methods)
def test_a_row_has_a_flag_and_a_p_value_exactly_where_it_was_checked(table, method):
    audited = audit_groups(table, method=method)
    checked = audited["robust_status"] == "ok"
    assert (audited["robust_outlier"].notna() == checked).all()
    assert (audited["robust_p_value"].between(0, 1) == checked).all()
    assert (audited["robust_score"].notna() == checked).all()
