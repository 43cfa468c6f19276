"""The methods: for each, the kernel that fits it and the null distribution of its scores."""

import enum
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustframe.engine import calibration
from robustframe.engine.design import Standardised
from robustframe.kernels.biweight import S_TUNING
from robustframe.kernels.estimators import Estimates, fit_least_squares, fit_mm
from robustframe.kernels.fuzzy import fit_peeled
from robustframe.kernels.layout import Design
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options

# The biweight's constant for 95% efficiency, as R has it.
_TUNING_95 = 4.685061


class Family(enum.Enum):
    """What a method minimises, which decides its standard errors and its R²."""

    BIWEIGHT = enum.auto()
    SQUARES = enum.auto()  # Each row is also taken out of the scale that scores it.
    MINIMAX = enum.auto()  # The line has envelopes and no standard errors, and is not the one that judges.


class Method(NamedTuple):
    family: Family
    # Fills the estimates of a design, given the Σρ that defines each group's M-scale.
    fit: Callable[[Standardised, Design, Floats, Options, Estimates], None]
    # For groups of so many rows and coefficients.
    null: Callable[[Options, Ints, Ints], calibration.Null]


def biweight_moments(tuning: float) -> tuple[float, float, float]:
    """E[w], E[ψ′] and E[ψ²] of the biweight, under the standard normal."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    u, t = tuning * nodes, 1.0 - nodes**2
    density = tuning * weights * np.exp(-0.5 * u * u) / math.sqrt(2 * math.pi)
    return float(density @ t**2), float(density @ (t * (5 * t - 4))), float(density @ (u * t**2) ** 2)


@functools.cache
def _tuning_for(efficiency: float) -> float:
    from scipy.optimize import brentq  # Slow to import, and seldom needed.

    def excess(tuning: float) -> float:
        _, curvature, variance = biweight_moments(tuning)
        return curvature**2 / variance - efficiency

    return float(brentq(excess, 2.0, 10.0))


def tuning_of(options: Options) -> float:
    """The biweight's constant in the last stage of "mm" or "s"."""
    if options.method == "s":
        return S_TUNING
    return _TUNING_95 if options.efficiency == 0.95 else _tuning_for(options.efficiency)


def _fit_biweight(
    data: Standardised, design: Design, targets: Floats, options: Options, out: Estimates
) -> None:
    fit_mm(design, data.work, targets, tuning_of(options), options.seed, out)


def _fit_fuzzy(data: Standardised, design: Design, targets: Floats, options: Options, out: Estimates) -> None:
    fit_peeled(design, data.work, *data.bases, targets, options.seed, out)


def _fit_ols(data: Standardised, design: Design, targets: Floats, options: Options, out: Estimates) -> None:
    fit_least_squares(design, data.work, out)


METHODS = {
    "mm": Method(
        Family.BIWEIGHT,
        _fit_biweight,
        lambda options, n, p: calibration.simulated_mm(options.efficiency, n, p),
    ),
    "s": Method(Family.BIWEIGHT, _fit_biweight, lambda options, n, p: calibration.simulated("s", n, p)),
    "fuzzy": Method(Family.MINIMAX, _fit_fuzzy, lambda options, n, p: calibration.simulated("fuzzy", n, p)),
    "ols": Method(Family.SQUARES, _fit_ols, lambda options, n, p: calibration.exact(n, p)),
}


def family_of(options: Options) -> Family:
    return METHODS[options.method].family


def textbook_lines(options: Options) -> bool:
    """Whether the options ask for the lines of other software, which nothing that is learned may move."""
    return options.weights is not None or options.spread in ("constant", 0.0)


def corrects_lines(options: Options) -> bool:
    """Whether rows that a line cannot judge get another. Least squares is left as other software has it."""
    return not textbook_lines(options) and family_of(options) is not Family.SQUARES


def estimate(data: Standardised, design: Design, targets: Floats, options: Options) -> Estimates:
    line, judge, start = np.zeros((3, data.count, data.width))
    scale, envelope = np.zeros((2, data.count))
    weight = np.zeros(len(data.batch.values.positions))
    converged, trimmed = np.zeros((2, data.count), np.int8)
    out = Estimates(line, judge, start, scale, envelope, converged, trimmed, weight)
    METHODS[options.method].fit(data, design, targets, options, out)
    return out
