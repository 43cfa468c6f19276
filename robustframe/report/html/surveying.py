"""Reducing an audited table of any size to the few tallies and rows that a report shows."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.keys import Grouping, match
from robustframe.columns.source import Source
from robustframe.columns.values import concatenate, python_values, read_marks
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline.audit import Audit
from robustframe.pipeline.summaries import unusual_groups
from robustframe.report.html.contents import REPORT_COLUMNS, Survey, Tally
from robustframe.text import labels

LISTED_GROUPS = 15
CHARTED_BATCHES = 120
PLOTTED_GROUPS = 6
# More points than this only make a panel darker.
_PLOTTED_ROWS = 3_000
# Stray values are rare. From this many flags and this share, the group's model is in doubt as well.
MANY_FLAGS, LARGE_SHARE = 3, 0.1


class _Counts(NamedTuple):
    """The rows, checked rows and flagged rows of each distinct key."""

    keys: list[pa.Array]
    rows: Ints
    checked: Ints
    flagged: Ints

    def tallies(self, positions: Ints) -> list[Tally]:
        keys = [python_values(key.take(positions)) for key in self.keys]
        return [
            Tally(labels(key[n] for key in keys), *(int(counts[at]) for counts in self[1:]))
            for n, at in enumerate(positions)
        ]


def survey(
    audit: Audit, counted: Source, batch: Hashable | None = None, order: pa.Array | None = None
) -> Survey:
    """The groups to plot are those of the first rows of `counted`, the flags that count.

    `order` holds the values of `batch`, oldest first, where sorting would not give that.
    """
    options = audit.options
    groups = _count(audit, options.by)
    if not len(groups.rows):
        return Survey()
    plotted, is_sample = _plotted(audit, counted, groups) if counted.length else (None, False)
    return Survey(
        groups=len(groups.rows),
        most_flagged=_most_flagged(groups) if options.by else (),
        least_checked=_top(groups, groups.rows - groups.checked) if options.by else (),
        batches=() if batch is None else _newest(_count(audit, [batch]), order),
        plotted=plotted,
        is_sample=is_sample,
        unusual=unusual_groups(audit.groups, options, audit.plan.terms)
        if audit.groups and options.by
        else None,
    )


def _keys(source: Source, names: Sequence[Hashable]) -> list[pa.Array]:
    return [source.column(name, "by") for name in names]


def _count(audit: Audit, names: Sequence[Hashable]) -> _Counts:
    outlier = audit.options.prefix + "outlier"
    return _joined(audit.table.fold_groups([outlier], names, partial(_count_piece, names, outlier)))


def _count_piece(names: Sequence[Hashable], outlier: str, source: Source) -> _Counts:
    checked = source.column(outlier).is_valid().to_numpy(zero_copy_only=False)
    marks = np.ones(source.length), checked, read_marks(source.column(outlier), outlier)
    return _summed(_keys(source, names), marks)


def _summed(keys: Sequence[pa.Array], counts: Sequence[Any]) -> _Counts:
    grouping = Grouping(keys, len(counts[0]))
    return _Counts(grouping.keys, *(np.bincount(grouping.codes, each).astype(np.int64) for each in counts))


def _joined(parts: Sequence[_Counts]) -> _Counts:
    keys, *counts = zip(*parts, strict=True)
    joined_keys = [concatenate(column) for column in zip(*keys, strict=True)]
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


def _plotted(audit: Audit, counted: Source, groups: _Counts) -> tuple[pa.Table, bool]:
    """The flagged rows of the worst groups with their other rows, and whether those are a sample."""
    options, worst = audit.options, counted.grouping(audit.options.by)
    count = min(worst.count, PLOTTED_GROUPS)
    keys = worst.keys_of(np.arange(count))
    sizes = groups.rows[match(groups.keys, keys, options.by, count)]
    names = [*audit.plan.names, *(options.prefix + name for name in REPORT_COLUMNS)]
    rows = Source.concatenate(audit.table.fold(names, partial(_sampled, options, names, keys, sizes)))
    return pa.table({str(name): rows.column(name) for name in names}), bool(sizes.max() > _PLOTTED_ROWS)


def _sampled(
    options: Options, names: Sequence[Hashable], keys: list[pa.Array], sizes: Ints, source: Source
) -> Source:
    group = match(keys, _keys(source, options.by), options.by, source.length)
    sampled = np.random.default_rng(options.seed).random(source.length) * sizes[group] < _PLOTTED_ROWS
    flagged = read_marks(source.column(options.prefix + "outlier"), "outlier")
    return source.take(np.flatnonzero((group >= 0) & (sampled | flagged)), names)
