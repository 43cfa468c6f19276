"""The code for lanes: their numba type, arithmetic, and the instructions that `kernels/lanes.py` declares."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from robustframe.kernels import lanes
from robustframe.kernels.lanes import WIDTH

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_SINGLES = ir.VectorType(ir.FloatType(), 2 * WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)

# Added to a whole number, this leaves it in the low bits of the sum, with the bias of a double's exponent.
_FRACTION_BITS = 52
_BIASED_LOW_BITS = _DOUBLES([2.0**_FRACTION_BITS + 1023] * WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, in_llvm: Any) -> None:
        self.in_llvm = in_llvm
        super().__init__(name)


LANES = _VectorType("Lanes", _DOUBLES)
MASK = _VectorType("Mask", ir.VectorType(ir.IntType(1), WIDTH))
SINGLES = _VectorType("Singles", _SINGLES)
SINGLES_MASK = _VectorType("SinglesMask", ir.VectorType(ir.IntType(1), 2 * WIDTH))

# What a result becomes where any argument is in single precision.
_IN_SINGLE = {LANES: SINGLES, MASK: SINGLES_MASK}


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.in_llvm)


def _shuffle(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    indices = list(lanes)
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(vector, vector, order)


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_DOUBLES, None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def repeat_pair(builder: Any, pair: Any) -> Any:
    """Singles with the same two floats in every lane. They come as the bits of one double."""
    return builder.bitcast(_repeat(builder, pair), _SINGLES)


def widen(context: Any, builder: Any, value: Any, kind: Any, single: bool) -> Any:
    """The LLVM vector, in that precision, for a value that is either a vector already or a plain number."""
    if not isinstance(kind, _VectorType):
        value, kind = _repeat(builder, context.cast(builder, value, kind, types.float64)), LANES
    if single and kind == LANES:
        rounded = builder.fptrunc(value, ir.VectorType(ir.FloatType(), WIDTH))
        return _shuffle(builder, rounded, (place // 2 for place in range(2 * WIDTH)))
    return value


def _any_single(kinds: Iterable[Any]) -> bool:
    return any(kind in _IN_SINGLE.values() for kind in kinds)


def _define(function: Any, result: Any, emit: Callable[..., Any], *signatures: tuple[Any, ...]) -> None:
    """Teach numba `function` for these classes of argument; `emit` gets them all as vectors."""

    def infer(*arguments: Any) -> Any:
        if not any(len(s) == len(arguments) and all(map(isinstance, arguments, s)) for s in signatures):
            return None
        return _IN_SINGLE.get(result, result) if _any_single(arguments) and emit is not in_double else result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given, single = zip(values, signature.args, strict=True), _any_single(signature.args)
        return emit(builder, *(widen(context, builder, value, kind, single) for value, kind in given))

    by_count = {
        1: lambda a: infer(a),
        2: lambda a, b: infer(a, b),
        3: lambda a, b, c: infer(a, b, c),
    }
    type_callable(function)(lambda context: by_count[len(signatures[0])])
    for signature in signatures:
        lower_builtin(function, *signature)(lower)


def _primitive(result: Any, *signatures: tuple[Any, ...]) -> Callable[..., Callable[..., Any]]:
    """Make the decorated function emit the instruction of the same name."""

    def register(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(getattr(lanes, emit.__name__), result, emit, *signatures)
        return emit

    return register


def _call(builder: Any, intrinsic: str, vector: Any) -> Any:
    name = f"{intrinsic}.v{vector.type.count}{vector.type.element.intrinsic_name}"
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


def _fold(builder: Any, combine: Callable[..., Any], vector: Any) -> Any:
    """Combine all lanes pairwise, in a fixed order so that sums repeat bit for bit."""
    for distance in (4, 2, 1):
        partners = _shuffle(builder, vector, (lane ^ distance for lane in range(WIDTH)))
        vector = combine(builder, vector, partners)
    return builder.extract_element(vector, ir.IntType(32)(0))


def _as_integer(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))


_V, _N = _VectorType, types.Number
_PAIRS = ((_V, _V), (_V, _N), (_N, _V))

for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        # "contract" allows fused multiply-adds and nothing else: sums keep their order.
        _define(
            _operator, LANES, lambda b, x, y, i=_instruction: getattr(b, i)(x, y, flags=["contract"]), *_PAIRS
        )
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), MASK, lambda b, x, y, s=_sign: b.fcmp_ordered(s, x, y), *_PAIRS)
_define(operator.and_, MASK, lambda b, x, y: b.and_(x, y), (_V, _V))
_define(operator.or_, MASK, lambda b, x, y: b.or_(x, y), (_V, _V))
_define(operator.invert, MASK, lambda b, x: b.not_(x), (_V,))
_define(abs, LANES, lambda b, x: _call(b, "llvm.fabs", x), (_V,))


@_primitive(LANES, (_N,), (_V,))
def splat(builder: Any, value: Any) -> Any:
    return value


@_primitive(LANES, (_N,))
def ramp(builder: Any, start: Any) -> Any:
    return builder.fadd(start, ir.Constant(_DOUBLES, [float(lane) for lane in range(WIDTH)]))


@_primitive(LANES, (_V, types.Type, types.Type))
def where(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(mask, chosen, otherwise)


@_primitive(LANES, *_PAIRS)
def maximum(builder: Any, value: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, bound), value, bound)


@_primitive(LANES, *_PAIRS)
def minimum(builder: Any, value: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", value, bound), value, bound)


@_primitive(LANES, (_V,))
def sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, "llvm.sqrt", value)


@_primitive(types.float64, (_V,))
def total(builder: Any, value: Any) -> Any:
    return _fold(builder, ir.IRBuilder.fadd, value)


@_primitive(types.float64, (_V,))
def largest(builder: Any, value: Any) -> Any:
    return _fold(builder, maximum, value)


@_primitive(types.float64, (_V,))
def smallest(builder: Any, value: Any) -> Any:
    return _fold(builder, minimum, value)


@_primitive(types.float64, (_V,))
def first(builder: Any, value: Any) -> Any:
    return builder.extract_element(value, ir.IntType(32)(0))


@_primitive(types.boolean, (_V,))
def any_of(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", _as_integer(builder, mask), ir.IntType(64)(0))


@_primitive(types.int64, (_V,))
def first_of(builder: Any, mask: Any) -> Any:
    bits = builder.or_(_as_integer(builder, mask), ir.IntType(64)(1 << (WIDTH - 1)))
    return builder.cttz(bits, cgutils.true_bit)


@_primitive(LANES, (_V,))
def in_double(builder: Any, value: Any) -> Any:
    if value.type == _DOUBLES:
        return value
    halves = (_shuffle(builder, value, range(half, 2 * WIDTH, 2)) for half in (0, 1))
    return builder.fpext(builder.fadd(*halves), _DOUBLES)


@_primitive(LANES, (_V,))
def binary_exponent(builder: Any, value: Any) -> Any:
    biased = builder.lshr(builder.bitcast(value, _WORDS), _WORDS([_FRACTION_BITS] * WIDTH))
    offset = builder.bitcast(_DOUBLES([2.0**_FRACTION_BITS] * WIDTH), _WORDS)
    return builder.fsub(builder.bitcast(builder.or_(biased, offset), _DOUBLES), _BIASED_LOW_BITS)


@_primitive(LANES, (_V,))
def power_of_two(builder: Any, exponent: Any) -> Any:
    biased = builder.bitcast(builder.fadd(exponent, _BIASED_LOW_BITS), _WORDS)
    return builder.bitcast(builder.shl(biased, _WORDS([_FRACTION_BITS] * WIDTH)), _DOUBLES)
