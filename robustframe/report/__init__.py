"""What a person sees of an audit: its rows and sentences as text, its pictures, and its page.

All of it reads one `Audit`. matplotlib and Jinja2 are imported only when a picture or a page is made.
"""

import dataclasses
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, Unpack

from robustframe.arguments import documents
from robustframe.columns.source import OWN, require_column
from robustframe.errors import RobustFrameError, require, suggest
from robustframe.hosts.registry import table_of
from robustframe.options import Keywords, Names, Options
from robustframe.pipeline.audit import run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["plot"]


@documents(Options)
def plot(
    frame: Any,
    y: Hashable,
    x: Names | None = None,
    *,
    kind: Literal["fit", "cooks", "residuals"] = "fit",
    label: Hashable | None = None,
    group: Any = None,
    **options: Unpack[Keywords],
) -> "Figure":
    """Audit a frame of any engine as `audit` does, and return a picture of it as a matplotlib Figure.

    `kind` is "fit" for the values with their line and range, "residuals", or "cooks" for Cook's distances.
    With `time`, they are drawn over time. `label` is the column that names flagged points. With `by`, the
    worst groups get a panel each, unless `group` gives a key or a list of keys. See docs/plots.md.

    >>> import robustframe as rf
    >>> figure = rf.plot(rf.datasets.election(), "votes", "valid_votes", by="municipality", label="station")
    >>> len(figure.axes)
    9
    """
    require("matplotlib", "plot")
    from robustframe.report import plots

    if not isinstance(kind, str) or kind not in plots.KINDS:
        raise RobustFrameError(f"kind: there is no picture {kind!r}. {suggest(kind, plots.KINDS)}")
    table, parsed, chosen = table_of(frame), Options.parse(y, x, **options), plots.KINDS[kind]
    if label is not None:
        require_column(label, table.names, "label")
    columns = (*plots.DRAWN_COLUMNS, *chosen.columns)
    # The whole table is audited, since a group's flags depend on what is learned from the others.
    audit = run(table, dataclasses.replace(parsed, columns=columns, prefix=OWN + "plot "), keep=True)
    return plots.plot_audit(audit, chosen, label, group)
