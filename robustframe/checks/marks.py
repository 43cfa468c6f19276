"""Which flagged rows were accepted, and which are new. A row is accepted with its value, not for good."""

import os
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from robustframe.checks.keys import Keys, among, key_columns
from robustframe.checks.past import Past
from robustframe.checks.ratios import audited_ratios
from robustframe.checks.rules import Rules
from robustframe.columns.keys import digests
from robustframe.columns.source import Source
from robustframe.columns.values import is_number, is_text, to_floats
from robustframe.errors import RobustFrameError
from robustframe.formats.acceptance_file import accepted_rows
from robustframe.formats.hashes import Hashes, row_hashes
from robustframe.hosts.registry import memory_table_of
from robustframe.kernels.views import Bools
from robustframe.pipeline.audit import Audit

# A key without a value does not vouch for one that is this many times the expected one, as 999999999 may be.
_ABSURD = 1e4


class Listed(NamedTuple):
    """The rows of the option `accept`."""

    keys: Keys
    values: pa.Array | None  # of y, where the list has that column


class FlagMarks(NamedTuple):
    """For each flagged row."""

    hashes: Hashes  # of its key and its values
    accepted: Bools
    new: Bools | None  # None without key and store
    # For each key that was listed without a value: its hash, and that of its row when it was first accepted.
    pinned: Hashes


def mark_names(rules: Rules) -> tuple[str, ...]:
    """The Boolean columns that flagged rows get, after the prefix."""
    if rules.key and rules.store is not None:
        return ("accepted", "new")
    return ("accepted",) if rules.key or rules.store is not None else ()


def read_listed(accept: object, key: Sequence[Hashable], y: Hashable) -> Listed:
    """From a frame or a file."""
    try:
        if isinstance(accept, str | os.PathLike):
            key, y = [str(name) for name in key], str(y)
            source = Source.of(_read_file(accept, key, y))
        else:
            source = memory_table_of(accept).whole
    except RobustFrameError as error:
        hint = "" if isinstance(accept, str | os.PathLike) else " The path of a file will do too."
        raise RobustFrameError(f"accept: {error}{hint}") from None
    values = _numbers(key_columns(source, [y], "accept")[0]) if y in source.names else None
    return Listed(key_columns(source, key, "accept"), values)


def _read_file(location: str | os.PathLike[str], key: Sequence[str], y: str) -> pa.Table:
    from robustframe.files.reading import read_keys  # It imports DuckDB, and most checks read no file.

    with suppress(RobustFrameError):
        return read_keys(location, [*key, y])
    return read_keys(location, key)


def _numbers(column: pa.Array) -> pa.Array:
    """In single precision, which any file has kept. What is no number is null."""
    if is_text(column.type):
        numbers = pd.to_numeric(column.to_numpy(zero_copy_only=False), errors="coerce")
    else:
        numbers = to_floats(column) if is_number(column.type) else np.full(len(column), np.nan)
    with np.errstate(over="ignore"):
        return pa.array(np.asarray(numbers, np.float32), from_pandas=True)


def mark(
    audit: Audit,
    flagged: Source,
    columns: Sequence[Hashable],
    rules: Rules,
    listed: Listed | None,
    past: Past,
) -> FlagMarks:
    """`columns` are those that the flags depend on."""
    hashes, keys = row_hashes(flagged, [*columns, *rules.key]), key_columns(flagged, rules.key, "key")
    accepted = np.isin(hashes, accepted_rows(past.acceptances))
    pinned = past.state.pinned
    if listed is not None:
        with_value, by_key = _on_list(audit, flagged, keys, rules.key, listed)
        pinned = _pin(pinned, digests(keys, flagged.length)[by_key], hashes[by_key])
        accepted |= with_value | (by_key & np.isin(hashes, pinned[:, 1]))
    new = _new(keys, rules.key, past.flagged) if "new" in mark_names(rules) else None
    return FlagMarks(hashes, accepted, new, pinned)


def _pin(pinned: Hashes, keys: Hashes, rows: Hashes) -> Hashes:
    """The pinned pairs, and those of the keys that have none yet."""
    unpinned = ~np.isin(keys, pinned[:, 0])
    return np.concatenate([pinned, np.column_stack([keys[unpinned], rows[unpinned]])])


def _on_list(
    audit: Audit, flagged: Source, keys: Keys, names: Sequence[Hashable], listed: Listed
) -> tuple[Bools, Bools]:
    """The rows that are listed with their value, and those that are listed by their key alone."""
    y = audit.plan.terms.y_columns[0]
    with_value, alone = np.zeros(flagged.length, np.bool_), listed.keys
    if listed.values is not None:
        values = _numbers(key_columns(flagged, [y], "y")[0])
        with_value = among([*keys, values], [*listed.keys, listed.values], [*names, y])
        alone = [key.filter(listed.values.is_null()) for key in listed.keys]
    ratios = audited_ratios(audit, flagged)
    # Where zero was expected, every value has an infinite ratio.
    absurd = (np.abs(ratios) >= _ABSURD) & (to_floats(flagged.column(audit.options.prefix + "fitted")) > 0)
    return with_value, among(keys, alone, names) & ~absurd


def _new(keys: Keys, names: Sequence[Hashable], before: pa.Table | None) -> Bools:
    # Where the key has changed its name or its type since, every flag is new.
    with suppress(RobustFrameError):
        if before is not None:
            return ~among(keys, key_columns(Source.of(before), list(map(str, names)), "key"), names)
    return np.ones(len(keys[0]), np.bool_)
