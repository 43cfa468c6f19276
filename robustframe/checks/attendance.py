"""The groups that have sent nothing though they always do, those that sent twice, and new ones.

A group's own record gives the chance that it stays away from a load. A load is surprising where more of the
reliable groups stay away than those chances add up to: one store that never does, or five best sellers at
once. That surprise is then held against the earlier loads', since in some tables a few groups go every night.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.checks.window import FEWEST_LOADS, Window
from robustframe.columns.keys import Grouping
from robustframe.columns.source import Source
from robustframe.columns.values import python_values, read_marks
from robustframe.kernels.views import Bools, Floats, Ints
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.results import JUDGED

# To be missed, a group must have sent in this many loads, and have this many rows for each load.
_FEWEST_SENT, _FEWEST_ROWS_PER_LOAD = 5, 0.25
# Each of these in turn is taken for the largest chance of an absence at which a group is reliable.
_BOUNDS = 0.1 * 0.5 ** np.arange(12, -1, -1)
# No record vouches for a smaller chance than this.
_LEAST_CHANCE = 1e-5
# A surprise is log(_UNLIKELY / p), and none where p is larger.
_UNLIKELY = 0.05
# A load fails at the surprise of p = 0.0005, on top of 1.5 times that which 19 loads in 20 stay within.
_GRAVE, _HEADROOM, _USUAL = float(np.log(_UNLIKELY / 5e-4)), 1.5, 0.95
# A group is closed on a weekday, or at an hour, if it was absent from this share of such loads, and twice.
_CLOSED_SHARE, _CLOSED_LOADS = 0.75, 2


class Absence(NamedTuple):
    group: tuple[object, ...]
    start: int  # the place in the window of the first load that lacks it
    ongoing: bool
    chance: float
    usual_rows: float
    grave: bool = False


class Newcomer(NamedTuple):
    group: tuple[object, ...]
    unchecked: int  # rows


class Attendance(NamedTuple):
    """The largest groups come first."""

    absences: Sequence[Absence] = ()
    newcomers: Sequence[Newcomer] = ()
    doubles: Sequence[tuple[object, ...]] = ()  # with several rows in a new load, where all have had one


class _Roll(NamedTuple):
    """What some groups show. Its tables have a row for each of `_BOUNDS` and a column for each load."""

    begun: Floats  # the absences that began, among the groups within that bound
    expected: Floats  # the sum of those groups' chances
    absences: list[Absence]  # that began in a fresh load, or still go on
    newcomers: list[Newcomer]
    has_doubles: Bools  # for each load, whether some group has several rows in it
    doubles: list[tuple[object, ...]]  # the groups that have so in a fresh load, if that is unusual


def take_attendance(audit: Audit, window: Window) -> Attendance:
    by, prefix = audit.options.by, audit.options.prefix
    if not by or not window.length:
        return Attendance()
    names = [window.loads.column, prefix + "outlier", prefix + JUDGED]
    rolls = audit.table.fold_groups(names, by, partial(_call_roll, window, by, prefix))
    newcomers = [each for roll in rolls for each in roll.newcomers]
    return Attendance(
        sorted(_surprising(rolls, window.fresh), key=lambda each: (-each.usual_rows, repr(each.group))),
        sorted(newcomers, key=lambda each: (-each.unchecked, repr(each.group))),
        _doubles(rolls, window),
    )


def _doubles(rolls: Sequence[_Roll], window: Window) -> list[tuple[object, ...]]:
    if not _one_row_is_usual(np.any([roll.has_doubles for roll in rolls], axis=0), window):
        return []
    return sorted((group for roll in rolls for group in roll.doubles), key=repr)


def _one_row_is_usual(has_doubles: Bools, window: Window) -> bool:
    """Whether at most one load had doubles, before those that have gone on up to now."""
    earlier = np.trim_zeros(~has_doubles[window.trusted], "b")
    return bool(len(earlier) >= FEWEST_LOADS and np.count_nonzero(~earlier) <= 1)


def _surprising(rolls: Sequence[_Roll], fresh: Bools) -> list[Absence]:
    """The absences that make their load more surprising than is usual for the table."""
    begun = np.sum([roll.begun for roll in rolls], axis=0)
    expected = np.maximum(np.sum([roll.expected for roll in rolls], axis=0), _LEAST_CHANCE)
    p_values = np.where(begun > 0, special.pdtrc(begun - 1, expected), 1.0)
    surprise = np.log(_UNLIKELY / np.clip(p_values.min(axis=0), 1e-300, _UNLIKELY))
    bounds = _BOUNDS[p_values.argmin(axis=0)]

    earlier = np.zeros(1) if fresh.all() else surprise[~fresh]
    usual = np.quantile(earlier, _USUAL, method="lower")
    grave = surprise > _GRAVE + _HEADROOM * usual
    told = grave | (fresh & (surprise > (earlier.max() if usual else 0.0)))
    return [
        absence._replace(grave=bool(grave[absence.start]))
        for roll in rolls
        for absence in roll.absences
        if told[absence.start] and absence.chance <= bounds[absence.start]
    ]


def _call_roll(window: Window, by: Sequence[Hashable], prefix: str, source: Source) -> _Roll:
    grouping = source.grouping(by)
    groups, counts = _count_rows(grouping, window.places(source), window.length)
    several = counts > 1
    has_doubles = np.asarray(several.any(axis=0))
    doubles = groups[several[:, window.fresh].any(axis=1) & _one_row_is_usual(has_doubles, window)]
    irregular = ~counts.all(axis=1)
    groups, counts = groups[irregular], counts[irregular]
    begins, chances = _absences(counts, window)
    ranks, places = _BOUNDS.searchsorted(chances), np.broadcast_to(np.arange(window.length), counts.shape)

    def within_bounds(weights: Floats | Bools) -> Floats:
        sums = np.zeros((len(_BOUNDS) + 1, window.length))
        np.add.at(sums, (ranks, places), weights.astype(np.float64))
        return sums.cumsum(axis=0)[:-1]

    ongoing = ~_sends_later(counts > 0)
    usual_rows = counts.sum(axis=1) / np.maximum(np.count_nonzero(counts, axis=1), 1)
    lines, starts = np.nonzero(begins & (chances <= _BOUNDS[-1]) & (ongoing | window.fresh))
    absences = [
        Absence(group, int(at), bool(ongoing[line, at]), float(chances[line, at]), float(usual_rows[line]))
        for group, line, at in zip(_keys(grouping, groups[lines]), lines, starts, strict=True)
    ]
    return _Roll(
        begun=within_bounds(begins),
        expected=within_bounds(chances),
        absences=absences,
        newcomers=_newcomers(grouping, prefix, source),
        has_doubles=has_doubles,
        doubles=_keys(grouping, doubles),
    )


def _count_rows(grouping: Grouping, places: Ints, length: int) -> tuple[Ints, Ints]:
    """The groups, and their rows in each load. Rare ones are left out, to bound the table."""
    sizes = np.bincount(grouping.codes[places < length], minlength=grouping.count)
    groups = np.flatnonzero(sizes >= max(_FEWEST_SENT, _FEWEST_ROWS_PER_LOAD * length))
    # A last line takes the rows of the rare groups, and a last column those outside the window.
    lines, width = np.full(grouping.count, len(groups)), length + 1
    lines[groups] = np.arange(len(groups))
    cells = np.bincount(lines[grouping.codes] * width + places, minlength=(len(groups) + 1) * width)
    return groups, cells.reshape(-1, width)[:-1, :-1]


def _absences(counts: Ints, window: Window) -> tuple[Bools, Floats]:
    """For each group and load: whether an absence begins there, and the chance that one would."""
    present = counts > 0
    started = np.logical_or.accumulate(present, axis=1)
    # An absence is on a group's record once the group has come back from it.
    on_record = started & _sends_later(present) & ~window.fresh
    due = started & ~_closed(present, on_record, window.phases)
    absent = due & ~present
    missed = np.cumsum(absent, axis=1)
    missed_when_last_seen = np.maximum.accumulate(missed * present, axis=1)
    begins = absent & (missed - missed_when_last_seen == 1)

    sent = present & ~window.fresh
    loads_sent, recorded = sent.sum(axis=1, keepdims=True), begins & on_record
    other_absences = recorded.sum(axis=1, keepdims=True) - recorded  # None may vouch for itself.
    by_record = other_absences / np.maximum(loads_sent, 1)
    chances = np.maximum(by_record, _chance_of_no_rows(counts, sent, window.sizes))
    return begins, np.where(due & (loads_sent >= _FEWEST_SENT), chances, 1.0)


def _sends_later(present: Bools) -> Bools:
    """Whether each group is in that load or in a later one."""
    return np.logical_or.accumulate(present[:, ::-1], axis=1)[:, ::-1]


def _closed(present: Bools, on_record: Bools, phases: Ints) -> Bools:
    """Whether each group usually stays away at the phase of each load, as a store does on Sundays."""
    in_phase = (phases[:, None] == np.unique(phases)).astype(np.float32)  # for each load and phase
    loads, absences = on_record @ in_phase, (on_record & ~present) @ in_phase
    closed = absences >= np.maximum(_CLOSED_SHARE * loads, _CLOSED_LOADS)
    return np.asarray(closed @ in_phase.T > 0)


def _chance_of_no_rows(counts: Ints, sent: Bools, sizes: Ints) -> Floats:
    """exp(−m·log φ/(φ − 1)), for counts of mean m and variance φ·m: binomial, Poisson or negative binomial.

    A group's rows are a fixed number or a fixed share of the load, whichever varies less.
    """
    fixed_mean, fixed_dispersion = _moments(counts, sent, np.ones_like(sizes))
    share_mean, share_dispersion = _moments(counts, sent, sizes)
    mean = np.where(fixed_dispersion <= share_dispersion, fixed_mean, share_mean)
    excess = np.minimum(fixed_dispersion, share_dispersion) - 1.0
    with np.errstate(divide="ignore", invalid="ignore"):
        rate = np.where(excess == 0.0, 1.0, np.log1p(excess) / excess)
        return np.asarray(np.nan_to_num(np.exp(-mean * rate), nan=1.0))


def _moments(counts: Ints, sent: Bools, weights: Ints) -> tuple[Floats, Floats]:
    """m for each group and load, in proportion to the load's weight, and φ for each group."""
    rate = (counts * sent).sum(axis=1) / np.maximum(sent @ weights, 1)
    mean: Floats = rate[:, None] * weights
    squares = np.square(counts - mean) / np.maximum(mean, 1e-9) * sent
    return mean, squares.sum(axis=1, keepdims=True) / np.maximum(sent.sum(axis=1, keepdims=True) - 1, 1)


def _newcomers(grouping: Grouping, prefix: str, source: Source) -> list[Newcomer]:
    """The groups that have no rows but those that are being judged."""
    judged = read_marks(source.column(prefix + JUDGED), JUDGED)
    unchecked = np.asarray(source.column(prefix + "outlier").is_null())
    new = np.flatnonzero(np.bincount(grouping.codes[~judged], minlength=grouping.count) == 0)
    rows = np.bincount(grouping.codes[unchecked], minlength=grouping.count)[new]
    return list(map(Newcomer, _keys(grouping, new), rows.tolist()))


def _keys(grouping: Grouping, groups: Ints) -> list[tuple[object, ...]]:
    return list(zip(*map(python_values, grouping.keys_of(groups)), strict=True))
