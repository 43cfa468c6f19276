"""The step in which a column is recorded. A value that is one step off may only have been rounded."""

import numpy as np

from robustframe.kernels.steps import find_steps
from robustframe.kernels.views import Floats

# The relative rounding errors of single and double precision, after a little arithmetic.
_SINGLE, _DOUBLE = 2.0**-22, 2.0**-50


def column_step(values: Floats) -> float:
    """The greatest step of which 98% of the finite values but zeros are multiples, such as 0.01 or 12; or 0.

    It follows the values into any units. Whether a step is only rounding is for the caller to judge: the
    step of a constant column is its value.
    """
    ordered = np.sort(values[np.isfinite(values) & (values != 0.0)])
    with np.errstate(over="ignore"):
        single = (ordered.astype(np.float32) == ordered).all() and (ordered != np.rint(ordered)).any()
    step, typical, count = np.zeros(1), np.zeros(1), len(ordered)
    rounding = np.array([_SINGLE if single else _DOUBLE])
    find_steps(ordered, np.array([0, count]), np.array([count]), rounding, step, typical)
    return float(step[0])
