"""Rows told apart by `key`: those that share one, and those that are on a list from outside the table."""

import uuid
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustframe.columns.keys import digests, match
from robustframe.columns.source import Source
from robustframe.columns.values import decoded, is_number, is_text
from robustframe.errors import RobustFrameError
from robustframe.hosts.table import Table
from robustframe.kernels.views import Bools, Ints
from robustframe.pipeline.plan import Judged

Keys = Sequence[pa.Array]


class Duplicates(NamedTuple):
    """The rows that count and whose key another row has too."""

    rows: int = 0
    example: tuple[object, ...] = ()
    across_loads: bool = False  # no two of them share a key: the other rows are all earlier ones


class Strays(NamedTuple):
    """The accepted keys that no row of the table has."""

    number: int = 0
    example: tuple[object, ...] = ()


def find_strays(table: Table, key: Sequence[Hashable], listed: Keys) -> Strays:
    found = np.zeros(len(listed[0]), np.bool_)
    for part in table.fold(key, partial(_present, listed, key)):
        found |= part
    strays = np.flatnonzero(~found)
    return Strays(len(strays), tuple(column[strays[0]].as_py() for column in listed) if len(strays) else ())


def _present(listed: Keys, key: Sequence[Hashable], source: Source) -> Bools:
    keys = key_columns(source, key, "key")
    if not source.length or not len(listed[0]):
        return np.zeros(len(listed[0]), np.bool_)
    return match(keys, _alike(listed, keys, key), key, len(listed[0])) >= 0


def find_duplicates(table: Table, key: Sequence[Hashable], judged: Judged | None) -> Duplicates:
    """Among the rows that are `judged`, or among all."""
    repeated, counts, _ = table.count_by(key, "key", least=2)
    if judged is not None and len(counts):
        found = table.fold([*key, *judged.names], partial(_occurrences, repeated, key, judged))
        counts = np.bincount(np.concatenate(found), minlength=len(counts))
    if not counts.any():
        return Duplicates()
    # The digests pick the same example on every engine.
    shown = int(np.lexsort((digests(repeated, len(counts)), counts))[-1])
    example = tuple(column[shown].as_py() for column in repeated)
    return Duplicates(int(counts.sum()), example, bool(counts.max() == 1))


def _occurrences(repeated: Keys, key: Sequence[Hashable], judged: Judged, source: Source) -> Ints:
    counted = judged.test(source)
    keys = [column.filter(counted) for column in key_columns(source, key, "key")]
    positions = match(repeated, keys, key, len(keys[0]))
    return positions[positions >= 0]


def key_columns(source: Source, key: Sequence[Hashable], role: str) -> Keys:
    columns = (source.column(name, role) for name in key)
    # Arrow has few kernels for string views.
    return [decoded(c.cast(pa.large_string()) if is_text(c.type) else c) for c in columns]


def among(keys: Keys, listed: Keys, names: Sequence[Hashable]) -> Bools:
    """Whether each row of `keys` is among the `listed` ones, which may have lost their types in a file."""
    length = len(keys[0])
    if not length or not len(listed[0]):
        return np.zeros(length, np.bool_)
    return match(_alike(listed, keys, names), keys, names, length) >= 0


def _alike(listed: Keys, keys: Keys, names: Sequence[Hashable]) -> Keys:
    return [
        _converted(column, like.type, name) for column, like, name in zip(listed, keys, names, strict=True)
    ]


def _converted(column: pa.Array, kind: pa.DataType, name: Hashable) -> pa.Array:
    """Only the listed keys change type: the number 7 stands for the text 7, and never for 007."""
    if is_text(column.type) == is_text(kind) or pa.types.is_null(kind):
        return column
    try:
        return column.cast(pa.string()) if is_text(kind) else _parsed(column.cast(pa.string()), kind)
    except (pa.ArrowException, ValueError) as error:
        raise RobustFrameError(
            f"the keys in column {name!r} do not read as the table's {kind}. {error}"
        ) from None


def _parsed(text: pa.Array, kind: pa.DataType) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if kind == pa.uuid():
        return pa.array([uuid.UUID(value).bytes if value else None for value in text.to_pylist()], kind)
    text = pc.if_else(pc.equal(text, ""), None, text)
    if is_number(kind):  # pandas writes 7.0 for the integers of a column with a null.
        text = pc.replace_substring_regex(text, r"\.0*$", "")
    return text.cast(pa.timestamp("us") if pa.types.is_date(kind) else kind)
