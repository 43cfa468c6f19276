"""Fitting a batch of groups: from its values to their Models."""

import copy
from typing import NamedTuple

import numpy as np

from robustframe.engine import student
from robustframe.engine.batch import Batch
from robustframe.engine.calibration import TRIMMED, Null
from robustframe.engine.design import NO_ROOTS, SPARE_ROWS, Standardised
from robustframe.engine.lazy import forget, lazy
from robustframe.engine.methods import METHODS, Family, estimate, family_of
from robustframe.engine.models import Models, Noise, errors_of_fit
from robustframe.engine.noise import pooling
from robustframe.engine.noise.zeros import BatchWithZeros, set_apart
from robustframe.kernels.design import whiten
from robustframe.kernels.estimators import Estimates
from robustframe.kernels.fuzzy import OnePass, fit_one_pass
from robustframe.kernels.layout import Design
from robustframe.kernels.noise import settle_steps, tie_scales
from robustframe.kernels.prediction import predict
from robustframe.kernels.steps import find_steps
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options

# A row's expected size is at least this share of its group's median |y|, so that a line near zero
# does not promise rows without noise.
_LEAST_SIZE = 0.1

# A residual is practically zero within this share of the scale.
_TIED = 0.02

# What a fit's own arithmetic may leave in the residual of an exact row, relative to the size of y.
_ARITHMETIC = 1e-12

# A value is plainly a slip where it is off by this factor, and the others agree to within this share.
_SLIP_FACTOR, _AGREEMENT = 29.99, 0.3

_FOLLOW_THE_STEP = ("unit", "tie_scale", "least_noise", "own_noise")


class Whitened(NamedTuple):
    factors: Floats  # as in Models
    alone: Bools  # the rows that no other row can judge


