"""The functions of a formula that learn from the table: center, scale, poly and bs.

What each learns is a short list of numbers, from which it gives any row its values.
"""

import dataclasses
import importlib
from typing import Any, Protocol

import numpy as np

from robustframe.engine.rows import MAX_COEFFICIENTS
from robustframe.errors import RobustFrameError
from robustframe.kernels.views import Floats

# A value this many interquartile ranges from the median would drag a mean or a basis so far that the other
# rows lost their digits. It takes no part in learning, and is then transformed like the rest.
_WILD = 1e5


class Transform(Protocol):
    def learn(self, values: Floats) -> list[float]: ...

    def apply(self, values: Floats, state: list[float]) -> Floats:
        """An array like `values`, or one such row for each function of a basis."""


@dataclasses.dataclass(frozen=True)
class Center:
    def learn(self, values: Floats) -> list[float]:
        return [values.mean()]

    def apply(self, values: Floats, state: list[float]) -> Floats:
        (mean,) = state
        return values - mean


@dataclasses.dataclass(frozen=True)
class Scale:
    def learn(self, values: Floats) -> list[float]:
        return [values.mean(), values.std(ddof=1) if values[0] < values[-1] else 1.0]

    def apply(self, values: Floats, state: list[float]) -> Floats:
        mean, deviation = state
        return (values - mean) / deviation


@dataclasses.dataclass(frozen=True)
class Polynomial:
    degree: int = 1
    raw: bool = False

    def __post_init__(self) -> None:
        _check_count("degree", self.degree, 1)

    def learn(self, values: Floats) -> list[float]:
        """The coefficients of the three-term recurrence: `degree` centres, then the squared norms."""
        if np.count_nonzero(np.diff(values)) < self.degree:
            # Too few values define no orthogonal basis. Any basis will do, as the fit drops what is aliased.
            return [values.mean()] * self.degree + [1.0] * (self.degree + 1)
        state: dict[str, Any] = {}
        _formulaic().poly(values, self.degree, _state=state)
        return [value for part in ("alpha", "norms2") for _, value in sorted(state[part].items())]

    def apply(self, values: Floats, state: list[float]) -> Floats:
        recurrence = {"alpha": state[: self.degree], "norms2": state[self.degree :]}
        return np.array(_formulaic().poly(values, self.degree, raw=self.raw, _state=recurrence)).T


@dataclasses.dataclass(frozen=True)
class Spline:
    df: int | None = None
    knots: list[float] | None = None
    degree: int = 3

    def __post_init__(self) -> None:
        _check_count("degree", self.degree, 1)
        if self.df is not None and self.knots is not None:
            raise RobustFrameError("give df or knots, not both.")
        if self.df is not None:
            _check_count("df", self.df, self.degree)
        if self.knots is not None:
            _check_count("the number of knots", len([float(knot) for knot in self.knots]), 0)

    def learn(self, values: Floats) -> list[float]:
        """The bounds, with the knots between them. Knots that ties put in one place count once."""
        lowest, highest = values[0], values[-1] if values[0] < values[-1] else values[0] + 1.0
        inner = (self.df or self.degree) - self.degree
        knots = np.unique(self.knots or np.quantile(values, np.linspace(0, 1, inner + 2))).astype(float)
        return [lowest, *knots[(lowest < knots) & (knots < highest)], highest]

    def apply(self, values: Floats, state: list[float]) -> Floats:
        lowest, *knots, highest = state
        bounds = {"lower_bound": lowest, "upper_bound": highest, "extrapolation": "extend"}
        basis = _formulaic().basis_spline(values, knots=knots, degree=self.degree, **bounds)
        return np.array([np.broadcast_to(column, values.shape) for column in basis.values()])


TRANSFORMS: dict[str, type[Transform]] = {"center": Center, "scale": Scale, "poly": Polynomial, "bs": Spline}


def learn_state(transform: Transform, values: Floats) -> list[float]:
    """Learn from the values in sorted order, which makes every sum independent of the order of the rows."""
    values = np.sort(values[np.isfinite(values)]) + 0.0
    if not len(values):
        values = np.zeros(1)
    low, middle, high = values[np.arange(1, 4) * len(values) // 4]
    with np.errstate(all="ignore"):
        tame = values[np.abs(values - middle) <= _WILD * (high - low or abs(middle) or np.inf)]
        state = [float(number) for number in transform.learn(tame)]
    if not np.isfinite(state).all():
        raise RobustFrameError("y: the values are too large for the formula's transform. Rescale the column.")
    return state


def _formulaic() -> Any:
    """It is slow to import, and most models have no basis."""
    return importlib.import_module("formulaic.transforms")


def _check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or not least <= value <= MAX_COEFFICIENTS:
        raise RobustFrameError(f"{name} must be a whole number from {least} to {MAX_COEFFICIENTS}.")
