"""The arrays that kernels take, and views: bare pointers through which they read and write lanes.

A view has one or two axes and is indexed `vector[i]` or `matrix[j][i]`. It knows no length and checks
no bound, which makes it free to pass around and quick to compile. The Python caller owns the memory.

The functions that take or return a view are instructions, which only compiled code can call.
`compiler/views.py` emits them.
"""

# mypy: disable-error-code="empty-body"

import math
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robustframe.kernels.lanes import WIDTH, Lanes

LANES_DTYPE = np.dtype([("lanes", np.float64, WIDTH)])


class Array(NamedTuple):
    """What a kernel takes for an array, which must also be C-contiguous."""

    dtype: np.dtype[Any]
    axes: int


View: TypeAlias = Any

# As the argument of a kernel, an NDArray has one axis unless an `Array` says otherwise.
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
FloatTable: TypeAlias = Annotated[Floats, Array(np.dtype(np.float64), 2)]
IntTable: TypeAlias = Annotated[Ints, Array(np.dtype(np.int64), 2)]
Float32Table: TypeAlias = Annotated[NDArray[np.float32], Array(np.dtype(np.float32), 2)]
LaneVector: TypeAlias = Annotated[Any, Array(LANES_DTYPE, 1)]
LaneTable: TypeAlias = Annotated[Any, Array(LANES_DTYPE, 2)]


def allocate_lanes(*shape: int) -> Any:
    """A zeroed array of lanes, each on its own cache line. Kernels turn it into a view."""
    size = LANES_DTYPE.itemsize
    memory = np.zeros((math.prod(shape) + 1) * size, np.uint8)
    return np.ndarray(shape, LANES_DTYPE, memory, -memory.ctypes.data % size)


def viewed(source: Any) -> View:
    """The view of an array, or a named tuple with each of its arrays as a view."""


def as_floats(view: View) -> View:
    """The same memory, one float at a time."""


def as_lanes(view: View) -> View:
    """The same memory, eight floats at a time."""


def as_singles(view: View) -> View:
    """The same memory, as lanes of two float32 each."""


def as_pairs(view: View) -> View:
    """An array of float32, read two at a time: an item is singles with the same two in every lane."""


def zero_for(view: View) -> Lanes:
    """Lanes of zero, in the precision of a view's items, with which to start a sum over them."""


def from_item(view: View, start: int) -> View:
    """`view[..., start:]`."""


def prefetch(view: View, index: int) -> None:
    """Start to fetch an item into the cache, without waiting for it. The index may be out of bounds."""


def holds_lanes(view: View) -> bool:
    """Whether the items of a view are lanes; known when compiling, so a test of it costs nothing."""
