"""Groups whose y has stopped: in load after load it has one value, as a stuck meter's does, or is null.

Each such value may lie within its range, and the model and the table's habits soon take it for usual.
So a streak is held against the group's own rows before it, however long ago it began.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustframe.checks.loads import Loads
from robustframe.columns.source import Source
from robustframe.columns.values import python_values
from robustframe.engine.runs import Runs
from robustframe.findings.amounts import Response
from robustframe.formats.hashes import row_hashes
from robustframe.kernels.views import Floats, Ints
from robustframe.pipeline.audit import Audit

# Stands for null, and unlike NaN equals itself.
_NULL = np.inf
# The chance of a streak must be this small. Real repeats come in bursts, which that chance does not know of,
# so it must also be so many times as long as the group's longest before.
_CHANCE, _PAST_RECORD = 1e-9, 2
# A group that repeats itself this often may go on so for any time, as a product that is sold singly does.
_USUALLY = 0.5
# A group must have sent in so many loads before. So many known loads are searched for a streak's last repeat.
_WEEK_OF_LOADS = 7


class Streak(NamedTuple):
    group: tuple[object, ...]
    value: float | None
    start: int  # the position of its first load
    evident: int  # that of the load from which on it was too long for chance
    rows: int
    new_rows: int  # those in the new loads


def find_streaks(audit: Audit, loads: Loads, first_new: int) -> list[Streak]:
    """Those that reach into the loads from the position `first_new` on, the longest first."""
    if loads.number <= _WEEK_OF_LOADS:
        return []
    terms, by = audit.plan.terms, audit.options.by
    x = terms.formula.x_columns
    names = list(dict.fromkeys([loads.column, *terms.y_columns, *x]))
    parts = audit.table.fold_groups(names, by, partial(_find, loads, first_new, Response.of(terms), x, by))
    return sorted((each for part in parts for each in part), key=lambda each: (-each.rows, repr(each.group)))


def _find(
    loads: Loads,
    first_new: int,
    response: Response,
    x: Sequence[Hashable],
    by: Sequence[Hashable],
    source: Source,
) -> list[Streak]:
    grouping, positions, values = source.grouping(by), loads.positions(source), response.found(source)

    def rows_at(rows: Ints) -> pd.DataFrame:
        """In the order of groups and loads, with each row's position in the source as the index."""
        rows = rows[np.argsort(grouping.codes[rows].astype(np.int64) * loads.number + positions[rows])]
        value = np.where(np.isfinite(values[rows]), values[rows], _NULL)
        return pd.DataFrame({"group": grouping.codes[rows], "load": positions[rows], "value": value}, rows)

    # The recent loads rule out most groups, whose earlier rows then need no sorting.
    recent = _repeats(rows_at(np.flatnonzero(positions >= max(first_new - _WEEK_OF_LOADS, 0))))
    suspects = recent.group[recent.end >= first_new]
    if suspects.empty:
        return []
    rows = rows_at(np.flatnonzero(np.isin(grouping.codes, suspects) & (positions >= 0)))
    streaks = _unlikely_streaks(rows, first_new)
    rows = rows.join(streaks[["start", "end"]], on="group", how="inner")

    found = []
    for code, own in rows[rows.load.between(rows.start, rows.end)].groupby("group"):
        value, fewest = own.value.iloc[0], streaks.fewest_rows[code]
        # A fall to zero is a change, which the model of time tells. It is a streak only if x has gone on.
        if value == 0 and len(np.unique(row_hashes(source.take(own.index.to_numpy(), x), x))) < 2:
            continue
        keys = grouping.keys_of(own.group.to_numpy()[:1])
        streak = Streak(
            group=tuple(python_values(key)[0] for key in keys),
            value=None if value == _NULL else float(value),
            start=int(own.load.iloc[0]),
            evident=int(own.load.iloc[fewest - 1]),
            rows=len(own),
            new_rows=int((own.load >= first_new).sum()),
        )
        found.append(streak)
    return found


def _repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Each stretch of loads in which all rows of a group, and at least two, have one value."""
    group, load, value = (rows[name].to_numpy() for name in ("group", "load", "value"))
    cells = Runs.of(group, load)
    lowest, highest = np.minimum.reduceat(value, cells.starts), np.maximum.reduceat(value, cells.starts)
    levels = np.where(lowest == highest, lowest, np.nan)
    stretches = Runs.of(group[cells.starts], levels)
    bounds = cells.offsets[stretches.offsets]
    repeated = ~np.isnan(levels[stretches.starts]) & (np.diff(bounds) > 1)
    first, last = bounds[:-1][repeated], bounds[1:][repeated] - 1
    columns = {"group": group[first], "value": value[first], "start": load[first], "end": load[last]}
    return pd.DataFrame(columns | {"rows": last - first + 1})


def _unlikely_streaks(rows: pd.DataFrame, first_new: int) -> pd.DataFrame:
    """By group, its longest repeat that reaches the new loads, if that has the `fewest_rows` to tell."""
    repeats = _repeats(rows)
    latest = repeats[repeats.end >= first_new].sort_values("rows", kind="stable")
    streaks = latest.drop_duplicates("group", keep="last").set_index("group")

    of_streak = streaks[["value", "start"]].add_suffix("_of_streak")
    rows, repeats = rows.join(of_streak, on="group"), repeats.join(of_streak, on="group")
    rows["same"] = rows.value == rows.value_of_streak
    before = rows[rows.load < rows.start_of_streak].groupby("group")
    # A price that never changes is no excuse for nulls, nor the other way round.
    alike = (repeats.value == _NULL) == (repeats.value_of_streak == _NULL)
    repeats_before = repeats[alike & (repeats.start < repeats.start_of_streak)].groupby("group").rows

    def per_group(by_group: "pd.Series[int]") -> Floats:
        return np.asarray(by_group.reindex(streaks.index, fill_value=0), np.float64)

    # The chance of one more row with this value: by the share of that value, or by that of repeated rows.
    repeated_rows = per_group(repeats_before.sum()) - per_group(repeats_before.size())
    chance = (np.maximum(per_group(before.same.sum()), repeated_rows) + 1) / (per_group(before.size()) + 2)
    fewest = 1 + np.maximum(np.log(_CHANCE) / np.log(chance), _PAST_RECORD * per_group(repeats_before.max()))
    streaks["fewest_rows"] = np.ceil(fewest).astype(np.int64)
    has_history = per_group(before.load.nunique()) >= _WEEK_OF_LOADS
    return pd.DataFrame(streaks[has_history & (chance < _USUALLY) & (streaks.rows >= fewest)])
