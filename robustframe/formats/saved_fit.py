"""The file of a saved fit: a line with its version, JSON and Arrow streams, then a checksum.

docs/models.md describes the format. Every version keeps the form of the first line.
"""

import hashlib
import json
import os
import re
from typing import Any

import pandas as pd
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.files import storage
from robustframe.formats.noise import read_noise, write_noise
from robustframe.formats.saved_groups import read_fallback, read_groups, write_fallback, write_groups
from robustframe.formats.saved_terms import read_terms, write_terms
from robustframe.formats.stored_options import read_options, write_label, write_options
from robustframe.hosts.registry import LIBRARIES
from robustframe.pipeline.fit_state import State
from robustframe.pipeline.plan import Learned

FORMAT_VERSION = 3

_MAGIC = b"robustframe fit "
_FIRST_LINE = re.compile(_MAGIC + rb"(\d{1,9})\n")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# What reading may raise where a file has a good checksum and was still not written by `save`.
_MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
    RecursionError,
    OSError,
    pa.ArrowException,
)


def save(state: State, path: str | os.PathLike[str]) -> None:
    description = {
        "library": state.library,
        "options": write_options(state.options),
        "terms": write_terms(state.terms),
        "noise": write_noise(state.learned.noise),
    }
    fallback = state.learned.fallback
    parts: list[bytes | pa.Buffer] = [
        b"%b%d\n" % (_MAGIC, FORMAT_VERSION),
        json.dumps(description, default=write_label).encode() + b"\n",
        write_groups(state.summaries),
        b"" if fallback is None else write_fallback(fallback),
    ]
    checksum = hashlib.sha256()
    with storage.atomic_output(path) as stream:
        for part in parts:
            checksum.update(part)
            stream.write(part)
        stream.write(checksum.digest())


def load(path: str | os.PathLike[str]) -> State:
    filesystem, location = storage.resolve(path)
    failure = f"Cannot load {storage.shown(path)}"
    with storage.explained(failure), filesystem.open_input_file(location) as file:
        # The first line comes alone, or a large file of another kind would be read whole.
        first_line = _FIRST_LINE.match(file.read(64))
        content = file.read_at(file.size(), 0) if first_line else b""
    if first_line is None:
        raise RobustFrameError(f"{failure}: it is not a file that Fit.save wrote, or its start is damaged.")

    body, version = memoryview(content)[:-_CHECKSUM_BYTES], int(first_line[1])
    intact = hashlib.sha256(body).digest() == content[-_CHECKSUM_BYTES:]
    if version > FORMAT_VERSION:
        raise RobustFrameError(
            f"{failure}: it has format version {version}, which is newer than this robustframe's "
            f"{FORMAT_VERSION}. Upgrade robustframe{'' if intact else ', unless the file is damaged'}."
        )
    try:
        if not intact:
            raise ValueError("its checksum does not match")
        end = content.index(b"\n", first_line.end()) + 1
        return _restore(json.loads(content[first_line.end() : end]), pa.BufferReader(body[end:]), version)
    except _MALFORMED as error:
        raise RobustFrameError(
            f"{failure}: the file is damaged ({error!s:.300}). Restore a copy, or fit and save again."
        ) from None


def _restore(description: dict[str, Any], streams: pa.BufferReader, version: int) -> State:
    library = description["library"]
    if library not in LIBRARIES:
        raise ValueError(f"there is no library {library!r}")
    pa.array(pd.interval_range(0, 1))  # Only on first use does pandas teach Arrow its Interval and Period.
    options = read_options(description["options"])
    terms = read_terms(description["terms"], options)
    width, coarser = len(terms.names), options.fallback
    summaries = read_groups(streams, version, len(options.by), width)
    fallback = None if coarser is None else read_fallback(streams, version, len(coarser), width)
    learned = Learned(noise=read_noise(description["noise"], version), fallback=fallback)
    return State(library=library, options=options, terms=terms, learned=learned, summaries=summaries)
