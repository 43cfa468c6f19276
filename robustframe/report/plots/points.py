"""A panel's points, within limits that one absurd value cannot stretch."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.report.plots import style

# A flagged value this many times farther out than the other rows reach would flatten them into a line.
_REACH = 12
# The same for any value, in interquartile ranges. Honest heavy tails stay well within it.
_WILD = 1e5
_MARGIN = 0.05
# Past so many points, a vector file is smaller and quicker with them as an image.
_RASTER_POINTS = 5_000


class Marks(NamedTuple):
    """Where the points of a panel were drawn, and which of them deserve a label, the most deserving first."""

    x: Floats
    y: Floats
    notable: Ints
    far_x: Bools  # drawn at the edge, since they lie far outside
    far_y: Bools


def limits(
    values: Floats, flagged: Bools, also: Floats | None = None, label_room: float = 0.0
) -> tuple[float, float]:
    """A range for the values that are not absurdly far out, and for `also` as far as it stays near them."""
    finite = np.isfinite(values)
    bulk = values[finite & ~flagged] if (finite & ~flagged).any() else values[finite]
    if not len(bulk):
        return 0.0, 1.0
    low, middle, high = np.quantile(bulk, [0.25, 0.5, 0.75], method="nearest")
    bulk = bulk[np.abs(bulk - middle) <= _WILD * (high - low or abs(middle) or 1.0)]
    span = np.ptp(bulk) or abs(middle) or 1.0
    near = values[(values >= bulk.min() - _REACH * span) & (values <= bulk.max() + _REACH * span)]
    if also is not None:
        near = np.r_[near, also[(also >= near.min() - 2 * span) & (also <= near.max() + 2 * span)]]
    suspects = values[flagged & (values >= near.min()) & (values <= near.max())]
    extra = label_room * np.ptp(near)
    near = np.r_[near, suspects - extra, suspects + extra]
    room = (_MARGIN * np.ptp(near) or 1.0) + 4 * np.spacing(abs(middle))
    return float(near.min() - room), float(near.max() + room)


def scatter(axes: Axes, x: Floats, y: Floats, outlier: Floats, notable: Ints) -> Marks:
    """Draw points within the axes' present limits. Those beyond become arrowheads at the edge."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    present = np.isfinite(x) & np.isfinite(y)
    sides = {"^": y > top, "v": y < bottom, ">": x > right, "<": x < left}
    far_x, far_y = sides["<"] | sides[">"], sides["v"] | sides["^"]
    x, y = _within(x, left, right), _within(y, bottom, top)

    # The more points, the smaller and fainter, so that density shows.
    crowd = np.log10(max(len(x), 1))
    size, alpha = np.interp(crowd, [1.5, 3, 6], [5, 3, 1]), np.interp(crowd, [1.5, 3, 6], [0.7, 0.45, 0.03])
    flagged_size = np.interp(np.count_nonzero(outlier == 1), [30, 1000], [7.5, 3.5])
    classes: list[tuple[str, Bools, dict[str, Any]]] = [
        ("not flagged", outlier == 0, style.SOUND | {"markersize": size, "alpha": alpha}),
        ("not checked", np.isnan(outlier), style.UNCHECKED),
        ("flagged", outlier == 1, style.FLAGGED | {"markersize": flagged_size}),
    ]
    for name, members, look in classes:
        inside = members & present & ~far_x & ~far_y
        if (members & present).any():
            axes.plot(x[inside], y[inside], label=name, rasterized=inside.sum() > _RASTER_POINTS, **look)
        for marker, side in sides.items():
            if (edge := members & present & side).any():
                arrow: dict[str, Any] = {**look, **style.ARROWHEAD, "marker": marker}
                axes.plot(x[edge], y[edge], **arrow)
    return Marks(x, y, notable[present[notable]], far_x, far_y)


def _within(values: Floats, low: float, high: float) -> Floats:
    inset = 0.4 * _MARGIN * (high - low)
    return np.where(values < low, low + inset, np.where(values > high, high - inset, values))
