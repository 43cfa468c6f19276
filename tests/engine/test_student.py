import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from robustframe.engine import student


def areas(t, dof):
    with np.errstate(all="ignore"):
        return student.two_sided(t, dof, student.normaliser(dof))


def test_tail_areas_are_scipys():
    rng = np.random.default_rng(0)
    t = np.concatenate([rng.normal(0, 2, 20_000), [0, 3, -3, 1e-300, 1e9, 1e300], rng.normal(0, 9, 2_000)])
    dof = 10 ** rng.uniform(-0.2, 5, len(t))
    assert_allclose(areas(t, dof), 2 * stats.t.sf(np.abs(t), dof), rtol=1e-7)


def test_an_area_does_not_depend_on_its_neighbours():
    t, dof = np.linspace(0, 9, 21), np.geomspace(1, 1000, 21)
    assert areas(t, dof).tolist() == [areas(t[i : i + 1], dof[i : i + 1])[0] for i in range(21)]
