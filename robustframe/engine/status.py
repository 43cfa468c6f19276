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
    TOO_SPARSE = 6


STATUS_NAMES = tuple(status.name.lower() for status in Status)
LAST_CHECKED = Status.FALLBACK
CHECKED_STATUSES = STATUS_NAMES[: LAST_CHECKED + 1]
STATUS_MEANINGS = {
    "ok": "Compared with the other rows of its group.",
    "fallback": "Its group is too small, so it was compared with a coarser one.",
    "missing": "The value, a predictor or the time is empty or unusable, or a predictor is infinite.",
    "too_few_rows": "The group is too small to fit. The option fallback uses a coarser one.",
    "unidentified": "No other row can judge it, as with the only row of a category.",
    "unknown_group": "Its group is not among the rows that were fitted.",
    "too_sparse": "Its series is mostly zero, and its other values come at no foreseeable time.",
}
