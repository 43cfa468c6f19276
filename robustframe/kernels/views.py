"""Views: bare pointers into arrays, through which kernels read and write lanes.

A view has one or two axes and is indexed `vector[i]` or `matrix[j][i]`. It knows no length and checks
no bound, which makes it free to pass around and quick to compile. The Python caller owns the memory.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from robustframe.kernels.lanes import LANES, WIDTH, widen

View: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

_LANES_DTYPE = np.dtype([("lanes", np.float64, WIDTH)])
_BYTE_POINTER = ir.IntType(8).as_pointer()


def allocate_lanes(*shape: int) -> Any:
    """A zeroed array of lanes, each on its own cache line. Kernels turn it into a view."""
    size = _LANES_DTYPE.itemsize
    memory = np.zeros((shape[0] * (shape[1] if shape[1:] else 1) + 1) * size, np.uint8)
    return np.ndarray(shape, _LANES_DTYPE, memory, -memory.ctypes.data % size)


class _ViewType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, ndim: int) -> None:
        self.item, self.ndim = item, ndim
        super().__init__(f"View({item}, {ndim})")


@register_model(_ViewType)
class _ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("address", types.voidptr), ("row_bytes", types.intp)])


def _moved(builder: Any, view: Any, distance: Any) -> Any:
    return builder.insert_value(view, builder.gep(builder.extract_value(view, 0), [distance]), 0)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `view[index]`, these two being the first arguments of a call."""
    item = context.get_data_type(signature.args[0].item)
    start = builder.bitcast(builder.extract_value(values[0], 0), item.as_pointer())
    return builder.gep(start, [context.cast(builder, values[1], signature.args[1], types.intp)])


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_getitem(context: Any) -> Any:
    def infer(view: Any, index: Any) -> Any:
        if isinstance(view, _ViewType):
            return view.item if view.ndim == 1 else _ViewType(view.item, 1)
        return None

    return infer


@lower_builtin(operator.getitem, _ViewType, types.Integer)  # type: ignore[untyped-decorator]
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[0].ndim == 1:
        return builder.load(_pointer(context, builder, signature, values), align=8)
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return _moved(builder, values[0], builder.mul(row, builder.extract_value(values[0], 1)))


@type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _type_setitem(context: Any) -> Any:
    return lambda view, index, value: types.none if isinstance(view, _ViewType) else None


@lower_builtin(operator.setitem, _ViewType, types.Integer, types.Any)  # type: ignore[untyped-decorator]
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    item, given = signature.args[0].item, signature.args[2]
    if item == LANES:
        value = widen(context, builder, values[2], given)
    else:
        value = context.cast(builder, values[2], given, item)
    builder.store(value, _pointer(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _viewed_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_viewed_type(field) for field in kind], kind.instance_class)
    if not isinstance(kind, types.Array):
        return kind
    if kind.layout != "C":
        raise TypeError("A view needs a C-contiguous array.")
    return _ViewType(LANES if isinstance(kind.dtype, types.Record) else kind.dtype, kind.ndim)


def _viewed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        fields = [_viewed(context, builder, f, builder.extract_value(value, i)) for i, f in enumerate(kind)]
        return context.make_tuple(builder, _viewed_type(kind), fields)
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    members = [builder.bitcast(array.data, _BYTE_POINTER), builder.extract_value(array.strides, 0)]
    return cgutils.pack_struct(builder, members)


@intrinsic  # type: ignore[untyped-decorator]
def viewed(typing: Any, source: Any) -> Any:
    """The view of an array, or a named tuple with each of its arrays as a view."""
    return _viewed_type(source)(source), lambda c, b, signature, values: _viewed(c, b, source, values[0])


@intrinsic  # type: ignore[untyped-decorator]
def as_floats(typing: Any, view: Any) -> Any:
    """The same memory, one float at a time."""
    return _ViewType(types.float64, view.ndim)(view), lambda context, builder, signature, values: values[0]


@intrinsic  # type: ignore[untyped-decorator]
def as_lanes(typing: Any, view: Any) -> Any:
    """The same memory, eight floats at a time."""
    return _ViewType(LANES, view.ndim)(view), lambda context, builder, signature, values: values[0]


@intrinsic  # type: ignore[untyped-decorator]
def from_item(typing: Any, view: Any, start: Any) -> Any:
    """`view[..., start:]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_pointer(context, builder, signature, values), _BYTE_POINTER)
        return builder.insert_value(values[0], address, 0)

    return view(view, start), emit


@intrinsic  # type: ignore[untyped-decorator]
def holds_lanes(typing: Any, view: Any) -> Any:
    """Whether the items of a view are lanes; known when compiling, so a test of it costs nothing."""
    return types.boolean(view), lambda c, b, s, v: c.get_constant(types.boolean, view.item == LANES)
