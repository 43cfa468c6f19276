"""The noise of groups in which many rows lie exactly on the line, where the S-scale is 0 or far too small."""

import math

from robustframe.kernels.gaps import MOST_DETACHED, innermost_gap, sort_largest
from robustframe.kernels.jit import kernel, routine
from robustframe.kernels.views import Bools, Floats, Ints, View, from_item, viewed

# Fewer copies of a row than this happen by chance in rounded data.
_FEWEST_COPIES = 5

# A step as large as the values themselves must part this many rows, and this share, from the line.
_FEWEST_STEPS, _LEAST_STEP_SHARE = 3, 0.02

# An exact fit that shows no steps is held to this share of its smallest value.
_TRACE = 1e-3

# Rows off the line are noise only if they are at least this share of their group.
_LEAST_SHARE = 0.1

# Where most of those rows are far off, as below a ceiling, the near ones must be this share, and so many.
_NEAR_SHARE, _FEWEST_NEAR = 0.2, 20

# A row is near the line within this many steps, or within this factor. These limits and the next are not
# round, because whole numbers would meet them exactly, and the last bit would then decide.
_NEAR_STEPS, _NEAR_FACTOR = 3.55, 1.51

# In noise, the lower quartile of the departures is at most this share of their ninth decile.
_CROWDED = 0.351

# A flat line is a fixed value, and no ceiling or merely usual one, if up to this share miss it on both sides.
_OFF_A_FIXED_VALUE = 0.251

# The median of |z| for a standard normal z.
_MEDIAN_SIZE = 0.6745


@routine
def _shows_steps(y: View, fitted: View, rows: int, step: float, usual_zeros: bool) -> bool:
    """Whether an exact fit's rows leave the line by a step often enough for that to be rounding.

    The smaller the step beside the value, the fewer rows it takes: 2.8 beside two of 2.9 will do. A step as
    large as the value is that of a count, and must not be confused with a fee that was charged twice. Values
    are counts if their step is 1, if they take a third value, or if zero is usual among them. One row makes
    no third value, and a value of the other sign is no step.
    """
    one, two, farther, least, flat = 0, 0, 0, math.inf, True
    for i in range(rows):
        steps = abs(y[i] - fitted[i]) / step
        flat &= abs(fitted[i] - fitted[0]) < 0.5 * step
        farther += steps >= 2.5
        if 0.5 < steps < 2.5 and (y[i] * fitted[i] >= 0.0 or abs(fitted[i]) < 0.5 * step):
            one, two = one + (steps < 1.5), two + (steps >= 1.5)
            least = min(least, abs(y[i] / fitted[i] - 1.0))
    if not flat and farther > one + two:
        return False  # A formula that is mostly broken by more is not rounded by a step.
    counts = flat and (step == 1.0 or two > 1 or usual_zeros or abs(fitted[0]) < 0.5 * step)
    return one + two >= least * rows or (counts and one >= max(_FEWEST_STEPS, _LEAST_STEP_SHARE * rows))


@routine
def _trace(y: View, fitted: View, rows: int, step: float) -> float:
    """What is forgiven where no step shows: a trace of the smallest value, or a 1 among zeros."""
    smallest, at_zero = math.inf, True
    for i in range(rows):
        at_zero &= abs(fitted[i]) < 0.5 * step
        if y[i] != 0.0:
            smallest = min(smallest, abs(y[i]))
    return 1.0 if at_zero and step == math.floor(step) else min(step, _TRACE * smallest)


@kernel
def settle_steps(
    ys: Floats, fitteds: Floats, offsets: Ints, sizes: Ints, usual_zeros: bool, steps: Floats
) -> None:
    """Reduce to a trace the step of each exact fit that does not show it. Other groups have size 0.

    The values of an exact fit share a large divisor, such as a price, that has nothing to do with rounding.
    """
    for g in range(sizes.size):
        y, fitted = from_item(viewed(ys), offsets[g]), from_item(viewed(fitteds), offsets[g])
        if sizes[g] > 0 and steps[g] > 0.0 and not _shows_steps(y, fitted, sizes[g], steps[g], usual_zeros):
            steps[g] = _trace(y, fitted, sizes[g], steps[g])


