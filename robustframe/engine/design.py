"""A batch in standard units, as the kernels fit it, and the way back to the units of the data."""

import numpy as np

from robustframe.engine.batch import Batch
from robustframe.engine.lazy import forget, lazy
from robustframe.engine.rows import offsets_of
from robustframe.engine.status import Status
from robustframe.kernels.design import find_aliases, locate, standardise
from robustframe.kernels.lanes import WIDTH
from robustframe.kernels.layout import OVERRUN, Design, Work, allocate_work
from robustframe.kernels.minimax import Basis, allocate_basis
from robustframe.kernels.views import Floats, Ints, allocate_lanes

# Rows beyond its coefficients that a group needs: one to be judged, and one to show the noise.
SPARE_ROWS = 2

# No fit resolves a residual of less than this many spreads of y.
_RESOLUTION = 1e-12

NO_ROOTS = np.empty(0)


class Standardised:
    """Centres and spreads for each group of a batch, its aliased predictors, and its unweighted design.

    Arrays have a row for each group and a column for each predictor, then one for y.
    """

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.count, self.width = len(batch.sizes), len(batch.values.table) - 1
        self.sizes = np.where(batch.sizes > SPARE_ROWS, batch.sizes, 0)

        self.origins = np.zeros((self.count, self.width))
        if batch.values.remainders:
            for j in batch.values.remainders if batch.intercept else ():
                self.origins[:, j] = self._locate(batch.values.table[j : j + 1])[0][:, 0]
            batch.values.move_origins(self.origins, batch.groups)
        # The intercept stays as it is, and without one nothing can be centred.
        located = self._locate(batch.values.table, centred=batch.intercept, skipped=int(batch.intercept))
        self.centres, self.spreads, self.rounding = located

        self.columns = np.tile(np.arange(self.width), (self.count, 1))
        self.ranks = np.full(self.count, self.width)
        self._starts = offsets_of((self.sizes + WIDTH - 1) // WIDTH)
        self._drop_aliased()

        self.status = np.where(self.sizes < self.ranks + SPARE_ROWS, Status.TOO_FEW_ROWS, Status.OK).astype(
            np.int8
        )
        self.status[self.ranks == 0] = Status.UNIDENTIFIED
        self.sizes[self.status > 0] = 0

    @lazy
    def work(self) -> Work:
        return allocate_work(self.width, int(self.sizes.max(initial=0)))

    @lazy
    def design(self) -> Design:
        return self._build(NO_ROOTS)

    @lazy
    def grains(self) -> Floats:
        """The rounding error of a typical value."""
        return self.rounding * (np.abs(self.centres) + self.spreads)

    @lazy
    def bases(self) -> tuple[Basis, Basis]:
        """Scratch space for minimax fits."""
        return allocate_basis(self.width), allocate_basis(self.width)

    def typical(self, roots: Floats) -> Floats:
        """Each group's median root of a weight."""
        if not roots.size:
            return np.ones(self.count)
        return np.where(self.sizes > 0, self._locate(roots[None])[0][:, 0], 1.0)

    def weighted(self, roots: Floats, typical: Floats) -> Design:
        """The design with each row times the root of its weight, over the typical root to keep its units."""
        if not roots.size:
            return self.design
        padded = np.zeros(len(roots) + WIDTH)
        np.divide(roots, typical[self.batch.groups], out=padded[:-WIDTH])
        return self._build(padded)

    def to_line(self, coefficients: Floats) -> Floats:
        """From a kernel's coefficients: the slope of each predictor (0 if aliased), then the centre of y."""
        line = np.empty((self.count, self.width + 1))
        line[np.arange(self.count)[:, None], self.columns] = coefficients
        line[:, :-1] *= self.spreads[:, -1:] / self.spreads[:, :-1]
        line[:, -1] = self.centres[:, -1]
        return line

    def _locate(self, table: Floats, centred: bool = True, skipped: int = 0) -> tuple[Floats, Floats, Floats]:
        centres, spreads, rounding = np.zeros((3, self.count, len(table)))
        spreads.fill(1.0)
        locate(table, skipped, self.batch.offsets, self.sizes, centred, self.work, centres, spreads, rounding)
        return centres, spreads, rounding

    def _build(self, roots: Floats) -> Design:
        values = allocate_lanes(self.width + 1, int(self._starts[-1]) + OVERRUN)
        floors = np.maximum(self.grains[:, -1] / self.spreads[:, -1], _RESOLUTION)
        design = Design(
            values, self.width, self.count, self._starts, self.batch.offsets, self.sizes, self.ranks, floors
        )
        standardise(self.batch.values.table, self.columns, self.centres, self.spreads, roots, design)
        return design

    def _drop_aliased(self) -> None:
        aliased: Ints = np.zeros_like(self.columns)
        find_aliases(self.design, self.work, aliased)
        if aliased.any():
            self.columns = aliased.argsort(axis=1, kind="stable")
            self.ranks -= aliased.sum(axis=1)
            forget(self, "design")
