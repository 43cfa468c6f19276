"""The third stage: of the rows that scoring has marked, keep those that hold the false-discovery rate.

Under scope="group" a piece holds all that it takes. Under scope="table" each piece names its candidates,
and one threshold on the p-value decides among those of all pieces. The rows that a check judges hold their
false-discovery rate apart from the others.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustframe.engine.auditing import Results
from robustframe.engine.flags import table_threshold
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.options import Options
from robustframe.pipeline.plan import Piece


class Thresholds(NamedTuple):
    """The largest p-value that is flagged."""

    history: float
    judged: float

    def admit(self, p_values: Floats, judged: Bools | None) -> Bools:
        return p_values <= (self.history if judged is None else np.where(judged, self.judged, self.history))


class Candidates(NamedTuple):
    """The rows of a piece that may be flagged or that lower the bar for others, and its checked rows."""

    p_values: Floats
    judged: Bools
    checked: Ints  # [2]: among the history, and among the judged rows

    @classmethod
    def of(cls, piece: Piece, results: Results) -> "Candidates":
        p_values, checked = results.columns["p_value"], results.checked
        judged = np.zeros(len(p_values), np.bool_) if piece.judged is None else piece.judged
        # A load that has drifted a little, as prices do, is full of small p-values that min_ratio or min_gap
        # excuses. They must not lower the bar for its other rows.
        rows = np.flatnonzero((p_values <= results.options.alpha) & (results.columns["outlier"] | ~judged))
        checked_judged = np.count_nonzero(checked & judged)
        counts = np.array([np.count_nonzero(checked) - checked_judged, checked_judged])
        return cls(p_values[rows], judged[rows], counts)


def needs_thresholds(options: Options) -> bool:
    return options.scope == "table" and options.cutoff is None and "outlier" in options.columns


def settle_groups(piece: Piece, results: Results) -> None:
    if results.options.scope == "group":
        codes = piece.grouping.codes
        results.keep_discoveries(codes if piece.judged is None else 2 * codes + piece.judged)


def find_thresholds(parts: Sequence[Candidates], alpha: float) -> Thresholds:
    p_values, judged = (np.concatenate([part[j] for part in parts]) for j in (0, 1))
    checked = np.sum([part.checked for part in parts], axis=0)
    return Thresholds(*(table_threshold(p_values[judged == j], int(checked[j]), alpha) for j in (0, 1)))
