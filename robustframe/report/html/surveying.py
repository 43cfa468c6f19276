"""Reducing an audited table of any size to the few tallies and rows that a report shows."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.keys import Grouping, match
from robustframe.columns.source import Source
from robustframe.columns.terms import model_columns
from robustframe.kernels.views import Ints
from robustframe.model import fit
from robustframe.options import Options
from robustframe.report.html.contents import Survey, Tally
from robustframe.text import labels

LISTED_GROUPS = 15
CHARTED_BATCHES = 120
PLOTTED_GROUPS = 6
# More points than this only make a panel darker.
_PLOTTED_ROWS = 3_000
# Stray values are rare. From this many flags and this share, the group's model is in doubt as well.
MANY_FLAGS, LARGE_SHARE = 3, 0.1

_Pieces = Callable[[], Iterable[pa.Table]]


class _Counts(NamedTuple):
    """The rows, checked rows and flagged rows of each distinct key."""

    keys: list[pa.Array]
    rows: Ints
    checked: Ints
    flagged: Ints

    def tallies(self, positions: Ints) -> list[Tally]:
        keys = [key.take(positions).to_pylist() for key in self.keys]
        return [
            Tally(labels(key[n] for key in keys), *(int(counts[at]) for counts in self[1:]))
            for n, at in enumerate(positions)
        ]


def survey(
    audited: Any,
    options: Options,
    judged: pa.Table,
    batch: Hashable | None = None,
    order: pa.Array | None = None,
) -> Survey:
    """`audited` is an Arrow table or a DuckDB relation with REPORT_COLUMNS.

    The groups to plot are those of the first rows of `judged`, the flags that count.
    `order` holds the values of `batch`, oldest first, where sorting would not give that.
    """
    pieces = _pieces_of(audited)
    groups = _count(pieces, options.by, options.prefix)
    if groups is None:
        return Survey()
    batches = None if batch is None else _count(pieces, [batch], options.prefix)
    plotted, is_sample = _plotted(pieces, judged, groups, options) if len(judged) else (None, False)
    return Survey(
        groups=len(groups.rows),
        most_flagged=_most_flagged(groups) if options.by else (),
        least_checked=_top(groups, groups.rows - groups.checked) if options.by else (),
        batches=() if batches is None else _newest(batches, order),
        plotted=plotted,
        is_sample=is_sample,
        unusual=_unusual(audited, options),
    )


def _pieces_of(audited: Any) -> _Pieces:
    if isinstance(audited, pa.Table):
        return lambda: [audited]
    from robustframe.hosts.duckdb import batches

    return lambda: (pa.Table.from_batches([batch]) for batch in batches(audited))


def _keys(table: pa.Table, names: Sequence[Hashable]) -> list[pa.Array]:
    return [Source.of(table).column(str(name), "by") for name in names]


def _count(pieces: _Pieces, names: Sequence[Hashable], prefix: str) -> _Counts | None:
    parts: list[_Counts] = []
    for piece in filter(len, pieces()):
        outlier = piece[prefix + "outlier"]
        marks = np.ones(len(piece)), outlier.is_valid().to_numpy(), outlier.fill_null(False).to_numpy()
        parts.append(_summed(_keys(piece, names), marks))
        # Joining only once the parts have doubled keeps the work linear in the rows.
        if sum(len(part.rows) for part in parts) > 2 * len(parts[0].rows):
            parts = [_joined(parts)]
    return _joined(parts) if parts else None


def _summed(keys: Sequence[pa.Array], counts: Sequence[Any]) -> _Counts:
    grouping = Grouping(keys, len(counts[0]))
    return _Counts(grouping.keys, *(np.bincount(grouping.codes, each).astype(np.int64) for each in counts))


def _joined(parts: Sequence[_Counts]) -> _Counts:
    keys, *counts = zip(*parts, strict=True)
    joined_keys = [pa.concat_arrays(column) for column in zip(*keys, strict=True)]
    return _summed(joined_keys, [np.concatenate(each) for each in counts])


def _top(groups: _Counts, measure: Any) -> list[Tally]:
    order = np.argsort(-measure, kind="stable")[:LISTED_GROUPS]
    return groups.tallies(order[measure[order] > 0])


def _most_flagged(groups: _Counts) -> list[Tally]:
    share = groups.flagged / np.maximum(groups.checked, 1)
    return _top(groups, share * (groups.flagged >= MANY_FLAGS) * (share >= LARGE_SHARE))


def _newest(batches: _Counts, order: pa.Array | None) -> list[Tally]:
    [values] = batches.keys
    order = values.take(pc.sort_indices(values)) if order is None else order
    # A row without a batch has no place, and so comes first.
    places = match([order.drop_null()], [values], ["batch"], len(values))
    return batches.tallies(np.argsort(places)[-CHARTED_BATCHES:])


def _first_of_groups(flagged: pa.Table, options: Options) -> pa.Table:
    return flagged.take(Grouping(_keys(flagged, options.by), len(flagged)).first_rows[:PLOTTED_GROUPS])


def _plotted(pieces: _Pieces, judged: pa.Table, groups: _Counts, options: Options) -> tuple[pa.Table, bool]:
    """The flagged rows of the worst groups with their other rows, and whether those are a sample."""
    worst = _first_of_groups(judged, options)
    keys = _keys(worst, options.by)
    sizes = groups.rows[match(groups.keys, keys, options.by, len(worst))]
    rng, kept = np.random.default_rng(options.seed), []
    for piece in pieces():
        group = match(keys, _keys(piece, options.by), options.by, len(piece))
        sampled = rng.random(len(piece)) * sizes[group] < _PLOTTED_ROWS
        flagged = piece[options.prefix + "outlier"].fill_null(False).to_numpy()
        kept.append(piece.filter((group >= 0) & (sampled | flagged)))
    return pa.concat_tables(kept), bool(sizes.max() > _PLOTTED_ROWS)


def _unusual(audited: Any, options: Options) -> pa.Table | None:
    """Comparing groups takes a fit of the whole table in memory."""
    if not (options.by and isinstance(audited, pa.Table)):
        return None
    names = audited.column_names
    used = (*model_columns(options, names), *options.by, options.weights, options.train)
    keywords = vars(dataclasses.replace(options, fallback=None))
    table = audited.select(list(dict.fromkeys(name for name in used if name is not None)))
    return fit(table, **keywords).unusual_groups()
