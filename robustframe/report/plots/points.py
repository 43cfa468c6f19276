"""A panel's points. Those beyond its limits stand at its edge."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.report.plots import style
from robustframe.report.plots.axes import MARGIN
from robustframe.report.plots.scenes import FLAGGED, FLAGGED_EARLIER, SOUND

# Past so many points, a vector file is smaller and quicker with them as an image.
_RASTER_POINTS = 5_000


class DrawnPoints(NamedTuple):
    """Where the points of a panel were drawn, and which of them deserve a label, the most deserving first."""

    x: Floats
    y: Floats
    notable: Ints
    far_x: Bools  # drawn at the edge, since they lie far outside
    far_y: Bools


def scatter(axes: Axes, x: Floats, y: Floats, outlier: Floats, notable: Ints) -> DrawnPoints:
    """Draw points within the axes' present limits. Those beyond become arrowheads at the edge."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    present = np.isfinite(x) & ~np.isnan(y)
    sides = {"^": y > top, "v": y < bottom, ">": x > right, "<": x < left}
    far_x, far_y = sides["<"] | sides[">"], sides["v"] | sides["^"]
    x, y = _within(axes.xaxis, x), _within(axes.yaxis, y)

    # The more points, the smaller and fainter, so that density shows.
    crowd = np.log10(max(len(x), 1))
    size, alpha = np.interp(crowd, [1.5, 3, 6], [5, 3, 1]), np.interp(crowd, [1.5, 3, 6], [0.7, 0.45, 0.03])
    flagged_size = np.interp(np.count_nonzero(outlier == FLAGGED), [30, 1000], [7.5, 3.5])
    classes: list[tuple[str, Bools, dict[str, Any]]] = [
        ("not flagged", outlier == SOUND, style.SOUND | {"markersize": size, "alpha": alpha}),
        ("not checked", np.isnan(outlier), style.UNCHECKED),
        ("flagged earlier", outlier == FLAGGED_EARLIER, style.FLAGGED_EARLIER),
        ("flagged", outlier == FLAGGED, style.FLAGGED | {"markersize": flagged_size}),
    ]
    for name, members, look in classes:
        inside = members & present & ~far_x & ~far_y
        if (members & present).any():
            axes.plot(x[inside], y[inside], label=name, rasterized=inside.sum() > _RASTER_POINTS, **look)
        for marker, side in sides.items():
            if (edge := members & present & side).any():
                arrow: dict[str, Any] = {**look, **style.ARROWHEAD, "marker": marker}
                axes.plot(x[edge], y[edge], **arrow)
    return DrawnPoints(x, y, notable[present[notable]], far_x, far_y)


def _within(axis: Axis, values: Floats) -> Floats:
    (low, high), scale = axis.get_view_interval(), axis.get_transform()
    start, end = scale.transform([low, high])
    inset = 0.4 * MARGIN * (end - start)
    first, last = scale.inverted().transform([start + inset, end - inset])
    return np.where(values < low, first, np.where(values > high, last, values))
