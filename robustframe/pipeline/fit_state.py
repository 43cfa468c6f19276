"""What a fit consists of."""

from typing import NamedTuple

from robustframe.columns.terms import Terms
from robustframe.options import SKEWS, Options
from robustframe.pipeline.plan import Learned
from robustframe.pipeline.summaries import Summaries

_SKEW_NAMES = {power: name for name, power in SKEWS.items()}


class State(NamedTuple):
    """It holds no row of the table."""

    library: str  # of the frame that was fitted
    options: Options
    terms: Terms
    learned: Learned
    summaries: Summaries

    @property
    def skew(self) -> str:
        return _SKEW_NAMES[self.learned.noise.skew]
