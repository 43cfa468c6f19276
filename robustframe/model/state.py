"""What a fit consists of, and how a table comes to it."""

import dataclasses
from typing import NamedTuple

from robustframe.columns.source import Source
from robustframe.columns.terms import Terms
from robustframe.engine.auditing import Results
from robustframe.options import SKEWS, Options
from robustframe.pipeline import stages
from robustframe.pipeline.summaries import Summaries, summarise

_SKEW_NAMES = {power: name for name, power in SKEWS.items()}


class State(NamedTuple):
    """It holds no row of the table."""

    library: str  # of the frame that was fitted
    options: Options
    terms: Terms
    learned: stages.Learned
    summaries: Summaries

    @property
    def skew(self) -> str:
        return _SKEW_NAMES[self.learned.noise.skew]


def fit_table(
    library: str, source: Source, options: Options, columns: tuple[str, ...]
) -> tuple[State, Results]:
    """One pass for the fit and for these result columns. A fit counts flags, so it always needs them."""
    flagging = dataclasses.replace(options, columns=(*columns, "outlier"))
    table = stages.Prepared(source, flagging)
    learned, results = stages.learn(table), Results(source.length, flagging.columns, flagging)
    return State(library, options, table.terms, learned, summarise(table, learned, results)), results
