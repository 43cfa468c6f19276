"""Engines whose tables need not fit in memory: the stages, built from a few operations on their frames."""

import collections
import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from robustframe.columns.keys import Grouping, digests
from robustframe.columns.source import Source, require_column
from robustframe.columns.terms import Terms
from robustframe.columns.values import read_train, to_floats
from robustframe.engine import flags
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.hosts.arrow import ArrowHost
from robustframe.hosts.host import RECORDED, Host, Result, Tally, require_results
from robustframe.kernels.views import Floats, Ints
from robustframe.options import Options
from robustframe.pipeline import pieces, stages
from robustframe.pipeline.pieces import BUCKET, OWN, SIZE
from robustframe.pipeline.sampling import Counts, Draw
from robustframe.pipeline.stages import Learned, Sample

Part = TypeVar("Part")
Batches: TypeAlias = Iterable[pa.RecordBatch]


class _Candidates(NamedTuple):
    """What the threshold over a table needs to know of some rows."""

    apart: bool
    p_values: Floats  # those up to alpha
    checked: int


class ScanHost(Host):
    @abstractmethod
    def schema(self, frame: Any) -> pa.Schema: ...

    @abstractmethod
    def select(self, frame: Any, names: Sequence[Hashable]) -> Any: ...

    @abstractmethod
    def counted(self, frame: Any, keys: Sequence[Hashable], repeated: bool = False) -> Any:
        """A row for each group, or each of several rows: its keys, BUCKET and SIZE."""

    @abstractmethod
    def bucketed(self, frame: Any, keys: Sequence[Hashable], only: Ints | None = None) -> Any:
        """The rows of all buckets, or `only` of some, with BUCKET. Those of a bucket follow one another."""

    @abstractmethod
    def collect(self, frame: Any, work: Callable[[Batches], Iterable[Part]]) -> list[Part]:
        """All that `work` yields, when it is given the batches of each partition."""

    def fold(
        self,
        frame: Any,
        work: Callable[[Batches], Iterable[Part]],
        combine: Callable[[Iterable[Part]], Result],
    ) -> Result:
        """`collect`, for parts that are only wanted combined."""
        return combine(self.collect(frame, work))

    def map(self, frame: Any, names: Sequence[Hashable], work: Callable[[Source], Result]) -> list[Result]:
        return self.collect(self.select(frame, names), partial(_each, work))

    def count_by(self, frame: Any, names: Sequence[Hashable], role: str, repeated: bool = False) -> Tally:
        for name in names:
            require_column(name, self.names(frame), role)
        source = Source.of(self._gather(self.counted(frame, names, repeated), iter))
        return Tally(Grouping.of(source, names).keys, source.column(SIZE, role).to_numpy())

    def findings(self, frame: Any, prefix: str, only: str | None = None) -> Findings:
        require_results(self.names(frame), prefix, RECORDED)
        parts = self.collect(frame, partial(_findings, prefix, only))
        flagged = self._concatenate([part.flagged for part in parts], frame)
        counts: collections.Counter[str] = collections.Counter()
        for part in parts:
            counts.update(part.status_counts)
        return Findings(ArrowHost().flagged(flagged, prefix), dict(counts))

    def _check_split(self, frame: Any, batch: Hashable, train: Hashable | None) -> None:
        require_column(batch, self.names(frame), "batch")
        if train is not None:
            require_column(train, self.names(frame), "train")
            kind = self.schema(self.select(frame, [train])).field(0).type
            if kind != pa.bool_():
                raise RobustFrameError(
                    f"train: column {train!r} must hold true and false, but it holds {kind}."
                )

    def learn(self, frame: Any, options: Options, terms: Terms) -> Learned:
        """The first stage. `frame` holds the model's columns alone."""
        return stages.learn_from(partial(self._sample, frame, options, terms), options)

    def thresholds(self, scored: Any, alpha: float, apart: str | None) -> list[float]:
        """The largest p-value that scope="table" flags: among the other rows, and among those set `apart`."""
        evidence = self.select(scored, [OWN + "p_value", OWN + "outlier", *([apart] if apart else [])])
        return self.fold(evidence, partial(_candidates, alpha, apart), partial(_thresholds, alpha))

    def _sample(self, frame: Any, options: Options, terms: Terms, draw: Draw) -> Sample:
        counts = self.fold(self.counted(frame, draw.keys), partial(_shortlist, draw), draw.shortlist)
        chosen, cap = draw.choose(counts, len(terms.names))
        counts, options = counts.take(chosen), dataclasses.replace(options, by=draw.keys)
        rows = self.bucketed(frame, draw.keys, counts.handles)
        table = pieces.prepare(
            self._gather(rows, partial(_thin, counts, cap, options, terms)), options, terms
        )
        grouping = table.grouping
        return Sample(table, grouping.groups, None if cap is None else digests(grouping.keys, grouping.count))

    def _gather(self, frame: Any, work: Callable[[Batches], Iterable[Any]]) -> pa.Table:
        return self._concatenate(self.collect(frame, work), frame)

    def _concatenate(self, parts: Sequence[pa.Table | pa.RecordBatch], frame: Any) -> pa.Table:
        return pa.concat_tables(map(pa.table, parts)) if parts else self.schema(frame).empty_table()


def _each(work: Callable[[Source], Result], batches: Batches) -> Iterator[Result]:
    return (work(Source.of(batch)) for batch in batches)


def _findings(prefix: str, only: str | None, batches: Batches) -> Iterator[Findings]:
    return (ArrowHost().findings(pa.table(batch), prefix, only) for batch in batches)


def _shortlist(draw: Draw, batches: Batches) -> list[Counts]:
    def count(batch: pa.RecordBatch) -> Counts:
        keys = [batch.column(name) for name in draw.keys]
        return draw.counts(keys, batch.column(SIZE).to_numpy(), batch.column(BUCKET).to_numpy())

    return [draw.shortlist(map(count, batches))]


def _thin(
    chosen: Counts, cap: int | None, options: Options, terms: Terms, batches: Batches
) -> Iterator[pa.Table]:
    for piece in pieces.whole_groups(batches):
        table = pieces.prepare(piece, options, terms)
        # A chosen group may share its bucket with another.
        wanted = np.isin(digests(table.grouping.keys, table.grouping.count), chosen.digests)
        yield ArrowHost().take(piece, pieces.thin(table, np.flatnonzero(wanted), cap).order)


def _candidates(alpha: float, apart: str | None, batches: Batches) -> Iterator[_Candidates]:
    for batch in batches:
        p_values = to_floats(batch.column(OWN + "p_value"))
        checked = batch.column(OWN + "outlier").is_valid().to_numpy(zero_copy_only=False)
        marks = read_train(batch.column(apart), apart) if apart else np.zeros(len(batch), np.bool_)
        for family in (False, True):
            rows = checked & (marks == family)
            yield _Candidates(family, p_values[rows & (p_values <= alpha)], int(rows.sum()))


def _thresholds(alpha: float, parts: Iterable[_Candidates]) -> list[float]:
    p_values, checked = [[np.empty(0)], [np.empty(0)]], [0, 0]
    for part in parts:
        p_values[part.apart].append(part.p_values)
        checked[part.apart] += part.checked
    return [flags.table_threshold(np.concatenate(p_values[j]), checked[j], alpha) for j in (0, 1)]
