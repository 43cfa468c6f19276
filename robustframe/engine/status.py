"""Whether a row or a group was checked, and if not, why."""

import enum


class Status(enum.IntEnum):
    """Users see the lower-case name. Saved fits hold the number."""

    OK = 0
    FALLBACK = 1
    MISSING = 2
    TOO_FEW_ROWS = 3
    UNIDENTIFIED = 4
    UNKNOWN_GROUP = 5


STATUS_NAMES = tuple(status.name.lower() for status in Status)
LAST_CHECKED = Status.FALLBACK
