"""Residuals of positive amounts, on the scale on which their noise is symmetric.

Such amounts cannot fall far. On the raw scale a drop to zero looks mild, and a good month looks wild.
"""

import numpy as np

from robustframe.kernels.views import Floats


def straighten(residual: Floats, size: Floats, unit: Floats, power: float) -> Floats:
    """f·((y/f)^λ − 1)/λ for y = f + residual, floored at half a unit. A drop never becomes smaller."""
    if power == 1.0:
        return residual
    ratio = np.maximum(size + residual, 0.5 * unit) / size
    bent = np.log(ratio) if power == 0.0 else (ratio**power - 1.0) / power
    return np.minimum(size * bent, residual)


def bend_back(residual: Floats, size: Floats, unit: Floats, power: float) -> Floats:
    """The inverse of `straighten`."""
    if power == 1.0:
        return residual
    relative = residual / size
    ratio = np.exp(relative) if power == 0.0 else np.maximum(1.0 + power * relative, 0.0) ** (1.0 / power)
    return np.where(size * ratio >= 0.5 * unit, size * (ratio - 1.0), np.minimum(residual, 0.5 * unit - size))
