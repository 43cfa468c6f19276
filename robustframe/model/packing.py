"""Groups' keys and arrays as an Arrow stream, and back.

Kernels check no bounds, so every type, shape and index that comes back is checked here.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from robustframe.engine.models import Models
from robustframe.engine.status import Status
from robustframe.pipeline.plan import KeyedModels

Arrays: TypeAlias = dict[str, NDArray[Any]]
# For each array: its type, and its shape for one group.
_Layout: TypeAlias = dict[str, tuple[type, tuple[int, ...]]]

_GROUP_STATUSES = (Status.OK, Status.TOO_FEW_ROWS, Status.UNIDENTIFIED)


def _model_layout(width: int) -> _Layout:
    return {
        "status": (np.int8, ()),
        **dict.fromkeys(("rows", "ranks"), (np.int64, ())),
        "columns": (np.int64, (width,)),
        "origins": (np.float64, (width,)),
        **dict.fromkeys(("centres", "spreads", "line", "judge"), (np.float64, (width + 1,))),
        **dict.fromkeys(("scale", "envelope", "noise", "unit", "rounding", "least_size"), (np.float64, ())),
        **dict.fromkeys(("converged", "usual_zeros"), (np.bool_, ())),
        "factors": (np.float64, (width * width,)),
        "null": (np.float64, (2, 3)),
    }


def _summary_layout(width: int) -> _Layout:
    return {
        "std_errors": (np.float64, (width,)),
        **dict.fromkeys(("r_squared", "own_noise", "noise_dof"), (np.float64, ())),
        **dict.fromkeys(("at_floor", "fell_back"), (np.bool_, ())),
        "flagged": (np.int64, ()),
    }


def pack(fitted: KeyedModels, summary: Mapping[str, NDArray[Any]]) -> pa.Buffer:
    """A table with a row for each group: the keys, then each array as a list of fixed size."""
    columns = {f"key{j}": key for j, key in enumerate(fitted.keys)}
    for name, array in {**fitted.models.arrays(), **summary}.items():
        columns[name] = pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), math.prod(array.shape[1:]))
    batch, sink = pa.record_batch(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpack(
    streams: pa.BufferReader, version: int, keys: int, width: int, summarised: bool = False
) -> tuple[KeyedModels, Arrays]:
    """The next stream's models, of `width` coefficients, and their summary. Raises ValueError or KeyError."""
    (batch,) = pa.ipc.open_stream(streams)
    batch.validate(full=True)
    layout = _model_layout(width)
    # Version 1 set no zeros apart.
    absent: Arrays = {"usual_zeros": np.zeros(len(batch), np.bool_)} if version == 1 else {}
    models = Models(**_arrays(batch, {name: layout[name] for name in layout if name not in absent}), **absent)
    if (np.sort(models.columns, axis=1) != np.arange(width)).any():
        raise ValueError("a group's order of the terms is not an order of them")
    possible_ranks = (models.ranks >= 0) & (models.ranks <= width)
    if not (possible_ranks & np.isin(models.status, _GROUP_STATUSES)).all():
        raise ValueError("a group's rank or status is out of range")
    if keys == 0 and len(models) > 1:
        raise ValueError("there are several groups and no keys")
    fitted = KeyedModels([batch.column(f"key{j}") for j in range(keys)], models)
    return fitted, _arrays(batch, _summary_layout(width) if summarised else {})


def _arrays(batch: pa.RecordBatch, layout: _Layout) -> Arrays:
    arrays = {}
    for name, (kind, shape) in layout.items():
        column = batch.column(name)
        expected = pa.list_(pa.from_numpy_dtype(kind), math.prod(shape))
        if column.type != expected or column.null_count or column.flatten().null_count:
            raise ValueError(f"{name!r} is not a {expected} without nulls")
        # A copy is writable, and so of the type for which the kernels were compiled.
        values = column.flatten().to_numpy(zero_copy_only=False, writable=True)
        arrays[name] = values.reshape(len(column), *shape)
    return arrays
