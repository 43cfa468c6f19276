"""What all groups did at each time. Rows are judged with it taken away, so it is judged once, as an event."""

from typing import NamedTuple

import numpy as np
from scipy import special

from robustframe.engine import flags
from robustframe.engine.lazy import lazy
from robustframe.engine.runs import Runs
from robustframe.engine.series.events import Event
from robustframe.engine.series.grid import DAY, EPOCH, Grid
from robustframe.engine.series.tracks import ROUNDING, Tracks
from robustframe.kernels.views import Bools, Floats, Ints

# It takes this many groups to make a crowd, and this many of its times to know what is usual for it.
_FEWEST = 5

# Shared effects are taken to follow a t distribution with these degrees of freedom, fitted at this quantile.
_TAIL, _BULK = 7, 0.8

# An event is a move by a quarter. A smaller one, down to 1%, must be this many times the usual size, and
# this share of the groups must take part.
_LARGE_MOVE, _LEAST_MOVE, _UNHEARD_OF = float(np.log(1.25)), 0.01, 7.0
_NEARLY_ALL = 0.8

# A group takes part in a move if it goes this share of the way.
_TAKES_PART = 0.25

# The median size of a standard normal score.
_NORMAL_MEDIAN = 0.6745

# Groups moved alike where their unrest is under the first, and apart where it is over the second.
_EVEN, _APART = 1.5, 2.5

# A holiday comes back on its date, or on its weekday after 52 or 53 weeks.
_A_YEAR_AGO = (364, 365, 366, 371)


class Crowd(NamedTuple):
    """An entry for each slot at which a crowd was seen, in order."""

    slots: Ints = np.empty(0, np.int64)
    effects: Floats = np.empty(0)  # the median miss of the groups
    unrest: Floats = np.empty(0)  # how many times further than usual they lay from it; at least 1
    eventful: Bools = np.empty(0, np.bool_)

    def felt_by(self, tracks: Tracks) -> "Crowd":
        """An entry for each cell, with no effect where the crowd is no excuse.

        Groups come back from a common closure one by one. So a zero is expected throughout a stretch in most
        of which the crowd was down too.
        """
        felt, stretches = self.at(tracks.cells.slot, tracks.inexcusable), tracks.stretches
        if not stretches.gross.any():
            return felt
        down = np.append(0, np.cumsum(felt.eventful & (felt.effects < -_LARGE_MOVE)))
        shared = 2 * (down[stretches.stops] - down[stretches.starts]) > stretches.stops - stretches.starts
        closed = stretches.take(shared).marks(len(felt.slots)) & (tracks.factors == 0.0)
        return felt._replace(effects=np.where(closed, tracks.misses, felt.effects))

    def at(self, slots: Ints, exempt: Bools | None = None) -> "Crowd":
        """The entries of these slots, with no effect where there was no crowd."""
        place = _find(self.slots, slots)  # Its −1 picks the entry that is appended.
        if exempt is not None:
            place[exempt] = -1
        return Crowd(
            slots,
            np.append(self.effects, 0.0)[place],
            np.append(self.unrest, 1.0)[place],
            np.append(self.eventful, False)[place],
        )


def _find(known: Ints, wanted: Ints) -> Ints:
    """The place of each wanted slot among the known ones, or −1."""
    if not len(known) or not len(wanted):
        return np.full(len(wanted), -1)
    first, span = known[0] - 1, known[-1] - known[0] + 3
    if span < len(wanted):  # A table of all slots is then quicker than a search for each.
        table = np.full(span, -1)
        table[known - first] = np.arange(len(known))
        return np.asarray(table.take(wanted - first, mode="clip"))
    place = np.minimum(known.searchsorted(wanted), len(known) - 1)
    return np.where(known[place] == wanted, place, -1)


