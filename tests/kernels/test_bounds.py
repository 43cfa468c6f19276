"""The kernels compiled with a check of every index, which their usual code does without."""

import pytest

from tests.python_process import ROOT, finish, start

pytestmark = pytest.mark.cold

# Between them, these call every kernel on groups of awkward sizes and on awkward values.
SUITES = ["kernels/test_mathematics.py", "engine", "behaviour/test_hard_designs.py", "behaviour/test_ties.py"]


def with_bounds_checked(code, *arguments):
    finish(start(code, *arguments, cwd=ROOT, ROBUSTFRAME_CHECK_BOUNDS=1))


def test_an_index_out_of_bounds_is_caught_in_an_array_and_in_a_view():
    with_bounds_checked("""
        import numpy as np
        import pytest
        from robustframe.kernels.ordering import copy_records, sort_by_code

        with pytest.raises(IndexError, match="sort_by_code"):
            sort_by_code(np.zeros(3, np.int32), np.zeros(3, np.int64), np.zeros(2, np.int64))
        for outside in (-1, 3):
            with pytest.raises(IndexError, match="copy_records"):
                copy_records(np.ones((3, 1)), np.array([outside]), 0, 1, np.array([0]), np.zeros((1, 1)))
    """)


def test_no_kernel_leaves_its_arrays():
    code = "import sys, pytest; sys.stdout = sys.stderr; sys.exit(pytest.main(sys.argv[1:]))"
    hosts = "not (spark or sql or relation or lazy or polars)"  # All hosts run the same kernels.
    with_bounds_checked(
        code, "-xq", "--capture=no", "-k", hosts, *(ROOT / "tests" / suite for suite in SUITES)
    )
