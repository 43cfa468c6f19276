"""Series on the scale of the model, with what to expect of each cell. Both ways of scoring start here."""

from typing import Protocol

import numpy as np

from robustframe.engine.lazy import lazy
from robustframe.engine.series.baseline import RECENT, Baseline, Windows
from robustframe.engine.series.cells import Cells
from robustframe.engine.series.spread import Shape, Spread
from robustframe.kernels.views import Bools, Floats

# Values that differ by less than this share may differ by their rounding alone.
ROUNDING = 0.005


class Measure(Protocol):
    """How the values of the model's scale are read as amounts."""

    @property
    def signed(self) -> Bools: ...

    @property
    def step(self) -> Floats: ...

    def restore(self, values: Floats) -> Floats: ...

    def stretch(self, y: Floats) -> Floats: ...


class Tracks:
    """The cells' `values` on the scale of the model, beside their baseline."""

    def __init__(self, cells: Cells, values: Floats, measure: Measure, windows: Windows) -> None:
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
    def telling(self) -> Bools:
        """The cells whose misses show the noise: the history, but for a start with no season to go by."""
        cells, series = self.cells, self.cells.series
        if not cells.forward:
            return ~cells.fresh
        present = ~np.isnan(self.values) & ~cells.fresh
        start = 2 * self.baseline.windows.cycle.phases + RECENT
        # A short history cannot spare its start.
        long = series.spread(series.count(present) > 2 * (start + RECENT))
        return np.asarray(present & ~(long & (series.count_before(present) < start)))

    def felt(self, shared: Floats) -> Floats:
        """What all groups did, as each cell feels it. It is a factor, and so leaves a zero as it is."""
        return np.where((self.expected > 0.0) | self.measure.signed, shared, 0.0)

    def own_misses(self, shared: Floats) -> Floats:
        """The history's misses, less what all groups did."""
        return np.where(self.telling, self.misses - self.felt(shared), np.nan)

    def spread(self, shared: Floats, shape: Shape) -> Spread:
        misses, levels = self.own_misses(shared), self.baseline.expected
        return Spread(self.cells, misses, levels, self.ticks, self.measure.signed, shape)
