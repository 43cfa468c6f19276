"""The first stage: from a sample to all that scoring needs. What it returns can be pickled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from robustframe.columns.source import Source
from robustframe.kernels.cells import NO_COLUMN
from robustframe.kernels.views import Bools
from robustframe.scanning.blame import SUSPECT, CellVerdicts
from robustframe.scanning.choosing import choose
from robustframe.scanning.customs import Customs, learn_customs
from robustframe.scanning.layout import Layout
from robustframe.scanning.lines import Form, Lines
from robustframe.scanning.matrix import Matrix
from robustframe.scanning.models import CellModels
from robustframe.scanning.noise import Scatter, learn_scatter
from robustframe.scanning.odds import CellEvidence, Rates

_TRIAL_ROWS = 3_000
# Slips must not pass for noise, so a trial scan reads the noise from the residuals up to this quantile only.
_TRIAL_REACH = 0.9
# The cells with a higher score than this in the trial are then left out.
_PLAIN_SLIP = 3.0
# The noise is read again from the other cells, up to this quantile.
_REACH = 0.975

# What is assumed of a table before its trial scan, and the number of cells that each assumption is worth.
_USUAL, _WORTH = Rates(slip=0.0075, swap=0.00075), Rates(slip=300, swap=3_000)
# A higher rate would more likely mean that the models do not suit the table.
_HIGHEST_RATE = 0.05


@dataclass(frozen=True)
class LearnedScan:
    layout: Layout
    lines: Sequence[Lines]
    scatters: Sequence[Scatter]
    customs: dict[int, Customs]
    rates: Rates
    main: dict[int, Form]  # for each judged column, the model that judges most of its cells

    def models(self, lines: Sequence[Lines] | None = None) -> CellModels:
        """With `lines`, the same forms as fitted to other groups."""
        return CellModels(self.layout.columns, lines or self.lines, self.scatters)

    def judge(self, matrix: Matrix, models: CellModels) -> CellVerdicts:
        return CellVerdicts(CellEvidence(matrix, models, self.customs, self.rates))


def learn(sample: Source, layout: Layout, is_key_given: bool) -> LearnedScan:
    """Choose the models, scan some rows on trial, and learn the rest from what that finds.

    The layout must have a column that is judged.
    """
    matrix = layout.read(sample)
    head, judged = matrix.take(slice(_TRIAL_ROWS)), matrix.judged.tolist()
    lines = choose(matrix, is_key_given)
    customs = {y: learn_customs(matrix.values[y], matrix.units[y], matrix.aparts[y]) for y in judged}
    scatters = [learn_scatter(each, [head, matrix], _TRIAL_REACH) for each in lines]
    trial = CellVerdicts(CellEvidence(head, CellModels(layout.columns, lines, scatters), customs, _USUAL))

    known, is_suspect = trial.evidence.known, trial.scores > SUSPECT
    is_habit = np.zeros_like(known)
    for y in judged:
        customs[y] = customs[y].with_habits(head.values[y][known[y] & is_suspect[y]], known[y].sum())
        is_habit[y] = is_suspect[y] & np.isin(head.values[y], list(customs[y].habits))

    sound = head.without((trial.scores > _PLAIN_SLIP) & ~is_habit)
    scatters = [learn_scatter(each, [sound, matrix], _REACH) for each in lines]
    main = {y: lines[_usual_model(trial, y)].form for y in judged}
    return LearnedScan(layout, lines, scatters, customs, _rates(trial, is_habit), main)


def _rates(trial: CellVerdicts, is_habit: Bools) -> Rates:
    """The rates that the trial found, drawn towards the usual ones."""
    known = trial.evidence.known
    slips = np.nansum(special.expit(trial.scores[known & ~is_habit]))
    swaps = np.count_nonzero(trial.partners != NO_COLUMN) / 2

    def rate(count: float, usual: float, worth: float) -> float:
        return float(min((count + usual * worth) / (known.sum() + worth), _HIGHEST_RATE))

    return Rates(slip=rate(slips, _USUAL.slip, _WORTH.slip), swap=rate(swaps, _USUAL.swap, _WORTH.swap))


def _usual_model(trial: CellVerdicts, column: int) -> int:
    models = trial.models[column][trial.evidence.known[column]]
    return int(np.bincount(models).argmax() if len(models) else trial.evidence.models.first[column])
