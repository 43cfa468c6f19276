"""What is known about public tables is found, under default options."""

import pytest

from tests.real_tables import MEASURES, AbsentTableError


@pytest.mark.parametrize("measure", MEASURES, ids=lambda measure: measure.__name__)
def test_a_real_table_meets_its_targets(measure):
    try:
        figures = measure()
    except AbsentTableError as absent:
        pytest.skip(str(absent))
    assert [figure for figure in figures if not figure.met] == []
