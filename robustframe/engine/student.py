"""Tail areas of Student's t for many rows, at a tenth of the cost of scipy's."""

import numpy as np
from scipy import special

from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.student import beta_fraction
from robustframe.kernels.views import Floats

# Scores beyond this are few, and theirs are the areas that matter: they go to scipy.
_BODY = 3.0


def normaliser(dof: Floats) -> Floats:
    """2/B(½, ν/2), which `two_sided` needs and which is slow enough to compute once for each group."""
    return 2.0 * np.exp(-special.betaln(0.5, 0.5 * dof))


def two_sided(t: Floats, dof: Floats, constant: Floats) -> Floats:
    """P(|T| > |t|) = 1 − I_x(½, ν/2), where x = t²/(ν + t²)."""
    size, count = np.abs(t), len(t)
    far = np.flatnonzero(size > _BODY)
    squares = size * size
    squares[far] = 0.0
    x, half, area = np.empty((3, count + WIDTH))
    x[count:] = half[count:] = 0.0
    np.divide(squares, dof + squares, out=x[:count])
    np.multiply(dof, 0.5, out=half[:count])
    beta_fraction(x, half, count, area)
    x, half, area = x[:count], half[:count], area[:count]
    area *= np.exp(half * np.log1p(-x)) * np.sqrt(x) * constant
    np.subtract(1.0, area, out=area)
    area[far] = 2.0 * special.stdtr(dof[far], -size[far])
    return np.asarray(area)