class FittedBatch:
    """A batch of groups, fitted. Its attributes are computed when something first asks for them."""

    def __init__(
        self, data: Standardised, options: Options, noise: Noise, pilot: Floats | None = None
    ) -> None:
        """`pilot` is a line from which to take rows' expected sizes; without one, it is fitted unweighted."""
        self.data, self.batch, self.options, self.noise = data, data.batch, options, noise
        # The greatest common divisor of each group's y, and its median size.
        self.divisor, self.typical_y = np.zeros((2, data.count))
        rounding = data.rounding[:, -1].copy()
        find_steps(
            self.batch.values.y, self.batch.offsets, data.sizes, rounding, self.divisor, self.typical_y
        )
        least_size = np.maximum(_LEAST_SIZE * self.typical_y, np.maximum(self.divisor, data.grains[:, -1]))
        self.least_size = np.where(self.typical_y > 0.0, least_size, 1.0)

        self.roots = self._roots(pilot)  # of the rows' weights; empty where all are 1
        self.typical_root = data.typical(self.roots)
        self.to_scale = data.spreads[:, -1] * self.typical_root  # from the design's units
        self.estimates = self._estimate(self.design)
        self.judge = data.to_line(self.estimates.judge)

    @lazy
    def design(self) -> Design:
        return self.data.weighted(self.roots, self.typical_root)

    def under(self, noise: Noise) -> "FittedBatch":
        """The same fit under other noise. The spread and the zeros apart move lines, and must be the same."""
        fit = copy.copy(self)
        fit.noise = noise
        forget(fit, "pooled", *(() if noise.step == self.noise.step else _FOLLOW_THE_STEP))
        return fit

    def release(self) -> None:
        """Free the memory that only kernels use."""
        forget(self, "design")
        forget(self.data, "design", "work")

    def _roots(self, pilot: Floats | None) -> Floats:
        if self.batch.values.weights is not None:
            return np.sqrt(self.batch.values.weights)
        if self.noise.spread == 0.0:
            return NO_ROOTS
        if pilot is None:
            pilot = self.data.to_line(self._estimate(self.data.design).judge)
        sizes = self.predict(pilot)
        np.maximum(np.abs(sizes, out=sizes), self.least_size[self.batch.groups], out=sizes)
        return np.power(sizes, -self.noise.spread, out=sizes)

    @property
    def _half_of_spare_rows(self) -> Floats:
        """(n − p)/2: a robust fit survives fewer wrong rows than this."""
        return np.asarray(0.5 * (self.data.sizes - self.data.ranks))

    def _estimate(self, design: Design) -> Estimates:
        data = self.data
        estimates = estimate(data, design, self._half_of_spare_rows, self.options)
        exact = estimates.scale <= design.floors
        estimates.scale[exact] = 0.0
        if (exact & (data.sizes > 0)).any():
            self._settle_open_fits(design._replace(sizes=np.where(exact, data.sizes, 0)), estimates)
            self._loosen_counts(design, estimates)
        if not textbook_lines(self.options):
            self._outvote_slips(design, estimates)
        return estimates

    def _settle_open_fits(self, design: Design, estimates: Estimates) -> None:
        """Where most rows are one point, say no sales on no visits, every line through it is an exact fit.

        The search then ends on one that meets some other row by chance. Take the one that suits the other
        rows, by letting half of those, not of all rows, count as outliers. Rows that lie straight above or
        below the point are outliers under every such line.
        """
        data, groups = self.data, self.batch.groups
        factors, _ = _whiten(data, design, estimates.weight)
        unknown = data.ranks - np.count_nonzero(factors[:, :: data.width + 1], axis=1)
        if not unknown[design.sizes > 0].any():
            return
        errors = errors_of_fit(self.batch.values.table, 0, groups, data, factors)
        fitted = np.ones(len(groups), np.bool_) if self.batch.held_out is None else ~self.batch.held_out
        others = np.bincount(groups, fitted & np.isnan(errors), data.count)
        outliers = np.bincount(groups, fitted & ~np.isnan(errors) & (estimates.weight <= 0.5), data.count)
        reopened = (design.sizes > 0) & (unknown > 0) & (others >= unknown + SPARE_ROWS)
        if reopened.any():
            second = self._estimate_again(reopened, design, outliers + 0.5 * (others - unknown))
            self._adopt(second, reopened, estimates)

    def _loosen_counts(self, design: Design, estimates: Estimates) -> None:
        """Where most counts are 1, a flat line is an exact fit, however the others grow with the predictors.

        A count is only known to within a step, so fit such groups again with a scale of at least one step.
        """
        data, line = self.data, self.data.to_line(estimates.judge)
        flat = (
            (estimates.scale == 0.0)
            & (data.sizes > 0)
            & (data.ranks > 1)
            & (self.divisor > 0.0)
            & self.is_flat(line)
        )
        if textbook_lines(self.options) or not flat.any():
            return
        counts = flat & (self._shown_steps(self.predict(line), flat) == self.divisor)
        if counts.any():
            floors = np.maximum(design.floors, self.divisor / data.spreads[:, -1])
            second = self._estimate_again(counts, design._replace(floors=floors), self._half_of_spare_rows)
            self._adopt(second, counts, estimates)

    def _outvote_slips(self, design: Design, estimates: Estimates) -> None:
        """Two rows of five in other units are a minority, and yet too many for the estimator.

        Where so many values are far from the median, fit again with those counted as outliers. That fit is
        taken if the other rows agree closely, and those values are as far from its line.
        """
        data, survived = self.data, self._half_of_spare_rows
        agreeing = _AGREEMENT * self.typical_y / data.spreads[:, -1]  # as a scale in the design's units
        wide = estimates.scale > agreeing
        if not wide.any():
            return
        slips = self._count_slips(self.typical_y[self.batch.groups])
        broken = wide & (slips >= survived) & (data.sizes - slips > data.ranks)
        if broken.any():
            second = self._estimate_again(broken, design, survived + 0.5 * slips)
            confirmed = self._count_slips(np.abs(self.predict(data.to_line(second.judge)))) >= slips
            self._adopt(second, broken & confirmed & (second.scale <= agreeing), estimates)

    def _count_slips(self, sizes: Floats) -> Ints:
        """In each group, the fitted values that are many times these sizes, or a small part of them."""
        batch = self.batch
        values = np.abs(batch.values.y)
        rows = np.flatnonzero((values > _SLIP_FACTOR * sizes) | (_SLIP_FACTOR * values < sizes))
        groups = batch.groups[rows]
        # A zero is no slip of a small count.
        is_slip = (values[rows] > 0.0) | (sizes[rows] > _SLIP_FACTOR * self.divisor[groups])
        is_fitted = rows < batch.offsets[groups] + batch.sizes[groups]
        return np.bincount(groups[is_slip & is_fitted], minlength=self.data.count)

    def _estimate_again(self, chosen: Bools, design: Design, targets: Floats) -> Estimates:
        design = design._replace(sizes=np.where(chosen, self.data.sizes, 0))
        second = estimate(self.data, design, targets, self.options)
        second.scale[second.scale <= self.data.design.floors] = 0.0
        return second

    def _adopt(self, second: Estimates, chosen: Bools, estimates: Estimates) -> None:
        """Overwrite the estimates of the chosen groups."""
        for name in Estimates._fields:
            where = chosen[self.batch.groups] if name == "weight" else chosen
            getattr(estimates, name)[where] = getattr(second, name)[where]

    def is_flat(self, line: Floats) -> Bools:
        """Whether each line climbs much less than a step over one spread of any predictor."""
        rises = np.abs(line * self.data.spreads)[:, int(self.batch.intercept) : -1]
        return np.asarray(rises.max(axis=1, initial=0.0) <= 0.01 * self.divisor)

    def _shown_steps(self, expected: Floats, exact: Bools) -> Floats:
        steps, sizes, usual_zeros = self.divisor.copy(), self.data.sizes * exact, self.noise.zeros is not None
        settle_steps(self.batch.values.y, expected, self.batch.offsets, sizes, usual_zeros, steps)
        return steps

    def predict(self, line: Floats) -> Floats:
        """The fitted value of every row of the batch."""
        fitted = np.empty(len(self.batch.groups))
        predict(self.batch.values.table, 0, self.batch.groups, self.data.centres, line, fitted)
        return fitted

    @lazy
    def expected(self) -> Floats:
        return self.predict(self.judge)

    @lazy
    def scale(self) -> Floats:
        return np.asarray(self.estimates.scale * self.to_scale)

    @lazy
    def own_step(self) -> Floats:
        """The step by which each group shows its y to be rounded."""
        return self._shown_steps(self.expected, self.scale == 0.0)

    @lazy
    def unit(self) -> Floats:
        """The residual that is no evidence: a step, or else the rounding error of the arithmetic."""
        grains = self.data.grains
        rounding = grains[:, -1] + (np.abs(self.judge[:, :-1]) * grains[:, :-1]).sum(axis=1)
        size = np.where(self.typical_y > 0.0, self.typical_y, self.data.spreads[:, -1])
        arithmetic = _ARITHMETIC * np.minimum(size, self.data.spreads[:, -1])
        # A group of zeros shows nothing, so it takes the table's step or that of a count.
        steps = np.where(
            self.typical_y > 0.0, np.maximum(self.own_step, self.noise.step), self.noise.step or 1.0
        )
        return np.asarray(np.maximum(steps, np.maximum(rounding, arithmetic)))

    @lazy
    def tie_scale(self) -> Floats:
        data, scales = self.data, np.zeros(self.data.count)
        widths = self.scale / self.typical_root
        # A whole unit where the unit is rounding error, and a quarter where it is a step that values take.
        zeros = np.maximum(_TIED * widths, np.minimum(self.unit, 0.25 * self.unit + 10 * data.grains[:, -1]))
        rows = self.batch.values.y, self.expected, self.roots
        scratch = np.empty(2 * int(data.sizes.max(initial=0)))
        tie_scales(
            *rows, self.batch.offsets, data.sizes, data.ranks, self.unit, zeros, widths, scratch, scales
        )
        return scales

    @lazy
    def sparse(self) -> Bools:
        """The groups whose line rests on zeros that could not be set apart."""
        if isinstance(self.batch, BatchWithZeros):
            return self.batch.sparse
        return np.zeros(self.data.count, np.bool_)

    def _usual_zeros(self) -> Bools:
        if self.noise.zeros is None or not isinstance(self.batch, BatchWithZeros):
            return np.zeros(self.data.count, np.bool_)
        sizes = np.fmax(np.abs(self.expected), self.least_size[self.batch.groups])
        return self.sparse | self.batch.usual_zeros(self.noise.zeros.chance(sizes))

    @lazy
    def one_pass(self) -> OnePass:
        """The paper's fit through all rows, unweighted, in the units of the design."""
        data = self.data
        distance, cooks = np.zeros((2, len(self.batch.groups)))
        out = OnePass(np.zeros((data.count, data.width)), np.zeros(data.count), distance, cooks)
        fit_one_pass(data.design, data.work, *data.bases, out)
        return out

    @lazy
    def whitened(self) -> Whitened:
        whitened = _whiten(self.data, self.design, self.estimates.weight)
        whitened.factors[:, :: self.data.width + 1] /= self.typical_root[:, None]
        return whitened

    @lazy
    def shapes(self) -> tuple[Null, Ints]:
        """The null distribution for each kind of group, by rows and coefficients, and each group's kind."""
        base = self.data.width + 1
        ranks = np.maximum(self.data.ranks, 1)
        codes, kinds = np.unique(
            np.maximum(self.data.sizes, ranks + SPARE_ROWS) * base + ranks, return_inverse=True
        )
        null = METHODS[self.options.method].null(self.options, codes // base, codes % base)
        if self.estimates.trimmed.any():
            null = Null(*(np.concatenate(fields, axis=-1) for fields in zip(null, TRIMMED, strict=True)))
            kinds[self.estimates.trimmed > 0] = len(codes)
        return null, kinds

    @lazy
    def least_noise(self) -> Floats:
        return 0.5 * self.unit * self.typical_root

    @lazy
    def own_noise(self) -> Floats:
        """Each group's own evidence about its noise, free of small-sample bias."""
        null, kinds = self.shapes
        return np.maximum(self.scale / null.bias[kinds], np.maximum(self.tie_scale, self.least_noise))

    @lazy
    def pooled(self) -> Bools:
        if self.noise.prior is None:
            return np.zeros(self.data.count, np.bool_)
        null, kinds = self.shapes
        return pooling.belongs(self.own_noise, null.dof, self.noise.prior, kinds)

    def models(self, for_scores: bool = True) -> Models:
        """Unless they are `for_scores`, the models give only fitted values and scales."""
        data = self.data
        factors, null = (self.whitened.factors, self._null()) if for_scores else np.empty((2, data.count, 0))

        line, envelope = self.judge, self.estimates.envelope * self.to_scale
        if family_of(self.options) is Family.MINIMAX:
            source = self.estimates if self.options.refit else self.one_pass
            line = data.to_line(source.line)
            envelope = envelope if self.options.refit else source.envelope * data.spreads[:, -1]
        return Models(
            status=data.status,
            rows=self.batch.sizes,
            ranks=data.ranks,
            columns=data.columns,
            origins=data.origins,
            centres=data.centres,
            spreads=data.spreads,
            line=line,
            judge=self.judge,
            scale=self.scale,
            envelope=envelope,
            converged=self.estimates.converged > 0,
            noise=self._scoring_scale(),
            unit=self.unit,
            rounding=data.rounding[:, -1],
            least_size=self.least_size,
            usual_zeros=self._usual_zeros(),
            factors=factors,
            null=null,
        )

    def _scoring_scale(self) -> Floats:
        """The estimator's scale, after what the pool, the ties and the table's zeros add to it."""
        scale, noise = self.scale, self.noise
        if noise.prior is not None:
            null, kinds = self.shapes
            scale = np.where(self.pooled, pooling.shrink(self.own_noise, null.dof[kinds], noise.prior), scale)
        if noise.zeros is not None:
            scale = np.maximum(scale, self.sparse * noise.zeros.scale / self.least_size**noise.spread)
        return np.maximum(scale, self.tie_scale)

    def _null(self) -> Floats:
        null, kinds = self.shapes
        choices = [(null.stretch, null.tail)]
        if self.noise.prior is not None:
            choices.append(pooling.pooled_null(null, self.noise.prior))
        stretch, tail = np.concatenate(choices, axis=2)
        table = np.stack([stretch, 1.0 / tail, student.normaliser(1.0 / tail)]).T
        return np.ascontiguousarray(table[kinds + self.pooled * len(null.dof)])


def textbook_lines(options: Options) -> bool:
    """Whether the options ask for the lines of other software, which nothing that is learned may move."""
    return options.weights is not None or options.spread in ("constant", 0.0)


def fit_batch(batch: Batch, options: Options, noise: Noise) -> FittedBatch:
    return FittedBatch(Standardised(batch if noise.zeros is None else set_apart(batch)), options, noise)


def _whiten(data: Standardised, design: Design, weights: Floats) -> Whitened:
    whitened = Whitened(np.zeros((data.count, data.width**2)), np.zeros(len(weights), np.bool_))
    whiten(design, data.work, weights, *whitened)
    return whitened
