"""What the next run needs to know, beside the footer and the flagged rows. It is stored as numpy's npz."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustframe.formats.hashes import Hashes, Sketch
from robustframe.kernels.views import Floats, Ints

_Arrays: TypeAlias = Mapping[str, NDArray[Any]]

# Older loads than these share the first entry of a stored ledger.
_MOST_LOADS = 2_000
# The names of the held ledger's entries begin with this.
_HELD = "held_"
_LEDGER_ENTRIES = ("columns", "sketch", "labels", "sizes", "sums", "totals", "failed_at", "losses")


class Ledger(NamedTuple):
    """What a run has judged, in bounded space.

    The size and the sum of the row hashes of each load tell which loads changed. The sketch has sums of the
    hashes in three sets of buckets. A row that came or changed has changed all three of its buckets, so none
    is missed. Another row of a changed load is seldom in three changed buckets, unless very many rows differ,
    and it is then judged a second time.
    """

    columns: NDArray[np.str_]  # batch, y, and then all that are hashed
    sketch: Sketch
    # These have an entry for each load, oldest first.
    labels: Hashes
    sizes: Ints
    sums: Hashes  # of the hashes of its rows, which leave the load's own label out
    totals: Floats  # two sums: of y, and of its absolute value
    failed_at: Floats  # when a run failed on it, in seconds since 1970; 0 once it is mended or accepted
    # For each of the last runs, the rows and the oldest loads that the table had lost since the run before.
    losses: Ints = np.empty((0, 2), np.int64)

    @property
    def is_full(self) -> bool:
        return len(self.labels) >= _MOST_LOADS

    def bounded(self) -> "Ledger":
        return self.folded(max(len(self.labels) - _MOST_LOADS, 0))

    def folded(self, first: int) -> "Ledger":
        """With the entry at `first` standing for all earlier loads too."""
        starts = np.append(0, np.arange(first + 1, len(self.labels)))
        return self._replace(
            labels=self.labels[first:],
            sizes=np.add.reduceat(self.sizes, starts),
            sums=np.add.reduceat(self.sums, starts),
            totals=np.add.reduceat(self.totals, starts),
            failed_at=self.failed_at[first:],
        )


class RunState(NamedTuple):
    """The defaults are the state of a run from a release that stored none."""

    flagged: Hashes | None = None  # of the flagged rows that were not accepted
    # For each key that was listed without a value: its hash, and that of its row when it was first accepted.
    pinned: Hashes = np.empty((0, 2), np.uint64)
    ledger: Ledger | None = None  # None where the loads have no labels
    held: Ledger | None = None  # the ledger from before a revision on which the run failed


def write_state(state: RunState) -> bytes:
    arrays: dict[str, Any] = {"flagged": state.flagged, "pinned": state.pinned}
    packed = io.BytesIO()
    np.savez_compressed(packed, **arrays, **_write_ledger(state.ledger), **_write_ledger(state.held, _HELD))
    return packed.getvalue()


def _write_ledger(ledger: Ledger | None, prefix: str = "") -> dict[str, Any]:
    if ledger is None:
        return {}
    return {
        prefix + "columns": ledger.columns,
        prefix + "sketch": ledger.sketch,
        prefix + "labels": ledger.labels,
        prefix + "sizes": ledger.sizes,
        prefix + "sums": ledger.sums,
        prefix + "totals": ledger.totals,
        prefix + "failed_at": ledger.failed_at,
        prefix + "losses": ledger.losses,
    }


def read_state(data: bytes) -> RunState:
    """Raises KeyError with the name of an entry that is missing."""
    if not data:
        return RunState()
    arrays = dict(np.load(io.BytesIO(data)))
    return RunState(
        flagged=arrays["flagged"],
        pinned=arrays["pinned"],
        ledger=_read_ledger(arrays),
        held=_read_ledger(arrays, _HELD),
    )


def _read_ledger(arrays: _Arrays, prefix: str = "") -> Ledger | None:
    """A part of a ledger is not taken for none, or a deleted load would pass without a word."""
    if not any(prefix + entry in arrays for entry in _LEDGER_ENTRIES):
        return None
    return Ledger(
        columns=arrays[prefix + "columns"],
        sketch=arrays[prefix + "sketch"],
        labels=arrays[prefix + "labels"],
        sizes=arrays[prefix + "sizes"],
        sums=arrays[prefix + "sums"],
        totals=arrays[prefix + "totals"],
        failed_at=arrays[prefix + "failed_at"],
        losses=arrays[prefix + "losses"],
    )
