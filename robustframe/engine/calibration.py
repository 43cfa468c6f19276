"""How scores and scales are distributed in sound groups, by method, rows and coefficients.

The robust methods have no exact theory in small groups. calibration.json holds what
`python -m tests.calibration` measured on a grid, and this module interpolates it.
"""

import functools
import json
from importlib import resources
from typing import NamedTuple

import numpy as np

from robustframe.kernels.views import Floats, Ints

EFFICIENCIES = (0.8, 0.95, 0.99)


class Null(NamedTuple):
    """A score is distributed as stretch·t, with 1/tail degrees of freedom.

    Each field has an entry for each group. The pairs are for fitted rows and for new ones.
    """

    stretch: Floats
    tail: Floats
    known_stretch: Floats  # the same where the true scale takes the place of the estimate
    known_tail: Floats
    bias: Floats  # (scale/bias)² behaves like a variance estimate ...
    dof: Floats  # ... with this many degrees of freedom


# A group of p + 2 rows that was fitted without its blatant one: least squares, with one degree of freedom.
TRIMMED = Null(np.ones((2, 1)), np.ones((2, 1)), np.ones((2, 1)), np.zeros((2, 1)), np.ones(1), np.ones(1))


def exact(rows: Ints, ranks: Ints) -> Null:
    """Least squares, whose externally studentised residual is exactly t."""
    dof = (rows - ranks).astype(np.float64)
    ones = np.ones((2, len(dof)))
    return Null(ones, 1.0 / np.stack([dof - 1.0, dof]), ones, 0.0 * ones, ones[0], dof)


def simulated(name: str, rows: Ints, ranks: Ints) -> Null:
    return _unpack(_interpolate(_tables()[name], rows, ranks), rows - ranks)


def simulated_mm(efficiency: float, rows: Ints, ranks: Ints) -> Null:
    return _unpack(_interpolate(_mm_table(efficiency), rows, ranks), rows - ranks)


@functools.cache
def _tables() -> dict[str, Floats]:
    """The grid's axes, "ranks" and "spare", and for each method an array [rank, spare, quantity]."""
    stored = json.loads(resources.files(__package__).joinpath("calibration.json").read_bytes())
    return {name: np.array(table, np.float64) for name, table in stored.items()}


@functools.cache
def _mm_table(efficiency: float) -> Floats:
    shares = [np.interp(efficiency, EFFICIENCIES, corner) for corner in np.eye(len(EFFICIENCIES))]
    return np.tensordot(shares, [_tables()[f"mm{level}"] for level in EFFICIENCIES], 1)


def _interpolate(table: Floats, rows: Ints, ranks: Ints) -> Floats:
    """Bilinear in log(coefficients) and in 1/(rows − coefficients), whose last grid point is infinity."""
    i, across = _cell(np.log(_tables()["ranks"]), np.log(ranks))
    k, along = _cell(-1.0 / _tables()["spare"], -1.0 / (rows - ranks))
    lower = table[i, k] + along * (table[i, k + 1] - table[i, k])
    upper = table[i + 1, k] + along * (table[i + 1, k + 1] - table[i + 1, k])
    return (lower + across * (upper - lower)).T


def _cell(grid: Floats, points: Floats) -> tuple[Ints, Floats]:
    index = np.minimum(grid.searchsorted(points, "right") - 1, len(grid) - 2)
    return index, ((points - grid[index]) / (grid[index + 1] - grid[index]))[:, None]


def _unpack(values: Floats, spare: Ints) -> Null:
    return Null(values[0:2], values[2:4], values[4:6], values[6:8], values[8], values[9] * spare)