class Times:
    """The cells of a sample, gathered by slot."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks, cells = tracks, tracks.cells
        self._order = np.argsort(cells.slot, kind="stable")
        self._runs = Runs.of(cells.slot[self._order])
        self.slots = cells.slot[self._order[self._runs.starts]]
        self.misses = np.where(tracks.judgeable, tracks.misses, np.nan)
        self.groups = self.count(~np.isnan(self.misses))
        if tracks.detached.any():
            # Where errors are frequent, half of the groups have one at some times by chance alone.
            by_chance = self.to_cells(self.count(tracks.detached) / self.groups) < _NEARLY_ALL
            self.misses[tracks.detached & by_chance] = np.nan
        self.fresh = self.count(cells.fresh) > 0
        self.past = ~self.fresh & (self.count(tracks.baseline.telling) > 0)

    def count(self, marks: Bools) -> Ints:
        return self._runs.count(marks[self._order])

    def quantile(self, values: Floats, share: float = 0.5) -> Floats:
        return self._runs.quantile(values[self._order], share)

    def to_cells(self, values: Floats) -> Floats:
        out = np.empty(len(self._order))
        out[self._order] = self._runs.spread(values)
        return out

    @lazy
    def crowded(self) -> Bools:
        crowded = self.groups >= _FEWEST
        return crowded & (np.count_nonzero(crowded & self.past) >= _FEWEST)

    @lazy
    def effects(self) -> Floats:
        return np.where(self.crowded, self.quantile(self.misses), 0.0)

    @lazy
    def moves(self) -> Floats:
        """The effects; and where a few groups have many rows, as far as all of them moved. Else NaN."""
        misses = self.misses
        # The least miss if all are above zero, the greatest if all are below, and else zero.
        common = np.clip(0.0, self.quantile(misses, 0.0), self.quantile(misses, 1.0))
        sizes = np.where(np.isnan(misses), 0, self.tracks.cells.rows.sizes)
        many = np.add.reduceat(sizes[self._order], self._runs.starts) >= _FEWEST
        return np.where(self.crowded, self.effects, np.where(many & (self.groups < _FEWEST), common, np.nan))


def find_events(times: Times, scale: Floats, alpha: float) -> tuple[Crowd, list[Event]]:
    """The crowd and its events, given the scale of each cell's miss."""
    tracks, moves = times.tracks, times.moves
    common, scale = times.to_cells(np.nan_to_num(moves)), np.maximum(scale, ROUNDING)
    scores = np.abs(times.misses - tracks.felt(common)) / scale
    along = times.count(times.misses / common > _TAKES_PART)
    unrest = np.fmax(times.quantile(scores) / _NORMAL_MEDIAN, 1.0)
    whole, apart = _moved_as_a_whole(times, along, alpha), _moved_apart(times, scores, unrest, alpha)
    eventful = whole | apart
    # Where no event speaks for the load, its rows must not be able to excuse each other.
    unrest = np.where(eventful, unrest, np.minimum(unrest, _APART))
    crowd = Crowd._make(each[times.crowded] for each in (times.slots, times.effects, unrest, eventful))
    if not eventful.any():
        return crowd, []

    factors = times.quantile(np.where(tracks.judgeable, tracks.factors, np.nan))
    off = times.count(np.abs(times.misses) > _APART * scale)
    grid = tracks.cells.grid
    return crowd, [
        Event(
            time=grid.time(int(times.slots[at])),
            factor=float(factors[at]),
            groups=int(times.groups[at]),
            moved=int(along[at] if whole[at] else off[at]),
            even=bool(whole[at] and unrest[at] < _EVEN),
            partial=not whole[at],
            yearly=_came_before(grid, times.slots, moves if whole[at] else apart.astype(float), at),
            judged=bool(times.fresh[at]),
        )
        for at in np.flatnonzero(eventful).tolist()
    ]


def _moved_as_a_whole(times: Times, along: Ints, alpha: float) -> Bools:
    """The common move is unlikely, and large enough to matter. `along` counts the groups that take part."""
    sizes = np.abs(times.moves)
    known = ~np.isnan(sizes)
    if np.count_nonzero(known & times.past) < _FEWEST:
        return np.zeros(len(sizes), np.bool_)
    usual = np.quantile(sizes[known & times.past], _BULK) / special.stdtrit(_TAIL, 0.5 + _BULK / 2)
    unheard_of = (sizes > max(_UNHEARD_OF * usual, _LEAST_MOVE)) & (along >= _NEARLY_ALL * times.groups)
    unlikely = _discoveries(times, 2.0 * special.stdtr(_TAIL, -sizes / usual), alpha)
    return np.asarray(unlikely & (unheard_of | (sizes > _LARGE_MOVE)))


def _moved_apart(times: Times, scores: Floats, unrest: Floats, alpha: float) -> Bools:
    """Most groups lie far out. Among five or six that happens by chance, so their number is tested too."""
    far = _APART * _NORMAL_MEDIAN
    p_values = special.bdtrc(times.count(scores > far) - 1, times.groups, 2.0 * special.ndtr(-far))
    return _discoveries(times, np.where(times.crowded, p_values, np.nan), alpha) & (unrest > _APART)


def _discoveries(times: Times, p_values: Floats, alpha: float) -> Bools:
    """The times of the history hold their false-discovery rate together, apart from those being judged."""
    candidates, families = np.flatnonzero(p_values <= alpha), times.fresh.astype(np.int64)
    tests = np.bincount(families[~np.isnan(p_values)], minlength=2)
    found = np.zeros(len(p_values), np.bool_)
    found[candidates[flags.discoveries(p_values[candidates], families[candidates], tests, alpha)]] = True
    return found


def _came_before(grid: Grid, slots: Ints, moves: Floats, at: int) -> bool:
    """Whether a year earlier there was a move the same way, at least half and at most twice as far."""
    now = (grid.time(int(slots[at])) - EPOCH).total_seconds()
    days = np.array(_A_YEAR_AGO if grid.step <= 7 * DAY else [365 - 14])  # to the middle of a month
    earlier = _find(slots, grid.slots(now - days * DAY))
    shares = moves[earlier[earlier >= 0]] / moves[at]
    return bool(((shares >= 0.5) & (shares <= 2.0)).any())
