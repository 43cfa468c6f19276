"""What robustframe asks of a frame library, and how a library of frames in memory provides it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.engine import flags
from robustframe.engine.options import Options
from robustframe.errors import RobustFrameError
from robustframe.frames import stages
from robustframe.frames.results import Column
from robustframe.frames.source import Source
from robustframe.frames.values import decoded, to_floats
from robustframe.kernels.views import Ints

# The result columns from which flagged rows are picked and ordered.
EVIDENCE = ("outlier", "p_value", "score")


class Findings(NamedTuple):
    """An audited frame, reduced to what its file holds."""

    flagged: pa.Table  # strongest evidence first
    status_counts: dict[str, int]


class Host(ABC):
    @abstractmethod
    def audit(self, frame: Any, options: Options) -> Any: ...

    @abstractmethod
    def flagged(self, frame: Any, prefix: str) -> Any: ...

    @abstractmethod
    def findings(self, frame: Any, prefix: str) -> Findings: ...


class EagerHost(Host):
    """A library whose frames are in memory and have an order."""

    name: str

    @abstractmethod
    def source(self, frame: Any) -> Source: ...

    @abstractmethod
    def attach(self, frame: Any, columns: dict[str, Column]) -> Any:
        """A new frame with these columns after its own."""

    @abstractmethod
    def take(self, frame: Any, positions: Ints) -> Any: ...

    @abstractmethod
    def export(self, frame: Any, positions: Ints) -> pa.Table:
        """These rows with all their columns, in types that do not depend on which rows they are."""

    @abstractmethod
    def from_arrow(self, table: pa.Table) -> Any: ...

    def audit(self, frame: Any, options: Options) -> Any:
        return self.attach(frame, stages.audit(self.source(frame), options))

    def flagged(self, frame: Any, prefix: str) -> Any:
        return self.take(frame, flagged_positions(self.source(frame), prefix))

    def findings(self, frame: Any, prefix: str) -> Findings:
        source = self.source(frame)
        require_results(source.names, prefix, (*EVIDENCE, "status"))
        counts = pc.value_counts(decoded(source.column(prefix + "status", "prefix")).cast(pa.large_string()))
        status_counts = {entry["values"]: entry["counts"] for entry in counts.to_pylist()}
        return Findings(self.export(frame, flagged_positions(source, prefix)), status_counts)


def require_results(names: Sequence[Hashable], prefix: str, needed: Sequence[str] = EVIDENCE) -> None:
    for name in needed:
        if prefix + name not in names:
            raise RobustFrameError(
                f"The table has no column {prefix + name!r}. Run audit first, with {name!r} among its columns, "
                "and give the same prefix here."
            )


def flagged_positions(source: Source, prefix: str) -> Ints:
    require_results(source.names, prefix)
    outlier, p_values, scores = (source.column(prefix + name, "prefix") for name in EVIDENCE)
    positions = np.flatnonzero(outlier.cast(pa.bool_()).fill_null(False).to_numpy(zero_copy_only=False))
    return positions[
        flags.by_evidence(to_floats(p_values.take(positions)), to_floats(scores.take(positions)))
    ]
