"""The file of a saved fit: a line with its version, JSON and Arrow streams, then a checksum.

docs/models.md describes the format. Every version keeps the form of the first line.
"""

import dataclasses
import datetime
import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from robustframe.columns.terms import restore_terms
from robustframe.engine.inference import GroupFits, Statistics
from robustframe.engine.models import Noise
from robustframe.engine.noise.horizons import Horizon, Horizons
from robustframe.engine.noise.pooling import Prior
from robustframe.engine.noise.ratios import Ratios, RatioTail
from robustframe.engine.noise.tails import Tail, Tails
from robustframe.engine.noise.zeros import Zeros
from robustframe.errors import RobustFrameError
from robustframe.files import storage
from robustframe.hosts.registry import LIBRARIES
from robustframe.model import packing
from robustframe.model.state import State
from robustframe.options import SKEWS, Options
from robustframe.pipeline.plan import KeyedModels, Learned
from robustframe.pipeline.summaries import Summaries

Part = TypeVar("Part")

FORMAT_VERSION = 2

_MAGIC = b"robustframe fit "
_FIRST_LINE = re.compile(_MAGIC + rb"(\d{1,9})\n")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# These belong to the machine and the terminal, not to the fit.
_NOT_SAVED = ("threads", "progress")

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
    summaries, fallback = state.summaries, state.learned.fallback
    extras = {
        **summaries.fits.statistics._asdict(),
        "flagged": summaries.flagged,
        "fell_back": summaries.fell_back,
    }
    parts: list[bytes | pa.Buffer] = [
        b"%b%d\n" % (_MAGIC, FORMAT_VERSION),
        json.dumps(_describe(state), default=_to_json).encode() + b"\n",
        packing.pack(KeyedModels(summaries.keys, summaries.fits.models), extras),
        b"" if fallback is None else packing.pack(fallback, {}),
    ]
    checksum = hashlib.sha256()
    with storage.atomic_output(path) as stream:
        for part in parts:
            checksum.update(part)
            stream.write(part)
        stream.write(checksum.digest())


def _describe(state: State) -> dict[str, Any]:
    options = dataclasses.asdict(state.options)
    return {
        "library": state.library,
        "options": {name: value for name, value in options.items() if name not in _NOT_SAVED},
        "terms": state.terms.state(),
        "noise": {name: part for name, part in vars(state.learned.noise).items() if name != "misfit"},
    }


def _to_json(label: object) -> object:
    """A pandas column's label may be a numpy number or a date."""
    if isinstance(label, np.integer | np.floating):
        return label.item()
    if isinstance(label, datetime.date):
        return {"timestamp" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    raise RobustFrameError(
        f"A fit of a column labelled {label!r} cannot be saved. Give the column a name as text."
    )


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_json, value))
    if isinstance(value, dict):
        return (
            datetime.date.fromisoformat(value["date"])
            if "date" in value
            else pd.Timestamp(value["timestamp"])
        )
    return value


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
    options = Options.parse(**{name: _from_json(value) for name, value in description["options"].items()})
    terms = restore_terms(description["terms"], options)
    width = len(terms.names)

    (keys, models), extras = packing.unpack(streams, version, len(options.by), width, summarised=True)
    flagged, fell_back = extras.pop("flagged"), extras.pop("fell_back")
    summaries = Summaries(keys, GroupFits(models, Statistics(**extras)), flagged, fell_back)
    fallback = (
        None
        if options.fallback is None
        else packing.unpack(streams, version, len(options.fallback), width)[0]
    )
    return State(library, options, terms, Learned(_noise(**description["noise"]), fallback), summaries)


def _noise(
    spread: float,
    skew: float,
    prior: list[float] | None,
    step: float = 0.0,
    zeros: list[float] | None = None,
    tails: Sequence[Any] = (None, None),
    ratios: Sequence[Any] = (None, None, False, 0.0),
    sign: int = 0,
    stops_at_zero: bool = False,
    horizons: Sequence[Any] = (None, None),
) -> Noise:
    """Version 1 has only the first three parts. Under the defaults of the others, it scores as it did."""
    if (
        not 0.0 <= spread <= 1.0
        or skew not in SKEWS.values()
        or not 0.0 <= step < math.inf
        or sign not in (-1, 0, 1)
    ):
        raise ValueError("the spread, skew, step or sign is out of range")
    (low, high), (small, large, spares_zeros, divisor) = tails, ratios
    return Noise(
        spread,
        skew,
        _part(Prior, prior),
        step,
        _part(Zeros, zeros, "level", "slope"),
        Tails(_part(Tail, low), _part(Tail, high)),
        Ratios(
            _part(RatioTail, small, "start"),
            _part(RatioTail, large, "start"),
            bool(spares_zeros),
            float(divisor),
        ),
        sign,
        bool(stops_at_zero),
        Horizons(*(_part(Horizon, side) for side in horizons)),
    )


def _part(kind: Callable[..., Part], numbers: list[float] | None, *signed: str) -> Part | None:
    """A named tuple of finite numbers, all positive but the `signed`. A NaN would let every row pass."""
    if numbers is None:
        return None
    part: Any = kind(*map(float, numbers))
    for name, value in part._asdict().items():
        if not math.isfinite(value) or (value <= 0.0 and name not in signed):
            raise ValueError(f"the noise's {name} is out of range")
    return cast(Part, part)
