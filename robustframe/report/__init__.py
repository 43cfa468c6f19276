"""Pictures and the HTML report. matplotlib and Jinja2 are imported only when one is made."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, Unpack

from robustframe.errors import RobustFrameError, require, suggest
from robustframe.hosts.registry import memory_table_of
from robustframe.options import Keywords, Names, Options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["plot"]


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
    """Audit a frame as `audit` does, and return a picture of it as a matplotlib Figure.

    `label` is the column that names flagged points; without it, their index or position does. With `by`, the
    worst groups get a panel each, unless `group` gives a key or a list of keys. See docs/plots.md.

    >>> import robustframe as rf
    >>> figure = rf.plot(rf.datasets.election(), "votes", "valid_votes", by="municipality", label="station")
    >>> len(figure.axes)
    9
    """
    require("matplotlib", "plot")
    from robustframe.report.plots import figure, kinds, scenes

    if not isinstance(kind, str) or kind not in kinds.KINDS:
        raise RobustFrameError(f"kind: there is no picture {kind!r}. {suggest(kind, kinds.KINDS)}")
    table, chosen = memory_table_of(frame), kinds.KINDS[kind]
    source = table.whole
    index = range(source.length) if table.index is None else table.index
    name = scenes.index_namer(index) if label is None else scenes.namer(source, label)
    parsed = Options.parse(y, x, **options)
    return figure.draw(scenes.fitted_scene(table, parsed, chosen.columns, name, group, chosen.groups), chosen)
