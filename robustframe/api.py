"""The public functions. Each takes a frame and hands it to the adapter of its library."""

import os
from collections.abc import Hashable
from typing import TypeVar, Unpack, cast

from robustframe.errors import RobustFrameError
from robustframe.files.parquet import write_findings
from robustframe.hosts.registry import host_of
from robustframe.options import PREFIX, Keywords, Names, Options

Frame = TypeVar("Frame")

_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xls", ".html", ".csv.gz")


def audit(frame: Frame, y: Hashable, x: Names | None = None, **options: Unpack[Keywords]) -> Frame:
    """Fit `y` on `x` in each group of `by`, and return every row with its result columns.

    The input is not changed. A row that could not be checked has a null flag, and a status that says why.
    docs/reference.md lists the options and the columns.

    >>> import robustframe as rf
    >>> votes = rf.datasets.election()
    >>> audited = rf.audit(votes, "votes", "valid_votes", by="municipality")
    >>> len(audited) == len(votes), audited.columns[-2:].tolist()
    (True, ['robust_outlier', 'robust_status'])
    """
    return cast(Frame, host_of(frame).audit(frame, Options.parse(y, x, **options)))


def flagged(frame: Frame, *, prefix: str = PREFIX) -> Frame:
    """The flagged rows of an audited frame, strongest evidence first."""
    return cast(Frame, host_of(frame).flagged(frame, prefix))


def write_flagged(frame: Frame, path: str | os.PathLike[str], *, prefix: str = PREFIX) -> Frame:
    """Write the flagged rows of an audited frame to one Parquet file, and return the frame.

    `path` is local, or a URI that pyarrow's file systems take. The file appears whole or not at all.
    """
    if str(path).lower().endswith(_OTHER_FORMATS):
        raise RobustFrameError(
            "path: write_flagged writes Parquet, so end the name in .parquet. "
            "For another format, give flagged(frame) to your library's own writer."
        )
    write_findings(host_of(frame).findings(frame, prefix), path, {"prefix": prefix})
    return frame
