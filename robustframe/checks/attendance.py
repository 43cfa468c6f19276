"""The groups that have sent nothing though they always do, and those that were never seen before.

Each time that a group stays away is an absence, and is as surprising as the group's own record makes it.
The surprise of a whole load is then held against that of the earlier loads, since in some tables a few
groups go every night.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robustframe.checks.window import Window
from robustframe.columns.keys import Grouping
from robustframe.columns.source import Source
from robustframe.columns.values import python_values, read_marks
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED

# A group must have sent in this many loads to be missed.
_FEWEST_LOADS = 5
# An absence is a surprise where its chance is under the first, and no record vouches for less than the second.
_UNLIKELY, _LEAST_CHANCE = 0.05, 1e-5
# The surprise that fails a load: that of one absence with this chance, on top of what is usual for the table.
_GRAVE = float(np.log(_UNLIKELY / 5e-4))
_USUAL, _HEADROOM = 0.95, 1.5
# A group is closed on a weekday, or at an hour, if it was absent from this share of such loads.
_CLOSED = 0.75


class Absence(NamedTuple):
    group: tuple[object, ...]
    start: int  # the place in the window of the first load that lacks it
    ongoing: bool
    usual_rows: float
    grave: bool = False


class Newcomer(NamedTuple):
    group: tuple[object, ...]
    unchecked: int  # rows


class Attendance(NamedTuple):
    """The largest groups come first."""

    absences: Sequence[Absence] = ()
    newcomers: Sequence[Newcomer] = ()


def take_attendance(audit: Audit, window: Window) -> Attendance:
    by, prefix = audit.options.by, audit.options.prefix
    if not by or not window.length:
        return Attendance()
    names = [window.loads.column, prefix + "outlier", prefix + JUDGED]
    parts = audit.table.fold_groups(names, by, partial(_attend, window, by, prefix))
    surprise = np.sum([part[0] for part in parts], axis=0)
    earlier = surprise[~window.fresh] if not window.fresh.all() else np.zeros(1)
    usual = np.quantile(earlier, _USUAL, method="lower")
    grave, noted = surprise > _GRAVE + _HEADROOM * usual, window.fresh & (usual == 0)
    absences = [
        each._replace(grave=bool(grave[each.start]))
        for _, part in parts
        for each in part.absences
        if grave[each.start] or noted[each.start]
    ]
    newcomers = [each for _, part in parts for each in part.newcomers]
    return Attendance(
        sorted(absences, key=lambda each: (-each.usual_rows, repr(each.group))),
        sorted(newcomers, key=lambda each: (-each.unchecked, repr(each.group))),
    )


def _attend(window: Window, by: Sequence[Hashable], prefix: str, source: Source) -> tuple[Floats, Attendance]:
    """The surprise of each load, and the absences that began in a fresh load or still go on."""
    grouping = source.grouping(by)
    groups, counts = _irregular(grouping, window.places(source), window.length)
    surprise = _surprises(counts, window) if len(groups) else np.zeros(counts.shape)
    ongoing = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1] == 0
    rows, starts = np.nonzero((surprise > 0) & (ongoing | window.fresh))
    usual = counts.sum(axis=1) / np.maximum(np.count_nonzero(counts, axis=1), 1)
    absences = [
        Absence(group, int(start), bool(ongoing[row, start]), float(usual[row]))
        for group, row, start in zip(_keys(grouping, groups[rows]), rows, starts, strict=True)
    ]
    return surprise.sum(axis=0), Attendance(absences, _newcomers(grouping, prefix, source))


def _irregular(grouping: Grouping, places: Ints, length: int) -> tuple[Ints, Ints]:
    """The groups that some load lacks, and their rows in each. Rare ones are left out, to bound the table."""
    sizes = np.bincount(grouping.codes[places < length], minlength=grouping.count)
    groups = np.flatnonzero(sizes >= max(_FEWEST_LOADS, length / 4))
    lines = np.full(grouping.count, len(groups))
    lines[groups] = np.arange(len(groups))
    cells = np.bincount(
        lines[grouping.codes] * (length + 1) + places, minlength=(len(groups) + 1) * (length + 1)
    )
    counts = cells.reshape(-1, length + 1)[:-1, :-1]
    irregular = ~counts.all(axis=1)
    return groups[irregular], counts[irregular]


def _surprises(counts: Ints, window: Window) -> Floats:
    """For each group and load: log(_UNLIKELY / chance) where an absence begins, and else 0."""
    present = counts > 0
    begun, returns = np.cumsum(present, axis=1) > 0, np.cumsum(present[:, ::-1], axis=1)[:, ::-1] > 0
    record = begun & returns & ~window.fresh
    absent = begun & ~present & ~_closed(present, record, window.phases)
    away = np.cumsum(absent, axis=1)
    starts = absent & (away - np.maximum.accumulate(away * present, axis=1) == 1)

    sent = present & ~window.fresh
    loads = np.maximum(sent.sum(axis=1, keepdims=True), 1)
    others = (starts & record).sum(axis=1, keepdims=True) - (
        starts & record
    )  # It is left out of its own record.
    chance = np.maximum(
        np.maximum(others / loads, _chance_of_no_rows(counts, sent, window.sizes)), _LEAST_CHANCE
    )
    return np.where(starts & (loads >= _FEWEST_LOADS), np.maximum(np.log(_UNLIKELY / chance), 0.0), 0.0)


def _closed(present: Bools, record: Bools, phases: Ints) -> Bools:
    members = (phases[:, None] == np.unique(phases)).astype(np.float32)
    chances, absences = record @ members, (record & ~present) @ members
    return np.asarray((absences >= np.maximum(_CLOSED * chances, 2)) @ members.T > 0)


def _chance_of_no_rows(counts: Ints, sent: Bools, sizes: Ints) -> Floats:
    """exp(−m·log φ/(φ − 1)), for counts of mean m and variance φ·m: binomial, Poisson or negative binomial.

    A group's rows are a fixed number or a fixed share of the load, whichever varies less.
    """
    means, dispersions = [], []
    for weights in (np.ones(len(sizes)), sizes):
        mean = (counts * sent).sum(axis=1, keepdims=True) / np.maximum(sent @ weights, 1)[:, None] * weights
        squares = np.square(counts - mean) / np.maximum(mean, 1e-9) * sent
        means.append(mean)
        dispersions.append(
            squares.sum(axis=1, keepdims=True) / np.maximum(sent.sum(axis=1, keepdims=True) - 1, 1)
        )
    mean, excess = np.where(dispersions[0] <= dispersions[1], *means), np.minimum(*dispersions) - 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.exp(-mean * np.where(excess == 0.0, 1.0, np.log1p(excess) / excess)), nan=1.0)


def _newcomers(grouping: Grouping, prefix: str, source: Source) -> list[Newcomer]:
    judged = read_marks(source.column(prefix + JUDGED), JUDGED)
    unchecked = source.column(prefix + "outlier").is_null().to_numpy(zero_copy_only=False)
    new = np.flatnonzero(np.bincount(grouping.codes[~judged], minlength=grouping.count) == 0)
    rows = np.bincount(grouping.codes[unchecked], minlength=grouping.count)[new]
    return list(map(Newcomer, _keys(grouping, new), rows.tolist()))


def _keys(grouping: Grouping, groups: Ints) -> list[tuple[object, ...]]:
    return list(zip(*map(python_values, grouping.keys_of(groups)), strict=True))
