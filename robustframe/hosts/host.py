"""What robustframe asks of a frame library, and how a library of frames in memory provides it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.arguments import text
from robustframe.columns.keys import Grouping, match
from robustframe.columns.source import Source
from robustframe.columns.values import decoded, read_train, to_floats
from robustframe.engine import flags
from robustframe.errors import RobustFrameError
from robustframe.files.parquet import Findings
from robustframe.kernels.views import Ints
from robustframe.options import Options
from robustframe.pipeline import stages
from robustframe.pipeline.results import Column
from robustframe.pipeline.stages import Examined, Hook

# The result columns from which flagged rows are picked and ordered.
EVIDENCE = ("outlier", "p_value", "score")
RECORDED = (*EVIDENCE, "status")

Result = TypeVar("Result")


class Tally(NamedTuple):
    """Distinct keys, in no order, and the number of rows with each."""

    keys: list[pa.Array]
    counts: Ints


class Host(ABC):
    def settle(self, frame: Any) -> Any:
        """The frame to use where it will be read several times. It may belong to another host."""
        return frame

    @abstractmethod
    def names(self, frame: Any) -> Sequence[Hashable]: ...

    @abstractmethod
    def audit(self, frame: Any, options: Options) -> Any: ...

    @abstractmethod
    def examine(
        self, frame: Any, options: Options, summarise: Hook | None = None, apart: str | None = None
    ) -> AbstractContextManager[Examined]:
        """An audit with what it learned. The audited frame can be read until the block ends.

        `summarise` is that of `stages.score`, and `apart` that of `stages.flag`.
        """

    @abstractmethod
    def flagged(self, frame: Any, prefix: str) -> Any: ...

    @abstractmethod
    def findings(self, frame: Any, prefix: str, only: str | None = None) -> Findings:
        """Of an audited frame, or of its rows where the column `only` is true."""

    @abstractmethod
    def count_by(self, frame: Any, names: Sequence[Hashable], role: str, repeated: bool = False) -> Tally:
        """All the keys in these columns, or only those that are `repeated`."""

    @abstractmethod
    def split(
        self,
        frame: Any,
        batch: Hashable,
        value: pa.Array,
        newest: str,
        earlier: str,
        train: Hashable | None = None,
    ) -> Any:
        """Add Boolean columns: `newest` where `batch` is `value`, and `earlier` in the other rows of `train`.

        `value` holds one key of `count_by`, or none.
        """

    @abstractmethod
    def map(self, frame: Any, names: Sequence[Hashable], work: Callable[[Source], Result]) -> list[Result]:
        """Apply `work` to pieces of the frame, in no order. It may read the columns `names`."""


class EagerHost(Host):
    """A library whose frames are in memory and have an order."""

    name: str

    @abstractmethod
    def source(self, frame: Any) -> Source: ...

    @abstractmethod
    def attach(self, frame: Any, columns: dict[str, Column]) -> Any:
        """A new frame with these columns after its own."""

    @abstractmethod
    def without(self, frame: Any, names: Sequence[str]) -> Any: ...

    @abstractmethod
    def take(self, frame: Any, positions: Ints) -> Any: ...

    @abstractmethod
    def export(self, frame: Any, positions: Ints) -> pa.Table:
        """These rows with all their columns, in types that do not depend on which rows they are."""

    @abstractmethod
    def from_arrow(self, table: pa.Table) -> Any: ...

    def names(self, frame: Any) -> Sequence[Hashable]:
        return self.source(frame).names

    def audit(self, frame: Any, options: Options) -> Any:
        return self.attach(frame, stages.audit(self.source(frame), options))

    @contextmanager
    def examine(
        self, frame: Any, options: Options, summarise: Hook | None = None, apart: str | None = None
    ) -> Iterator[Examined]:
        examined = stages.examine(self.source(frame), options, summarise, apart)
        yield examined._replace(audited=self.attach(frame, examined.audited))

    def flagged(self, frame: Any, prefix: str) -> Any:
        return self.take(frame, flagged_positions(self.source(frame), prefix))

    def findings(self, frame: Any, prefix: str, only: str | None = None) -> Findings:
        source = self.source(frame)
        require_results(source.names, prefix, RECORDED)
        status, positions = source.column(prefix + "status", "prefix"), flagged_positions(source, prefix)
        if only is not None:
            wanted = read_train(source.column(only, "only"), only)
            status, positions = status.filter(wanted), positions[wanted[positions]]
        counts = pc.value_counts(decoded(status).cast(pa.large_string()))
        status_counts = {entry["values"]: entry["counts"] for entry in counts.to_pylist()}
        return Findings(self.export(frame, positions), status_counts)

    def count_by(self, frame: Any, names: Sequence[Hashable], role: str, repeated: bool = False) -> Tally:
        grouping = Grouping.of(self.source(frame), names, role)
        sizes = grouping.groups.sizes
        kept = np.flatnonzero(sizes > repeated)
        return Tally([key.take(kept) for key in grouping.keys], sizes[kept])

    def split(
        self,
        frame: Any,
        batch: Hashable,
        value: pa.Array,
        newest: str,
        earlier: str,
        train: Hashable | None = None,
    ) -> Any:
        source = self.source(frame)
        grouping = Grouping.of(source, [batch], "batch")
        new = (match([value], grouping.keys, [batch], grouping.count) >= 0)[grouping.codes]
        old = ~new if train is None else ~new & read_train(source.column(train, "train"), train)
        return self.attach(frame, {newest: pa.array(new), earlier: pa.array(old)})

    def map(self, frame: Any, names: Sequence[Hashable], work: Callable[[Source], Result]) -> list[Result]:
        return [work(self.source(frame))]


def require_results(names: Sequence[Hashable], prefix: str, needed: Sequence[str] = EVIDENCE) -> None:
    text("prefix", prefix)
    for name in needed:
        if prefix + name not in names:
            raise RobustFrameError(
                f"The table has no column {prefix + name!r}. Run audit first, with {name!r} among its "
                "columns, and give the same prefix here."
            )


def require_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise RobustFrameError(
                f"Two columns are named {name!r}, which a Parquet file cannot hold. Rename one."
            )


def flagged_positions(source: Source, prefix: str) -> Ints:
    require_results(source.names, prefix)
    outlier, p_values, scores = (source.column(prefix + name, "prefix") for name in EVIDENCE)
    try:  # A round trip through another format may have made numbers or text of the flags.
        marks = outlier.cast(pa.bool_())
    except pa.ArrowException as error:
        raise RobustFrameError(f"Column {prefix + 'outlier'!r} must hold true and false. {error}") from None
    positions = np.flatnonzero(marks.fill_null(False).to_numpy(zero_copy_only=False))
    return positions[
        flags.by_evidence(to_floats(p_values.take(positions)), to_floats(scores.take(positions)))
    ]
