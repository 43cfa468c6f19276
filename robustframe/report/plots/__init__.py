"""Pictures of an audit. Importing this package imports matplotlib, but never pyplot.

`scenes` decides what is shown, as arrays; `figure` lays it out; `kinds` draws each panel.
"""

from collections.abc import Hashable

from matplotlib.figure import Figure

from robustframe.columns.source import Source
from robustframe.options import Options
from robustframe.report.plots.figure import draw
from robustframe.report.plots.kinds import KINDS
from robustframe.report.plots.scenes import audited_scene


def draw_audited(
    source: Source, options: Options, *, label: Hashable | None = None, panels: int = 6
) -> Figure:
    """The worst groups among rows that are already audited, with no refit.

    It reads the result columns fitted, outlier and p_value, and draws a band if there are lower and upper.
    """
    return draw(audited_scene(source, options, label, panels), KINDS["fit"])
