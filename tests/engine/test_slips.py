import numpy as np
import pytest

from robustframe.engine.slips import FACTORS, NAMES, name_slips


def named(value, expected, lower, upper):
    return NAMES[name_slips(*np.array([[value], [expected], [lower], [upper]], float))[0]]


@pytest.mark.parametrize("name", FACTORS)
def test_each_kind_is_named_where_the_range_is_narrow(name):
    assert named(103 * FACTORS[name], 100, 90, 110) == name
    assert named(-103 * FACTORS[name], -100, -110, -90) == name


@pytest.mark.parametrize("value", [100, 137, 450, 1e6, -37, np.inf, np.nan])
def test_a_value_that_no_kind_explains_gets_no_name(value):
    assert named(value, 100, 90, 110) is None


def test_a_value_that_two_kinds_explain_gets_no_name():
    assert named(30_000, 100, 0, 500) is None
    assert named(100_000, 100, 0, 500) == "x1000"
