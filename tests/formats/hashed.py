"""Columns of every type, and the hashes of them that a store keeps."""

import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from robustframe.checks.loads import Loads
from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.formats.hashes import digest_of, row_hashes

HASHES = Path(__file__).with_name("released") / "hashes.json"

_TEXT = ["", "a", "007", "Zürich 投票", None]
_DAYS = [dt.date(2025, 3, 1), dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2200, 1, 1), None]
_TICKS = [0, 1, -1, 1_740_787_200, None]
_DECIMALS = ["0", "7", "-0.1", "12345.67"]
_LONG_DECIMALS = ["7", "0.1", "12345678901234567890.123456789", "9223372036854775809"]

COLUMNS = {
    "int8": pa.array([0, 7, -1, 127, None], pa.int8()),
    "int64": pa.array([0, 7, -(2**63), 2**53 + 1, None]),
    "uint64": pa.array([0, 7, 2**63, 2**64 - 1, None], pa.uint64()),
    "whole floats": pa.array([0.0, 7.0, -1.0, 2.0**53, None]),
    "fractions": pa.array([0.1, 0.1 + 1e-12, -1234.5678, 5e-324, 1e300]),
    "special floats": pa.array([float("nan"), -0.0, float("inf"), float("-inf"), None]),
    "float32": pa.array([0.1, 7.0, -0.0, float("nan"), None], pa.float32()),
    "decimal": pa.array([*map(Decimal, _DECIMALS), None], pa.decimal128(10, 2)),
    "long decimal": pa.array([*map(Decimal, _LONG_DECIMALS), None], pa.decimal128(38, 9)),
    "boolean": pa.array([True, False, None, True, False]),
    "null": pa.nulls(5),
    "text": pa.array(_TEXT),
    "large text": pa.array(_TEXT, pa.large_string()),
    "category of text": pa.array(_TEXT).dictionary_encode(),
    "category of numbers": pa.array([0, 7, 7, -1, None]).dictionary_encode(),
    "binary": pa.array([b"", b"a", b"\x00\xff", b"007", None]),
    "uuid": pa.array([*(uuid.UUID(int=3**n).bytes for n in (0, 1, 40, 80)), None], pa.uuid()),
    "date32": pa.array(_DAYS, pa.date32()),
    "date64": pa.array(_DAYS, pa.date64()),
    "timestamp in seconds": pa.array(_TICKS, pa.timestamp("s")),
    "timestamp in nanoseconds": pa.array(_TICKS, pa.timestamp("ns")),
    "timestamp in UTC": pa.array(_TICKS, pa.timestamp("ms", "UTC")),
    "timestamp in Tokyo": pa.array(_TICKS, pa.timestamp("ms", "Asia/Tokyo")),
    "time of day": pa.array([dt.time(0), dt.time(5, 30), dt.time(12), dt.time(23, 59, 59, 999), None]),
    "duration": pa.array(_TICKS, pa.duration("s")),
    "list": pa.array([[], [1], [1, 2], [None], None]),
}
# Each column alone, and all together, since the mixing of columns is part of a hash.
CASES = {**{name: [name] for name in COLUMNS}, "all columns": list(COLUMNS)}


def hashes(case):
    names = CASES[case]
    source = Source.of(pa.table(COLUMNS))
    found = {
        "rows": row_hashes(source, names),
        "table": [digest_of(source, names)],
        "keys": digests([COLUMNS[name] for name in names], source.length),
    }
    if case in COLUMNS:
        found["loads"] = Loads(case, COLUMNS[case], [1] * source.length, None, 0).hashes
    return {kind: " ".join(f"{each:016x}" for each in values) for kind, values in found.items()}
