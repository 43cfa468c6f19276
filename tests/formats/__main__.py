"""Write the folder `released`: python -m tests.formats

Commit 46706d0 of robustframe wrote its files. They stand for users' stores, and are never made again.
"""

import datetime
import json
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

from tests.formats.hashed import CASES, HASHES, hashes
from tests.formats.stores import CHECKS, STORE, day, night


@contextmanager
def clock(module, number, hour):
    """The store is dated in the past, so that it is older than any run of a test."""
    time = day(number + 1).to_pydatetime().replace(hour=hour, tzinfo=datetime.UTC)
    stopped = SimpleNamespace(UTC=datetime.UTC, datetime=SimpleNamespace(now=lambda zone: time))
    with mock.patch(f"robustframe.checks.{module}.datetime", stopped):
        yield


if STORE.parent.exists():
    raise SystemExit("These files stand for a release, and must not be written again.")

for name, (runs, options, is_accepted) in CHECKS.items():
    for number, table in runs:
        with clock("running", number, hour=5):
            result = night(STORE, name, number, table, run_id=f"night {number}", **options)
    if is_accepted:
        with clock("acceptance", number, hour=9):
            result.accept(note="looked into")

HASHES.write_text(json.dumps({case: hashes(case) for case in CASES}, indent=1) + "\n")
