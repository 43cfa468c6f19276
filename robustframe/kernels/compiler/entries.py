"""A kernel's entry, which unpacks the block of words that `native/calling.py` passes and calls the kernel."""

import itertools
from collections.abc import Iterator
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from robustframe.kernels.compiler import frontend, views  # noqa: F401  # `views` teaches numba its types.
from robustframe.kernels.jit import Kernel
from robustframe.kernels.native.calling import Parameter, Record
from robustframe.kernels.views import Array

_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def entry_of(kernel: Kernel) -> Any:
    """numba's result of compiling the entry."""
    body = frontend.compiled(kernel.function)
    arguments = types.Tuple([_numba_type(parameter) for parameter in kernel.signature.parameters.values()])

    @intrinsic  # type: ignore[untyped-decorator]
    def unpack(typing: Any, block: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            places = (
                builder.gep(values[0], [context.get_constant(types.intp, i)]) for i in itertools.count()
            )
            return _load(context, builder, arguments, (builder.load(place, align=1) for place in places))

        return arguments(block), emit

    entry = frontend.compiled(lambda block: body(*unpack(block)))
    signature = _NUMBERS[kernel.signature.result](types.CPointer(types.int64))
    entry.compile(signature)
    return entry.overloads[signature.args]


def _numba_type(parameter: Parameter) -> Any:
    if isinstance(parameter, Record):
        return types.BaseTuple.from_types(list(map(_numba_type, parameter.fields.values())), parameter.owner)
    if isinstance(parameter, Array):
        return types.Array(numba.from_dtype(parameter.dtype), parameter.axes, "C")
    return _NUMBERS[parameter]


def _load(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_load(context, builder, field, words) for field in kind])
    if isinstance(kind, types.Array):
        return _load_array(context, builder, kind, words)
    if kind == types.float64:
        return builder.bitcast(next(words), context.get_value_type(kind))
    return context.cast(builder, next(words), types.int64, kind)


def _load_array(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    item_bytes = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = list(itertools.accumulate(shape[:0:-1], builder.mul, initial=item_bytes))[::-1]
    populate_array(array, data, shape, strides, item_bytes, None)
    return array._getvalue()
