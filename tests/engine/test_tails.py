import numpy as np
import pytest
from scipy import stats

from robustframe.engine.noise.tails import Tail, Tails, learn_tails

ROWS = 10_000


def test_normal_scores_seldom_get_a_tail():
    samples = np.random.default_rng(0).normal(size=(40, ROWS))
    assert sum(learn_tails(scores) != Tails() for scores in samples) <= 4


@pytest.mark.parametrize("dof", [2, 3, 5, 10])
def test_the_p_values_of_student_scores_hold_far_out(dof):
    tails = learn_tails(np.random.default_rng(dof).standard_t(dof, ROWS))
    scores = stats.t.ppf([0.0005, 0.9995], dof)
    assert tails.widen(scores, np.zeros(2)) == pytest.approx(0.0015, abs=0.001)


def test_each_side_has_its_own_tail():
    rng = np.random.default_rng(1)
    tails = learn_tails(np.append(-np.abs(rng.normal(size=ROWS)), np.abs(rng.standard_t(3, ROWS))))
    assert tails.low.dof >= 14
    assert tails.high.dof == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2])
def test_a_hump_of_errors_is_no_tail(share):
    rng = np.random.default_rng(2)
    assert learn_tails(rng.normal(size=ROWS) + 6 * (rng.random(ROWS) < share)).high is None


@pytest.mark.parametrize("distance", [4, 5])
@pytest.mark.parametrize("sides", [[1], [-1, 1]], ids=["above", "both"])
def test_moderate_errors_that_merge_with_the_noise_are_no_tail(distance, sides):
    rng = np.random.default_rng(5)
    errors = distance * rng.choice(sides, ROWS) * (rng.random(ROWS) < 0.07)
    assert learn_tails(rng.normal(size=ROWS) + errors) == Tails()


def test_a_tail_whose_values_are_heaped_on_round_numbers_is_still_a_tail():
    rng = np.random.default_rng(6)
    scores = rng.standard_t(2, ROWS)
    heaped = np.where(rng.random(ROWS) < 0.5, 1.4 * np.round(scores / 1.4), scores)
    assert learn_tails(heaped).high.reach(0.01) > 6


def test_the_scores_of_small_groups_are_no_tail_if_their_p_values_allow_for_them():
    scores = np.random.default_rng(3).standard_t(4, ROWS)
    assert learn_tails(scores, 2 * stats.t.sf(np.abs(scores), 4)) == Tails()


@pytest.mark.parametrize("p_value", [0.01, 1e-6])
def test_reach_is_the_inverse_of_the_p_value(p_value):
    tail = Tail(1.3, 2.5)
    assert tail.p_values(np.array([tail.reach(p_value)])) == pytest.approx(p_value)
