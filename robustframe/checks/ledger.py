"""One pass over a table for its digest, a sample of its row hashes, and the ledger of its loads."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from robustframe.checks.loads import Loads
from robustframe.columns.source import Source
from robustframe.columns.values import is_number, to_floats
from robustframe.engine.threads import run_tasks
from robustframe.formats.hashes import Hashes, Sketch, digest_of, hash_text, row_hashes, sketch_of
from robustframe.formats.run_state import Ledger
from robustframe.hosts.table import Table
from robustframe.kernels.views import Floats

# Two versions of a table nearly always share one of so many rows, and two different tables share none.
_SAMPLED_ROWS = 16


class Contents(NamedTuple):
    """What a table holds in the columns that a check reads."""

    columns: Sequence[Hashable] = ()  # without batch
    digest: str = ""
    sample: Sequence[str] = ()  # the smallest hashes of its rows
    ledger: Ledger | None = None


class _Share(NamedTuple):
    """That of some rows in a table's `Contents`."""

    sample: Hashes
    sums: Hashes | None = None
    totals: Floats | None = None
    sketch: Sketch | None = None


def read_contents(
    table: Table,
    y: Hashable,
    columns: Sequence[Hashable],
    loads: Loads | None,
    exact: bool,
    threads: int | None,
) -> Contents:
    """`columns` are those that the flags depend on, batch too. The digest is made only if `exact`."""
    hashed = [name for name in columns if loads is None or name != loads.column]
    read = partial(_read_share, y, hashed, loads)
    pieces = table.fold(
        columns, partial(_with_digest, read, columns if exact else [], threads or table.threads)
    )
    digest, shares = sum(digest for digest, _ in pieces) % 2**64, [share for _, share in pieces]
    sample = np.unique(np.concatenate([share.sample for share in shares]))[:_SAMPLED_ROWS]
    contents = Contents(hashed, hash_text(digest), list(map(hash_text, sample)))
    if loads is None:
        return contents
    ledger = Ledger(
        columns=np.array([str(name) for name in (loads.column, y, *hashed)]),
        sketch=np.array([share.sketch for share in shares]).sum(axis=0, dtype=np.uint32),
        labels=loads.hashes,
        sizes=loads.sizes,
        sums=np.array([share.sums for share in shares]).sum(axis=0, dtype=np.uint64),
        totals=np.array([share.totals for share in shares]).sum(axis=0),
        failed_at=np.zeros(loads.number),
    )
    return contents._replace(ledger=ledger)


def _with_digest(
    read: Callable[[Source], _Share], digested: Sequence[Hashable], threads: int | None, source: Source
) -> tuple[int, _Share]:
    """Each of the two takes about a third as long as an audit, so they run side by side."""
    jobs: list[Callable[[Source], Any]] = [partial(digest_of, columns=digested), read]
    digest, share = run_tasks(lambda job: job(source), jobs, [1.0, 1.0], threads)
    return digest, share


def _read_share(y: Hashable, hashed: Sequence[Hashable], loads: Loads | None, source: Source) -> _Share:
    hashes = row_hashes(source, hashed)
    sample = np.partition(hashes, _SAMPLED_ROWS)[:_SAMPLED_ROWS] if len(hashes) > _SAMPLED_ROWS else hashes
    if loads is None:
        return _Share(sample)
    positions, values = loads.positions(source), _finite_values(source, y)
    if loads.unmarked:
        marked = positions >= 0
        hashes, values, positions = hashes[marked], values[marked], positions[marked]
    sums = np.zeros(loads.number, np.uint64)
    np.add.at(sums, positions, hashes)
    signed, absolute = (np.bincount(positions, each, loads.number) for each in (values, np.abs(values)))
    totals = np.column_stack([signed, absolute]).astype(np.float64)
    return _Share(sample, sums, totals, sketch_of(hashes + loads.hashes[positions]))


def _finite_values(source: Source, y: Hashable) -> Floats:
    """Any other value counts as zero. It is for the audit to refuse a column that holds no numbers."""
    if not is_number(source.column(y).type):
        return np.zeros(source.length)
    values = to_floats(source.column(y))
    return np.where(np.isfinite(values), values, 0.0)
