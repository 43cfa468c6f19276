"""Seeded batches of groups, as the kernels take them."""

import numpy as np

from robustframe.engine.batch import gather_groups
from robustframe.engine.design import Standardised
from robustframe.engine.rows import Groups, Predictor, Rows


def standardised(x, y, codes):
    rows = Rows(y, tuple(Predictor(column.copy()) for column in x.T), intercept=True)
    return Standardised(gather_groups(rows, Groups.from_codes(codes.astype(np.int32), codes.max() + 1)))


def on_planes(sizes, k, *, noise=1.0, bad=0.0, seed=0):
    """Groups of these sizes about y = Σx, with a share of each moved far off in x and y."""
    rng = np.random.default_rng(seed)
    codes = np.arange(len(sizes)).repeat(sizes)
    x = rng.normal(size=(len(codes), k))
    y = x.sum(axis=1) + noise * rng.normal(size=len(codes))
    moved = np.concatenate([np.arange(size) < int(bad * (size - k - 1)) for size in sizes])
    x[moved, :1] += 10
    y[moved] -= 30
    return x, y, codes


def arrays_of(data):
    """Each group's slice of the batch, with its X and y in the units of the design."""
    values = data.design.values["lanes"].reshape(data.width + 1, -1)
    for offset, start, size in zip(data.batch.offsets[:-1], data.design.starts[:-1], data.sizes, strict=True):
        table = values[:, 8 * start : 8 * start + size]
        yield slice(offset, offset + size), table[:-1].T, table[-1]
