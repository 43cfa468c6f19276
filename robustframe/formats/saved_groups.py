"""The groups of a saved fit: an Arrow stream with a row for each, of its keys and its arrays.

Kernels check no bounds, so every type, shape and index that comes back is checked here.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustframe.engine.inference import GroupFits, Statistics
from robustframe.engine.models import Models
from robustframe.engine.status import Status
from robustframe.pipeline.plan import KeyedModels
from robustframe.pipeline.summaries import Summaries

_GROUP_STATUSES = (Status.OK, Status.TOO_FEW_ROWS, Status.UNIDENTIFIED)


def write_groups(summaries: Summaries) -> pa.Buffer:
    statistics = summaries.fits.statistics
    arrays = {
        **_model_arrays(summaries.fits.models),
        "std_errors": statistics.std_errors,
        "r_squared": statistics.r_squared,
        "own_noise": statistics.own_noise,
        "noise_dof": statistics.noise_dof,
        "at_floor": statistics.at_floor,
        "flagged": summaries.flagged,
        "fell_back": summaries.fell_back,
    }
    return _write_stream(summaries.keys, arrays)


def write_fallback(fallback: KeyedModels) -> pa.Buffer:
    return _write_stream(fallback.keys, _model_arrays(fallback.models))


def _model_arrays(models: Models) -> dict[str, NDArray[Any]]:
    return {
        "status": models.status,
        "rows": models.rows,
        "ranks": models.ranks,
        "columns": models.columns,
        "origins": models.origins,
        "centres": models.centres,
        "spreads": models.spreads,
        "line": models.line,
        "judge": models.judge,
        "scale": models.scale,
        "envelope": models.envelope,
        "converged": models.converged,
        "noise": models.noise,
        "unit": models.unit,
        "rounding": models.rounding,
        "least_size": models.least_size,
        "usual_zeros": models.usual_zeros,
        "factors": models.factors,
        "null": models.null,
    }


def _write_stream(keys: Sequence[pa.Array], arrays: Mapping[str, NDArray[Any]]) -> pa.Buffer:
    """The keys come first, and then each array as a list of fixed size."""
    columns = {f"key{j}": key for j, key in enumerate(keys)}
    for name, array in arrays.items():
        columns[name] = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), math.prod(array.shape[1:]))
    batch, sink = pa.record_batch(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def read_groups(streams: pa.BufferReader, version: int, keys: int, width: int) -> Summaries:
    """The next stream's groups, with models of `width` coefficients. Raises ValueError or KeyError."""
    (batch,) = pa.ipc.open_stream(streams)
    fitted, array = _read_models(batch, version, keys, width), partial(_read_array, batch)
    statistics = Statistics(
        std_errors=array("std_errors", np.float64, width),
        r_squared=array("r_squared", np.float64),
        own_noise=array("own_noise", np.float64),
        noise_dof=array("noise_dof", np.float64),
        at_floor=array("at_floor", np.bool_),
    )
    return Summaries(
        keys=fitted.keys,
        fits=GroupFits(models=fitted.models, statistics=statistics),
        flagged=array("flagged", np.int64),
        fell_back=array("fell_back", np.bool_),
    )


def read_fallback(streams: pa.BufferReader, version: int, keys: int, width: int) -> KeyedModels:
    (batch,) = pa.ipc.open_stream(streams)
    return _read_models(batch, version, keys, width)


def _read_models(batch: pa.RecordBatch, version: int, keys: int, width: int) -> KeyedModels:
    batch.validate(full=True)
    array = partial(_read_array, batch)
    models = Models(
        status=array("status", np.int8),
        rows=array("rows", np.int64),
        ranks=array("ranks", np.int64),
        columns=array("columns", np.int64, width),
        origins=array("origins", np.float64, width),
        centres=array("centres", np.float64, width + 1),
        spreads=array("spreads", np.float64, width + 1),
        line=array("line", np.float64, width + 1),
        judge=array("judge", np.float64, width + 1),
        scale=array("scale", np.float64),
        envelope=array("envelope", np.float64),
        converged=array("converged", np.bool_),
        noise=array("noise", np.float64),
        unit=array("unit", np.float64),
        rounding=array("rounding", np.float64),
        least_size=array("least_size", np.float64),
        # Version 1 set no zeros apart.
        usual_zeros=np.zeros(len(batch), np.bool_) if version == 1 else array("usual_zeros", np.bool_),
        factors=array("factors", np.float64, width * width),
        null=array("null", np.float64, 2, 3),
    )
    if (np.sort(models.columns, axis=1) != np.arange(width)).any():
        raise ValueError("a group's order of the terms is not an order of them")
    possible_ranks = (models.ranks >= 0) & (models.ranks <= width)
    if not (possible_ranks & np.isin(models.status, _GROUP_STATUSES)).all():
        raise ValueError("a group's rank or status is out of range")
    if keys == 0 and len(models) > 1:
        raise ValueError("there are several groups and no keys")
    return KeyedModels(keys=[batch.column(f"key{j}") for j in range(keys)], models=models)


def _read_array(batch: pa.RecordBatch, name: str, kind: type, *shape: int) -> NDArray[Any]:
    """`shape` is that of one group's entry."""
    column = batch.column(name)
    expected = pa.list_(pa.from_numpy_dtype(kind), math.prod(shape))
    if column.type != expected or column.null_count or column.flatten().null_count:
        raise ValueError(f"{name!r} is not a {expected} without nulls")
    # A copy is writable, and so of the type for which the kernels were compiled.
    values: NDArray[Any] = column.flatten().to_numpy(zero_copy_only=False, writable=True)
    return values.reshape(len(column), *shape)
