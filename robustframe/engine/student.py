"""Tail areas of Student's t for many rows, at a tenth of the cost of scipy's."""

import numpy as np
from scipy import special

from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.student import two_sided_areas
from robustframe.kernels.views import Floats


def normaliser(dof: Floats) -> Floats:
    """2/B(½, ν/2), which `two_sided` needs and which is slow enough to compute once for each group."""
    return 2.0 * np.exp(-special.betaln(0.5, 0.5 * dof))


def two_sided(t: Floats, dof: Floats, constant: Floats) -> Floats:
    """P(|T| > |t|). `dof` and `constant` have an item for each t, or one for all."""
    count = len(t)
    padded = np.empty((3, count + WIDTH))
    padded[0, :count], padded[1, :count], padded[2, :count], padded[:, count:] = t, dof, constant, 1.0
    area = np.empty(count + WIDTH)
    two_sided_areas(padded[0], padded[1], padded[2], count, area)
    return area[:count]
