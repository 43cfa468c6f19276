import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from robustframe.engine import flags

ALPHA = 0.1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.floats(1, 4))
def test_discoveries_are_benjamini_and_hochbergs_in_each_family(seed, steepness):
    rng = np.random.default_rng(seed)
    p, families = rng.random(600) ** steepness, rng.integers(0, 3, 600)
    expected = np.zeros(600, bool)
    for family in range(3):
        expected[families == family] = false_discovery_control(p[families == family]) <= ALPHA
    small = np.flatnonzero(p <= ALPHA)
    found = flags.discoveries(p[small], families[small], np.bincount(families), ALPHA)
    assert sorted(small[found]) == np.flatnonzero(expected).tolist()


def test_equal_evidence_shares_a_rank_and_the_score_settles_underflow():
    ranks = flags.ranks(np.array([0.5, 0.0, 0.0, 0.5, 0.9]), np.array([1.0, 50.0, -90.0, -1.0, 0.1]))
    assert ranks.tolist() == [3, 2, 1, 3, 5]
