"""A group in two parts. Its line follows the larger one, so the flagged part may well be the sound one."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from robustframe.columns.keys import match
from robustframe.columns.source import Source
from robustframe.engine.series.events import describe_factor
from robustframe.findings.finding import Finding
from robustframe.findings.patterns import by_side, by_value
from robustframe.findings.suspects import MIN_ROWS, Suspects
from robustframe.kernels.views import Bools, Ints
from robustframe.text import labels

# Where each part has this share of a group, its size does not say which is the sound one.
_PART_SHARE = 1 / 3
# The chance of calling any group split in a table whose flags are scattered at random.
_FALSE_ALARM = 0.01


def split(suspects: Suspects, left: Ints) -> Iterator[Finding]:
    """The table is read for the sizes of the groups, but only if one of them has enough flags on one side."""
    by = suspects.comparison.by
    if not by or suspects.checked is None:
        return
    grouping = suspects.rows.grouping(by)
    for cells in by_value(suspects, left):
        # A value that other groups repeat too is one cause, however much of this group it takes.
        if len(cells) - np.bincount(grouping.codes[cells]).max() >= MIN_ROWS:
            left = np.setdiff1d(left, cells, assume_unique=True)
    sides = by_side(suspects, left)
    flagged = np.array(
        [np.bincount(grouping.codes[cells], minlength=grouping.count) for cells in sides.values()]
    )
    candidates = np.flatnonzero(flagged.max(axis=0, initial=0) >= MIN_ROWS)
    if not len(candidates):
        return
    table, column = suspects.checked
    work = partial(_count_checked, by, grouping.keys_of(candidates), column)
    counts, sizes = np.sum(table.fold([*by, column], work), axis=0), np.zeros(grouping.count, np.int64)
    sizes[candidates] = counts[1:]

    for (side, cells), of_side in zip(sides.items(), flagged, strict=True):
        is_split = _is_split(of_side, sizes, int(counts.sum()))
        cells = cells[is_split[grouping.codes[cells]]]
        codes = grouping.codes[cells]
        if np.count_nonzero(is_split) >= MIN_ROWS:
            first = grouping.codes[suspects.strongest(cells)]
            part = cells[codes == first]
            subject = f"{is_split.sum():,} groups of {labels(by)} are each split into two parts"
            text = f"{subject}, such as {suspects.groups(part)}: {_parts(suspects, part, sizes[first], side)}"
            yield suspects.finding("split", text, cells)
            continue
        for code in np.flatnonzero(is_split):
            part = cells[codes == code]
            subject = f"The rows of {suspects.groups(part)} are split into two parts"
            yield suspects.finding("split", f"{subject}: {_parts(suspects, part, sizes[code], side)}", part)


def _is_split(flagged: Ints, sizes: Ints, checked: int) -> Bools:
    """Both parts are large, and the other groups have under half that share of flags, beyond all chance."""
    share, elsewhere = flagged / sizes, (flagged.sum() - flagged) / (checked - sizes)
    is_large = (flagged >= MIN_ROWS) & (share >= _PART_SHARE) & (1 - share >= _PART_SHARE)
    chance = special.bdtrc(flagged - 1, sizes, elsewhere) * checked / sizes
    return np.asarray(is_large & (elsewhere < share / 2) & (chance < _FALSE_ALARM))


def _parts(suspects: Suspects, cells: Ints, size: int, side: str) -> str:
    """A part that keeps to one value may hold a code, which a factor would hide."""
    values, ratio = suspects.values[cells], float(np.median(suspects.ratios[cells]))
    if (values == values[0]).all():
        level = f"{suspects.found(cells[0])} in place of"
    else:
        level = f"about {describe_factor(ratio)}" if 0 < ratio < np.inf else f"far {side}"
    basis = f" {suspects.basis(within_groups=False)}" if suspects.comparison.predictors else ""
    least, *others = suspects.wanted_ends(cells)
    wanted = "" if others else f" (about {least})"
    return (
        f"in {len(cells):,} rows {suspects.name} is {level} what the other {size - len(cells):,} suggest"
        f"{basis}{wanted}, and either part may be the wrong one."
    )


def _count_checked(by: Sequence[Hashable], keys: list[pa.Array], column: Hashable, piece: Source) -> Ints:
    """The checked rows that have none of these keys, and then those that have each."""
    groups = match(keys, [piece.column(name) for name in by], by, piece.length)
    is_empty = pc.is_null(piece.column(column), nan_is_null=True).to_numpy(zero_copy_only=False)
    return np.bincount(groups[~is_empty] + 1, minlength=len(keys[0]) + 1)
