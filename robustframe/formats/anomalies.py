"""The findings of a run, other than rows, as its footer and its acceptance hold them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# The kinds of finding that have rules of their own. An onset is the first load of what may become a change.
CHANGE, ONSET, REVISED = "change", "onset", "revised"
# The subject of a change that most groups took together.
ALL_GROUPS = "all groups"


class Anomaly(NamedTuple):
    """Something other than a single row that can be accepted."""

    kind: str
    subject: str  # the load or the groups that it concerns
    value: float  # how far it went
    since: float = 0.0  # when a change began, in seconds since 1970
    text: str = ""
    negated: bool = False  # whether its factor is below zero, where the value is that factor's logarithm


def write_anomaly(anomaly: Anomaly) -> dict[str, Any]:
    return {
        "kind": anomaly.kind,
        "subject": anomaly.subject,
        "value": anomaly.value,
        "since": anomaly.since,
        "text": anomaly.text,
        "negated": anomaly.negated,
    }


def read_anomaly(entries: Mapping[str, Any]) -> Anomaly:
    return Anomaly(
        kind=entries["kind"],
        subject=entries["subject"],
        value=entries["value"],
        since=entries.get("since", 0.0),
        text=entries.get("text", ""),
        negated=entries.get("negated", False),
    )
