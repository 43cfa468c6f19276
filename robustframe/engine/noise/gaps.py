"""Noise is what is continuous with the bulk of the rows. Rows beyond a gap are *detached*.

However frequent they are, they teach the model of noise nothing. So each is judged as if it were the only
wrong row of its table. Audits, series and scans all find them here.
"""

import numpy as np

from robustframe.kernels.gaps import GAP_START, find_gap
from robustframe.kernels.views import Bools, Floats

# A zero has no logarithm, and counts as this share of the expected value. So zeros are detached only where
# other values hardly ever fall to a half. In wider noise, "none" is a natural amount.
ZERO_RATIO = 0.25


def find_detached(y: Floats, expected: Floats, widths: Floats | float, steps: Floats | float) -> Bools:
    """The values that a gap parts from the bulk, in their differences from `expected` or in their ratios.

    `widths` need only be proportional to each row's noise. `steps` are those in which y is recorded. A row
    that holds a NaN is not counted.
    """
    sizes = np.abs(expected)
    ratios = np.where(y == 0.0, ZERO_RATIO, y / expected)
    in_ratios = beyond_gap(np.log(ratios), np.log1p(widths / sizes), np.log1p(steps / sizes))
    return beyond_gap(y - expected, widths, steps) | in_ratios


def beyond_gap(residuals: Floats, widths: Floats | float, steps: Floats | float) -> Bools:
    """The residuals that a gap parts from the bulk. Each side of the line is tested alone."""
    sizes = np.abs(residuals / widths)
    known = sizes[~np.isnan(sizes)]
    if not len(known):
        return np.zeros(len(residuals), np.bool_)
    # The median is measured afresh, since frequent errors swell any scale that an estimator gives.
    median = np.partition(known, len(known) // 2)[len(known) // 2]
    distances = residuals / np.maximum(median * widths, steps)
    far = np.sort(distances[np.abs(distances) > GAP_START])
    low, high = -far[far < 0.0][::-1], far[far > 0.0]
    return (distances < -find_gap(low, len(known))) | (distances > find_gap(high, len(known)))
