"""The look of the pictures. It is set on each artist, so that matplotlib's global settings stay untouched."""

from typing import Any

from matplotlib.axes import Axes

INK, MUTED, GRID = "#1f2933", "#66727f", "#e9ecef"
# Blue and vermilion stay apart for the colour-blind; flagged points also differ in size.
BLUE, VERMILION, SLATE = "#1f6fb2", "#d9480f", "#52616f"
AMBER, PURPLE = "#f0b429", "#7048a8"

_POINTS: dict[str, Any] = {"linestyle": "none", "marker": "o"}
SOUND = _POINTS | {"color": SLATE, "markeredgewidth": 0, "zorder": 2}
UNCHECKED = _POINTS | {"color": MUTED, "marker": "x", "markersize": 4, "markeredgewidth": 0.9, "zorder": 2}
FLAGGED = _POINTS | {"color": VERMILION, "markeredgecolor": "white", "markeredgewidth": 0.6, "zorder": 5}
FLAGGED_EARLIER = _POINTS | {"color": VERMILION, "markerfacecolor": "white", "markersize": 4.5, "zorder": 4.5}
ARROWHEAD: dict[str, Any] = {"markersize": 9, "alpha": 1, "clip_on": False}
LINE: dict[str, Any] = {"color": BLUE, "linewidth": 1.8, "zorder": 4}
SERIES = LINE | {"linewidth": 0.9, "zorder": 1.5}
RIVAL: dict[str, Any] = {"color": INK, "linewidth": 1.1, "linestyle": (0, (4, 3)), "zorder": 3}
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.13, "linewidth": 0, "zorder": 1}
ENVELOPE: dict[str, Any] = {"color": BLUE, "linewidth": 0.8, "zorder": 3}
EVENT: dict[str, Any] = {"color": AMBER, "alpha": 0.5, "zorder": 0.8}
CHANGE: dict[str, Any] = {"color": PURPLE, "linewidth": 1.1, "linestyle": "dashed", "zorder": 3}
CHANGE_TEXT: dict[str, Any] = {"color": PURPLE, "fontsize": 8.5, "ha": "right", "va": "top"}
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": 9, "labelcolor": INK, "columnspacing": 1.4}


def dress(axes: Axes) -> None:
    axes.set_facecolor("white")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(MUTED)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(color=MUTED, labelcolor=MUTED, labelsize=9, length=3)
    axes.tick_params(axis="y", length=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(color=MUTED, fontsize=9)
        axis.label.set(color=INK, fontsize=10)
