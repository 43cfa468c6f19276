"""The entries that a run adds to the footer of its audit file. docs/store.md describes them."""

import datetime
import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from robustframe.engine.noise.model import Noise
from robustframe.formats.anomalies import Anomaly, write_anomaly
from robustframe.formats.noise import summarise_noise
from robustframe.formats.stored_options import write_options
from robustframe.options import Options

Footer: TypeAlias = Mapping[str, Any]

# These are copied from the summary of a check's result. Its path is not, since a file may move.
_SUMMARY_ENTRIES = (
    *("name", "run_id", "time", "status", "rows", "checked", "flagged", "accepted", "new"),
    *("status_counts", "load", "size", "failures", "reasons", "notes"),
)


def run_options(
    options: Options, batch: Hashable | None, max_flagged: float, min_checked: float, key: Sequence[Hashable]
) -> dict[str, Any]:
    """The entry `options` as it reads back from JSON, so that it can be compared with a stored one."""
    rules = {"batch": batch, "max_flagged": max_flagged, "min_checked": min_checked, "key": key}
    text = json.dumps(write_options(options) | rules, default=str)  # A pandas label may be a date.
    return dict(json.loads(text))


def run_footer(
    summary: Mapping[str, Any],
    *,
    options: Mapping[str, Any],
    noise: Noise,
    findings: Sequence[Anomaly],
    digest: str,
    as_of: datetime.datetime,
    backfill: bool,
    arrivals: Sequence[datetime.datetime],
    sample: Sequence[str],
) -> dict[str, Any]:
    """`options` are those from `run_options`."""
    return {
        **{entry: summary[entry] for entry in _SUMMARY_ENTRIES},
        "prefix": options["prefix"],
        "options": options,
        "learned": summarise_noise(noise),
        "findings": [write_anomaly(finding) for finding in findings],
        "digest": digest,
        "as_of": as_of.isoformat(),
        "backfill": backfill,
        "arrivals": [time.isoformat() for time in arrivals],
        "sample": sample,
    }


def without_verdict(run: Footer, columns: Sequence[str]) -> Footer:
    """How the rows were found. Without a verdict and a run id, no store takes the file for a run."""
    options = run["options"] | {"columns": list(columns)}
    return {"prefix": run["prefix"], "time": run["time"], "learned": run["learned"], "options": options}
