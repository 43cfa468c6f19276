"""A scan from end to end: sample the table, learn from the sample, and score every row."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustframe.arguments import column_names
from robustframe.columns.source import Source
from robustframe.errors import RobustFrameError
from robustframe.hosts.registry import table_of
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats
from robustframe.options import Names
from robustframe.scanning.layout import (
    HOLDS_DATES,
    Layout,
    Request,
    columns_to_read,
    lay_out,
    numbers_as_text,
)
from robustframe.scanning.learning import learn
from robustframe.scanning.result import CELL_FIELDS, Found, Scan
from robustframe.scanning.sampling import draw
from robustframe.scanning.scoring import Flags, Scored, Scorer
from robustframe.scanning.wording import Description, describe_model


def scan(
    frame: Any,
    y: Names | None = None,
    *,
    by: Names | None = None,
    key: Names | None = None,
    exclude: Names | None = None,
) -> Scan:
    """Find the suspect cells of a table, with no model given.

    Each numeric column gets a few robust regressions on the other columns, and each cell a score: the log
    odds that it holds a slip. A cell is flagged if that is above 0, which means that it should be checked.
    `frame` is a pandas, polars or Spark frame, a pyarrow Table or a DuckDB relation, and is not changed.

    `y` limits the columns that are judged, and the others still predict them. `by` gives the groups, in
    place of a search for them. `key` names columns that identify a row, and adds them to `cells`. The
    columns in `exclude` are not read.

    >>> import robustframe as rf
    >>> votes = rf.datasets.election()
    >>> cells = rf.scan(votes, by="municipality", key="station", exclude=["planted", "planted_kind"]).cells
    >>> cells.columns.tolist()
    ['row', 'station', 'column', 'value', 'expected', 'lower', 'upper', 'score', 'slip']
    """
    table, given = table_of(frame), {"y": y, "by": by, "key": key, "exclude": exclude}
    request = Request(
        **{role: () if names is None else column_names(role, names) for role, names in given.items()}
    )
    if y is not None and not request.y:
        raise RobustFrameError("y names no column. Leave it out to judge all of them.")
    names, unjudged = columns_to_read(table, request)
    for name in request.key:
        if str(name) in ("row", *(field.name for field in CELL_FIELDS)):
            raise RobustFrameError(
                f"key: the flagged cells have a column {name!r} of their own. Rename yours."
            )

    sample = draw(table, names, request.by)
    layout = lay_out(sample, request)
    unjudged |= numbers_as_text(sample.rows) | _reasons(layout, request)
    reported = [number for number, column in enumerate(layout.columns) if column.name not in unjudged]
    described = {
        name: Description(name, reason) for name, reason in unjudged.items() if reason != HOLDS_DATES
    }
    if not reported:
        nothing = Found(Flags.concatenate([]), table.layout.take(np.empty(0, np.int64), request.key), None)
        return Scan(
            table,
            sample.table_rows,
            _in_order(table, described),
            [],
            nothing,
            partial(np.empty, (0, sample.table_rows)),
        )

    with np.errstate(all="ignore"):  # What is missing is carried along as NaN.
        learned = learn(sample.rows, layout, bool(request.by))
    scorer = Scorer(
        learned, names, request.by, request.key, np.array(reported), table.whole is not None, table.threads
    )
    parts = _score(table, scorer)
    for number, cells in zip(reported, np.sum([part.counts for part in parts], axis=0), strict=True):
        described[layout.columns[number].name] = describe_model(learned, number, int(cells))
    # A frame in memory may change, so its scores are kept. Those of any other table are computed on request.
    scores = partial(_scores, parts) if scorer.keeps_scores else partial(_scored_again, table, scorer)
    labels = [column.name for column in layout.columns]
    return Scan(table, sample.table_rows, _in_order(table, described), labels, _found(parts), scores)


def _reasons(layout: Layout, request: Request) -> dict[Hashable, str]:
    unwanted = [column.name for column in layout.columns if request.y and column.name not in request.y]
    reasons = {column.name: column.reason for column in layout.columns if column.reason is not None}
    return dict.fromkeys(unwanted, "it is not in y") | reasons


def _in_order(table: Table, described: dict[Hashable, Description]) -> list[Description]:
    return [described[name] for name in dict.fromkeys(table.names) if name in described]


def _score(table: Table, scorer: Scorer) -> list[Scored]:
    return (
        table.fold_groups(scorer.reads, scorer.by, scorer) if scorer.by else table.fold(scorer.reads, scorer)
    )


def _found(parts: list[Scored]) -> Found:
    flags, keys = Flags.concatenate([part.flags for part in parts]), [part.keys for part in parts]
    order, joined = flags.strongest_first(), Source.concatenate(keys)
    return Found(
        flags.take(order),
        joined.take(order, joined.names),
        Source.concatenate([part.shown for part in parts]),
    )


def _scored_again(table: Table, scorer: Scorer) -> Floats:
    return _scores(_score(table, replace(scorer, keeps_scores=True)))


def _scores(parts: list[Scored]) -> Floats:
    """[reported column, row], in the table's order."""
    if len(parts) == 1 and (np.diff(parts[0].positions) > 0).all():
        return parts[0].scores
    scores = np.empty((len(parts[0].counts), sum(len(part.positions) for part in parts)))
    for part in parts:
        scores[:, part.positions] = part.scores
    return scores
