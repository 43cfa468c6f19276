"""Stores keep these hashes. If one changed, old loads would read as new, and accepted rows would fail."""

import json

import pytest

from tests.formats.hashed import CASES, HASHES, hashes


@pytest.mark.parametrize("case", CASES)
def test_the_hashes_are_those_of_the_release(case):
    assert hashes(case) == json.loads(HASHES.read_text())[case]
