"""A guess at what happened to a value that is far from what was expected: a lost digit, a wrong unit."""

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.views import Floats

# What each kind of slip multiplies the true value by.
FACTORS = {
    "zero": 0.0,
    "sign": -1.0,
    "x2": 2.0,
    "x10": 10.0,
    "x100": 100.0,
    "x1000": 1e3,
    "x1000000": 1e6,
    "/2": 0.5,
    "/10": 0.1,
    "/100": 0.01,
    "/1000": 1e-3,
    "/1000000": 1e-6,
}

# A slip's code is its place here.
NAMES = (None, *FACTORS)
NO_SLIP, ZERO = 0, NAMES.index("zero")

# Rivals that are never named: "nothing happened", and the powers of ten that are seldom a slip.
_UNNAMED = (1.0, 1e4, 1e5, 1e-4, 1e-5)
_CANDIDATES = np.array([*list(FACTORS.values())[1:], *_UNNAMED])
_CODES = np.array([*range(ZERO + 1, len(NAMES)), *[NO_SLIP] * len(_UNNAMED)], np.int8)

# The best kind must make the value this many times as likely as the next best does.
_ODDS = 10.0

# A range reaches about this many standard deviations to each side.
_REACH = 2.6


def name_slips(values: Floats, expected: Floats, lower: Floats, upper: Floats) -> NDArray[np.int8]:
    """The code of the slip that explains each value, or NO_SLIP where none does or several might.

    A slip explains a value if undoing it lands between `lower` and `upper`, and clearly nearer to `expected`
    than undoing any other does. Each row costs a pass for each kind, so pass only the suspect rows.
    """
    with np.errstate(all="ignore"):
        undone = values / _CANDIDATES[:, None]
        # Distances are in logarithms. A range that reaches zero has a width only at its far end.
        ends = np.abs(np.log(np.stack([lower, upper]) / expected))
        width = np.where(np.isfinite(ends), ends, 0.0).max(axis=0) / _REACH
        surprise = np.nan_to_num(0.5 * np.square(np.log(undone / expected) / width), nan=np.inf)
        best, rows = surprise.argmin(axis=0), np.arange(len(values))
        least, next_least = np.partition(surprise, 1, axis=0)[:2]
        clear = next_least - least >= np.log(_ODDS)
    lands = (undone[best, rows] >= lower) & (undone[best, rows] <= upper)
    codes = np.where(clear & lands, _CODES[best], np.int8(NO_SLIP))
    codes[values == 0.0] = ZERO
    return codes
