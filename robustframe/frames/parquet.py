"""The audit file: flagged rows in Parquet, described by JSON in its footer."""

import json
import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from robustframe.engine.status import STATUS_NAMES
from robustframe.frames.host import Findings
from robustframe.frames.storage import atomic_output
from robustframe.frames.values import is_text

FORMAT_VERSION = 1
FOOTER_KEY = b"robustframe"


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
    schema = findings.flagged.schema
    metadata = {**(schema.metadata or {}), FOOTER_KEY: json.dumps(footer)}
    table = findings.flagged.cast(pa.schema([field.with_type(_stored(field.type)) for field in schema]))
    with atomic_output(destination) as stream:
        pq.write_table(table.replace_schema_metadata(metadata), stream)


def _stored(kind: pa.DataType) -> pa.DataType:
    """One type for text, however it was held, so that the files of different days read as one dataset."""
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return pa.string() if is_text(kind) or pa.types.is_null(kind) else kind