@routine
def _quantile(ascending: View, count: int, share: float) -> float:
    return float(ascending[int(share * (count - 1) + 0.49)])


@routine
def _crowd(departures: View, count: int) -> bool:
    """Whether they crowd toward the line. They are left sorted."""
    sort_largest(departures, count, count)
    return _quantile(departures, count, 0.25) <= _CROWDED * _quantile(departures, count, 0.9)


@routine
def _tied_rows(y: View, fitted: View, rows: int, zero: float, width: float) -> int:
    """The number of rows on the line; or, if more, that of the copies of one row close to it.

    Copies stand together, and hold the line near them without being exactly on it.
    """
    on_line = 0
    for i in range(rows):
        on_line += abs(y[i] - fitted[i]) <= zero
    reach = max(rows // 4, _FEWEST_COPIES - 1)
    for i in range(rows - reach):
        if y[i] == y[i + reach] and fitted[i] == fitted[i + reach] and abs(y[i] - fitted[i]) <= 0.5 * width:
            return max(on_line, reach + 1)
    return on_line


@kernel
def tie_scales(
    ys: Floats,
    fitteds: Floats,
    roots: Floats,
    offsets: Ints,
    sizes: Ints,
    ranks: Ints,
    steps: Floats,
    zeros: Floats,
    widths: Floats,
    sloped: Bools,
    scratch: Floats,
    out: Floats,
) -> None:
    """The scale of the rows off the line, in groups where over a quarter lie on it; 0 if they are errors.

    Off an exact line, they are noise if most are a few steps away, or if they lie on both sides and are too
    many to be errors. Else they are noise if they crowd toward it, both in amounts and in ratios, as below a
    ceiling. A formula has no such noise: a fixed value, or a `sloped` line that holds for the bulk.

    `zeros` is the residual that counts as none, and `widths` the S-scale. `scratch` holds a group twice.
    """
    for g in range(sizes.size):
        start, rows = offsets[g], sizes[g]
        y, fitted = from_item(viewed(ys), start), from_item(viewed(fitteds), start)
        tied = _tied_rows(y, fitted, rows, zeros[g], widths[g])
        if 4 * tied <= rows or tied <= ranks[g]:
            continue
        near, ratios = viewed(scratch), from_item(viewed(scratch), rows)
        off_line, above, count, by_steps = 0, 0, 0, 0
        for i in range(rows):
            distance = abs(y[i] - fitted[i])
            off_line, above = off_line + (distance > zeros[g]), above + (y[i] - fitted[i] > zeros[g])
            is_steps = distance <= _NEAR_STEPS * steps[g]
            if distance > zeros[g] and (is_steps or 1.0 / _NEAR_FACTOR < y[i] / fitted[i] < _NEAR_FACTOR):
                near[count] = max(distance - 0.5 * steps[g], 0.0) * (roots[start + i] if roots.size else 1.0)
                ratios[count] = distance / max(abs(fitted[i]), zeros[g])
                count, by_steps = count + 1, by_steps + is_steps
        many_near = count >= max(_LEAST_SHARE * rows, 2.0)  # One row cannot vouch for itself.
        some_near = off_line >= _LEAST_SHARE * rows and count >= max(_NEAR_SHARE * off_line, _FEWEST_NEAR)
        if not many_near and not some_near:
            continue
        two_sided = min(above, off_line - above) >= _LEAST_SHARE * off_line
        is_formula = off_line <= (MOST_DETACHED if sloped[g] else _OFF_A_FIXED_VALUE * two_sided) * rows
        is_crowded = _crowd(near, count) and _crowd(ratios, count)
        is_bulk = widths[g] > 0.0 or (two_sided and count > MOST_DETACHED * rows)
        if (many_near and (is_bulk or 2 * by_steps >= count)) or (is_crowded and not is_formula):
            width = max(
                _quantile(near, count, 0.25), steps[g] * (roots[start + rows // 2] if roots.size else 1.0)
            )
            limit = innermost_gap(near, count, count - count // 4 - 1, width)
            while near[count - 1] > limit:
                count -= 1
            out[g] = _quantile(near, count, 0.5) / _MEDIAN_SIZE
