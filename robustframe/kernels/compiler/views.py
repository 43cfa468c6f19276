"""The code for views: their numba type, indexing, and the instructions that `kernels/views.py` declares."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from robustframe.kernels import views
from robustframe.kernels.compiler.lanes import LANES, SINGLES, repeat_pair, widen
from robustframe.kernels.native.objects import CHECK_BOUNDS

_BYTE_POINTER = ir.IntType(8).as_pointer()

# The members of a view. The last three exist only where bounds are checked: the addresses between which
# its first row lies, and its number of rows.
_ADDRESS, _ROW_BYTES, _LOW, _HIGH, _ROWS = range(5)
_MEMBERS = [("address", types.voidptr), ("row_bytes", types.intp)]
_BOUNDS = [("low", types.voidptr), ("high", types.voidptr), ("rows", types.intp)]

# The item of a view of pairs: eight bytes that are read as singles, with the same two floats in every lane.
_PAIR = types.Opaque("Pair")


class _ViewType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, ndim: int) -> None:
        self.item, self.ndim = item, ndim
        super().__init__(f"View({item}, {ndim})")


@register_model(_ViewType)
class _ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _MEMBERS + _BOUNDS if CHECK_BOUNDS else _MEMBERS)


def _emits(function: Any, infer: Callable[..., Any], *classes: Any) -> Callable[..., Any]:
    """Teach numba `function`: `infer` gives the type of its result, and the decorated function its code."""
    type_callable(function)(lambda context: infer)
    return lower_builtin(function, *classes)  # type: ignore[no-any-return]


def _refuse(context: Any, builder: Any, outside: Any) -> None:
    with cgutils.if_unlikely(builder, outside):
        context.call_conv.return_user_exc(builder, IndexError)


def _stored(item: Any) -> Any:
    return types.float64 if item == _PAIR else item


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `view[index]`, these two being the first arguments of a call."""
    item = context.get_data_type(_stored(signature.args[0].item))
    start = builder.bitcast(builder.extract_value(values[0], _ADDRESS), item.as_pointer())
    return builder.gep(start, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _accessed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The same address, for an item that is read or written."""
    pointer = _pointer(context, builder, signature, values)
    if CHECK_BOUNDS:
        low, high = (builder.extract_value(values[0], member) for member in (_LOW, _HIGH))
        start, stop = (builder.bitcast(cgutils.gep(builder, pointer, i), _BYTE_POINTER) for i in (0, 1))
        _refuse(context, builder, builder.icmp_unsigned("<", start, low))
        _refuse(context, builder, builder.icmp_unsigned(">", stop, high))
    return pointer


def _row(context: Any, builder: Any, view: Any, index: Any) -> Any:
    if CHECK_BOUNDS:
        _refuse(context, builder, builder.icmp_unsigned(">=", index, builder.extract_value(view, _ROWS)))
    distance = builder.mul(index, builder.extract_value(view, _ROW_BYTES))
    for member in (_ADDRESS, _LOW, _HIGH) if CHECK_BOUNDS else (_ADDRESS,):
        view = builder.insert_value(
            view, builder.gep(builder.extract_value(view, member), [distance]), member
        )
    return view


def _item_type(view: Any, index: Any) -> Any:
    if not isinstance(view, _ViewType):
        return None
    return _ViewType(view.item, 1) if view.ndim == 2 else SINGLES if view.item == _PAIR else view.item


@_emits(operator.getitem, _item_type, _ViewType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[0].ndim == 2:
        return _row(
            context, builder, values[0], context.cast(builder, values[1], signature.args[1], types.intp)
        )
    item = signature.args[0].item
    stored = builder.load(_accessed(context, builder, signature, values), align=_alignment(context, item))
    if item == _PAIR:
        return repeat_pair(builder, stored)
    return context.data_model_manager[item].from_data(builder, stored)


def _nothing(view: Any, index: Any, value: Any) -> Any:
    return types.none if isinstance(view, _ViewType) else None


@_emits(operator.setitem, _nothing, _ViewType, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    item, given = signature.args[0].item, signature.args[2]
    if item in (LANES, SINGLES):
        value = widen(context, builder, values[2], given, item == SINGLES)
    else:
        value = context.data_model_manager[item].as_data(
            builder, context.cast(builder, values[2], given, item)
        )
    builder.store(value, _accessed(context, builder, signature, values), align=_alignment(context, item))
    return context.get_dummy_value()


def _alignment(context: Any, item: Any) -> int:
    """Lanes may start at any float."""
    return 4 if item in (LANES, SINGLES, _PAIR) else int(context.get_abi_sizeof(context.get_data_type(item)))


def _viewed_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_viewed_type(field) for field in kind], kind.instance_class)
    if not isinstance(kind, types.Array):
        return kind
    if kind.layout != "C":
        raise TypeError("A view needs a C-contiguous array.")
    return _ViewType(LANES if isinstance(kind.dtype, types.Record) else kind.dtype, kind.ndim)


def _view_of(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseNamedTuple):
        fields = [_view_of(context, builder, f, builder.extract_value(value, i)) for i, f in enumerate(kind)]
        return context.make_tuple(builder, _viewed_type(kind), fields)
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    address, shape = builder.bitcast(array.data, _BYTE_POINTER), cgutils.unpack_tuple(builder, array.shape)
    members = [address, builder.extract_value(array.strides, 0)]
    if CHECK_BOUNDS:
        members += [address, builder.gep(address, [builder.mul(shape[-1], array.itemsize)]), shape[0]]
    return cgutils.pack_struct(builder, members)


@_emits(views.viewed, _viewed_type, types.Any)
def _viewed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _view_of(context, builder, signature.args[0], values[0])


@_emits(views.as_floats, lambda view: _ViewType(types.float64, view.ndim), _ViewType)
@_emits(views.as_lanes, lambda view: _ViewType(LANES, view.ndim), _ViewType)
@_emits(views.as_singles, lambda view: _ViewType(SINGLES, view.ndim), _ViewType)
@_emits(views.as_pairs, lambda view: _ViewType(_PAIR, view.ndim), _ViewType)
def _same_memory(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


@_emits(views.from_item, lambda view, start: view, _ViewType, types.Integer)
def _from_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = builder.bitcast(_pointer(context, builder, signature, values), _BYTE_POINTER)
    return builder.insert_value(values[0], address, _ADDRESS)


@_emits(views.zero_for, lambda view: SINGLES if view.item in (SINGLES, _PAIR) else LANES, _ViewType)
def _zero_for(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_constant_null(signature.return_type)


@_emits(views.prefetch, lambda view, index: types.none, _ViewType, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = builder.bitcast(_pointer(context, builder, signature, values), _BYTE_POINTER)
    arguments = [address, *map(ir.IntType(32), (0, 3, 1))]  # To read, into every level of cache, as data.
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
    return context.get_dummy_value()


@_emits(views.holds_lanes, lambda view: types.boolean, _ViewType)
def _holds_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.get_constant(types.boolean, signature.args[0].item == LANES)
