"""Series on the scale of the model, with what to expect of each cell. Both ways of scoring start here."""

from typing import Protocol

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.series.baseline import Baseline, Windows
from robustframe.engine.series.cells import TimeCells
from robustframe.engine.series.spread import MissShape, Spread
from robustframe.kernels.views import Bools, Floats, Ints

# Values that differ by less than this share may differ by their rounding alone.
ROUNDING = 0.005

# A series can do without its zeros if so many of its other values show its noise.
_FEWEST_ACTIVE = 10


class Measure(Protocol):
    """How the values of the model's scale are read as amounts."""

    @property
    def signed(self) -> Bools: ...

    @property
    def step(self) -> Floats: ...

    def take(self, cells: Ints) -> "Measure": ...

    def restore(self, values: Floats) -> Floats: ...

    def stretch(self, y: Floats) -> Floats: ...


class Tracks:
    """The cells' `values` on the scale of the model, beside their baseline."""

    def __init__(self, cells: TimeCells, values: Floats, measure: Measure, windows: Windows) -> None:
        self.cells, self.values, self.measure = cells, values, measure
        self.baseline = Baseline.of(cells, values, windows)

    @lazy
    def misses(self) -> Floats:
        return self.values - self.baseline.expected

    @lazy
    def expected(self) -> Floats:
        """As an amount, and before what all groups did is added."""
        return self.measure.restore(self.baseline.expected)

    @lazy
    def ticks(self) -> Floats:
        """The step of the values on the scale of the model."""
        return self.measure.step / self.measure.stretch(self.expected)

    @lazy
    def _idle(self) -> Bools:
        """The zeros that were foreseen, as on closed days. They would make the other values look exact."""
        idle: Bools = (self.expected == 0.0) & (self.misses <= 0.0) & ~self.measure.signed
        if idle.any():
            active = self.cells.series.count(self.baseline.telling & (self.expected > 0.0))
            idle &= self.cells.series.spread(active >= _FEWEST_ACTIVE)
        return idle

    def felt(self, shared: Floats) -> Floats:
        """What all groups did, as each cell feels it. It is a factor, and so leaves a zero as it is."""
        return np.where((self.expected > 0.0) | self.measure.signed, shared, 0.0)

    def own_misses(self, shared: Floats) -> Floats:
        """The history's misses, less what all groups did."""
        return np.where(self.baseline.telling & ~self._idle, self.misses - self.felt(shared), np.nan)

    def spread(self, shared: Floats, shape: MissShape) -> Spread:
        misses, levels = self.own_misses(shared), self.baseline.expected
        return Spread(self.cells, misses, levels, self.ticks, self.measure.signed, shape)
