"""Labels beside their points, clear of each other and, where there is room, of the points and lines."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes

from robustframe.kernels.views import Floats
from robustframe.report.plots import style
from robustframe.report.plots.points import DrawnPoints
from robustframe.report.plots.text import plain

# The places tried: eight directions, sideways first, at these distances in points.
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_DISTANCES = (6.5, 14.0, 22.0, 32.0, 46.0, 62.0)
_PADDING = 2.0
# Covering one point is as bad as standing this many points farther off.
_COVER_COST = 12.0
# And covering a notable point is as bad as covering this many others.
_NOTABLE_WEIGHT = 4
# A sample of this many shows where a panel is crowded.
_OBSTACLES = 2_000
_WIDTH = 28


def place_labels(axes: Axes, marks: DrawnPoints, texts: Sequence[str]) -> None:
    """Label the first notable points, once the layout is final.

    One with no free place is left out, and so is one that would repeat a label nearby.
    """
    to_points = 72.0 / axes.figure.dpi
    spots = axes.transData.transform(np.c_[marks.x, marks.y]) * to_points
    notable, obstacles = spots[marks.notable[:_OBSTACLES]], _obstacles(axes, spots, to_points)
    frame = axes.bbox.get_points() * to_points
    directions = np.tile(_DIRECTIONS, (len(_DISTANCES), 1))
    distances = np.repeat(_DISTANCES, len(_DIRECTIONS))
    steps = directions * (distances / np.hypot(*directions.T))[:, None]
    taken, placed = np.empty((0, 2, 2)), list[tuple[str, Floats]]()

    for row, text in zip(marks.notable, texts, strict=False):
        if any(text == other and math.dist(spots[row], spot) < _DISTANCES[-1] for other, spot in placed):
            continue
        point = (marks.x[row], marks.y[row])
        label = axes.annotate("", point, (0, 0), textcoords="offset points", annotation_clip=False)
        label.set(**plain(text, _WIDTH), fontsize=8.5, color=style.INK, ha="center", va="center", zorder=6)
        label.set(in_layout=False, path_effects=[patheffects.withStroke(linewidth=2, foreground="white")])
        half = np.array(label.get_window_extent().size) * to_points / 2
        centres = spots[row] + steps + directions * half
        low, high = centres - half - _PADDING, centres + half + _PADDING

        free = (low >= frame[0] - _PADDING).all(axis=1) & (high <= frame[1] + _PADDING).all(axis=1)
        free &= ~((low[:, None] < taken[:, 1]) & (high[:, None] > taken[:, 0])).all(axis=2).any(axis=1)
        free &= _count_inside(notable[: len(texts)], low - _PADDING, high + _PADDING) == 0
        if not free.any():
            label.remove()
            continue
        covered = _count_inside(obstacles, low, high) + _NOTABLE_WEIGHT * _count_inside(notable, low, high)
        # A label as near to another notable point as to its own would seem to name that one.
        others = notable[(notable != spots[row]).any(axis=1)]
        covered += _count_inside(others, low - _DISTANCES[0], high + _DISTANCES[0])
        best = np.where(free, distances + _COVER_COST * covered, np.inf).argmin()
        label.xyann = tuple(centres[best] - spots[row])
        placed.append((text, spots[row]))
        taken = np.concatenate([taken, [[low[best], high[best]]]])
        if distances[best] > _DISTANCES[0]:
            leader = spots[row] + np.linspace(0, 1, 12)[:, None] * steps[best]
            ends = axes.transData.inverted().transform(leader[[0, -1]] / to_points)
            axes.plot(*ends.T, color=style.MUTED, linewidth=0.5, zorder=4)
            obstacles = np.r_[obstacles, leader]


def _obstacles(axes: Axes, spots: Floats, to_points: float) -> Floats:
    """A sample of the points, and places along each line."""
    found = [spots[:: len(spots) // _OBSTACLES + 1]]
    for line in axes.lines:
        if line.get_linestyle() != "None" and len(path := np.asarray(line.get_xydata())):
            x, y = (axes.transData.transform(path) * to_points).T
            steps = np.linspace(x[0], x[-1], 60)
            found.append(np.c_[steps, np.interp(steps, x, y)])
    return np.concatenate(found)


def _count_inside(points: Floats, low: Floats, high: Floats) -> Floats:
    return np.asarray(((points >= low[:, None]) & (points <= high[:, None])).all(axis=2).sum(axis=1))
