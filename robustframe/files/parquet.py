"""The audit file: flagged rows in Parquet, described by JSON in its footer."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from robustframe.columns.values import decoded, is_text
from robustframe.engine.status import STATUS_NAMES
from robustframe.files.storage import atomic_output, explained

FORMAT_VERSION = 1
FOOTER_KEY = b"robustframe"


class Findings(NamedTuple):
    """An audited frame, reduced to what its file holds."""

    flagged: pa.Table  # strongest evidence first
    status_counts: dict[str, int]


def write_findings(
    findings: Findings, destination: str | os.PathLike[str], details: Mapping[str, Any]
) -> None:
    """Write the file whole or not at all. `details` go into the footer beside the counts."""
    import pyarrow.parquet as pq  # Slow to import, and many audits write nothing.

    counts = findings.status_counts
    footer = {
        "format_version": FORMAT_VERSION,
        "rows": sum(counts.values()),
        "flagged": findings.flagged.num_rows,
        "status_counts": {name: counts[name] for name in STATUS_NAMES if name in counts},
        **details,
    }
    flagged = findings.flagged
    metadata = {**(flagged.schema.metadata or {}), FOOTER_KEY: json.dumps(footer)}
    table = pa.table(list(map(_stored, flagged.columns)), flagged.column_names, metadata=metadata)
    with atomic_output(destination) as stream, explained(f"Cannot write {os.fspath(destination)}"):
        pq.write_table(table, stream)


def _stored(column: pa.ChunkedArray) -> pa.Array:
    """One type for text, however it was held, so that the files of different days read as one dataset."""
    values = decoded(column.combine_chunks())
    return values.cast(pa.string()) if is_text(values.type) or pa.types.is_null(values.type) else values
