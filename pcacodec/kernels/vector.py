"""SIMD values for kernels, as portable LLVM vectors: the compiler picks the instructions for the machine.

A vector has 1 to 64 lanes of one numpy type. `+ - * / & | ^ << >>`, comparisons, `abs`, `min` and `max` work lane by
lane, with a scalar on the right cast to the lanes' type. Unlike numba's scalars, lanes never widen: integers wrap.
`v[i]` is a lane. Arrays are C-contiguous, of any shape, and indexed flat; NUMBA_BOUNDSCHECK=1 covers every access.
Lane counts are literal constants.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.misc import unliteral
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = Any  # a vector, in annotations

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """numba's type for a vector."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = unliteral(element), lanes
        super().__init__(f"Vector({self.element}x{lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), kind.lanes))


def _primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(context, builder, argument types, *arguments)` callable from kernels; `result` gives its type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(context, builder, signature.args, *arguments)

        def typer(_: Any, *kinds: Any) -> Any:
            return result(*kinds)(*kinds), generate

        # numba binds arguments by the typer's signature, so it needs one with a name for each.
        typers = [lambda c, x: typer(c, x), lambda c, x, y: typer(c, x, y), lambda c, x, y, z: typer(c, x, y, z)]
        named = typers[result.__code__.co_argcount - 1]
        named.__name__, named.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(named)

    return decorate


def _mangled(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{_mangled(kind.element)}"
    return str(kind.intrinsic_name)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{_mangled(arguments[0].type)}")
    return builder.call(function, arguments)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(order)), list(order)))


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), ir.Undefined), value, _I32(0))
    return _shuffle(builder, one, one, [0] * lanes)


def _like(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return _broadcast(builder, context.cast(builder, value, kind, vector.element), vector.lanes)


def _address(context: Any, builder: Any, kinds: Any, array: Any, index: Any, lanes: int) -> Any:
    fields = context.make_array(kinds[0])(context, builder, array)
    index = context.cast(builder, index, kinds[1], types.int64)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, _I64(lanes - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.gep(fields.data, [index])


def _family(element: Any) -> str:
    return "f" if isinstance(element, types.Float) else "s" if getattr(element, "signed", False) else "u"


@_primitive(lambda array, index: array.dtype)
def at(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """at(array, index): one element, without the test for a negative index that `array[index]` pays."""
    return builder.load(_address(context, builder, kinds, array, index, 1), align=1)


@_primitive(lambda array, index, lanes: Vector(array.dtype, lanes.literal_value))
def load(context: Any, builder: Any, kinds: Any, array: Any, index: Any, _: Any) -> Any:
    """load(array, index, lanes): consecutive elements."""
    lanes = kinds[2].literal_value
    kind = ir.VectorType(context.get_data_type(kinds[0].dtype), lanes)
    address = _address(context, builder, kinds, array, index, lanes)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


@_primitive(lambda array, index, value: types.none)
def store(context: Any, builder: Any, kinds: Any, array: Any, index: Any, value: Any) -> Any:
    """store(array, index, value): a vector of the array's type, or a scalar cast to it."""
    if isinstance(kinds[2], Vector):
        assert value.type.element == context.get_data_type(kinds[0].dtype), f"cannot store {kinds[2]} in {kinds[0]}"
    else:
        value = context.cast(builder, value, kinds[2], kinds[0].dtype)
    address = _address(context, builder, kinds, array, index, getattr(kinds[2], "lanes", 1))
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)
    return context.get_dummy_value()


@_primitive(lambda array, index: types.none)
def prefetch(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start to bring an element's cache line in. Any index is safe."""
    data = context.make_array(kinds[0])(context, builder, array).data
    address = builder.bitcast(
        builder.gep(data, [context.cast(builder, index, kinds[1], types.int64)]), cgutils.voidptr_t
    )
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *map(_I32, (0, 3, 1))]
    )
    return context.get_dummy_value()


@_primitive(lambda array, indices: Vector(array.dtype, indices.lanes))
def gather(context: Any, builder: Any, kinds: Any, array: Any, indices: Any) -> Any:
    """gather(array, indices): the element that each lane names."""
    result = ir.Constant(ir.VectorType(context.get_data_type(kinds[0].dtype), kinds[1].lanes), ir.Undefined)
    for lane in map(_I32, range(kinds[1].lanes)):
        index = builder.extract_element(indices, lane)
        address = _address(context, builder, (kinds[0], kinds[1].element), array, index, 1)
        result = builder.insert_element(result, builder.load(address, align=1), lane)
    return result


@_primitive(lambda value, lanes: Vector(value, lanes.literal_value))
def splat(context: Any, builder: Any, kinds: Any, value: Any, _: Any) -> Any:
    """splat(np.int16(3), lanes): the same value in every lane."""
    return _broadcast(builder, value, kinds[1].literal_value)


@_primitive(lambda vector, kind: Vector(kind.instance_type, vector.lanes))
def convert(context: Any, builder: Any, kinds: Any, vector: Any, _: Any) -> Any:
    """convert(vector, np.int32): each lane's value in another type; floats round toward zero, integers wrap."""
    element = kinds[1].instance_type
    target = ir.VectorType(context.get_value_type(element), kinds[0].lanes)
    families = _family(kinds[0].element) + _family(element)
    if families == "ff":
        cast = builder.fptrunc if element.bitwidth < kinds[0].element.bitwidth else builder.fpext
    elif "f" in families:
        cast = {"sf": builder.sitofp, "uf": builder.uitofp, "fs": builder.fptosi, "fu": builder.fptoui}[families]
    elif target.element.width < vector.type.element.width:
        cast = builder.trunc
    else:
        cast = builder.sext if families[0] == "s" else builder.zext
    return cast(vector, target)


def _reinterpreted(vector: Vector, kind: Any) -> Vector:
    return Vector(kind.instance_type, vector.lanes * vector.element.bitwidth // kind.instance_type.bitwidth)


@_primitive(_reinterpreted)
def reinterpret(context: Any, builder: Any, kinds: Any, vector: Any, _: Any) -> Any:
    """reinterpret(vector, np.int16): the same bits as lanes of another type."""
    return builder.bitcast(vector, context.get_value_type(_reinterpreted(*kinds)))


@_primitive(lambda mask, chosen, other: chosen)
def where(context: Any, builder: Any, kinds: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """where(mask, vector, vector or scalar)."""
    return builder.select(mask, chosen, _like(context, builder, other, kinds[2], kinds[1]))


@_primitive(lambda first, second, order: Vector(first.element, len(order)))
def pick(context: Any, builder: Any, kinds: Any, first: Any, second: Any, order: Any) -> Any:
    """pick(first, second, ORDER): lanes of the two, laid end to end, as a global tuple of integers names them."""
    both = _shuffle(builder, first, second, range(2 * kinds[0].lanes))
    result = ir.Constant(ir.VectorType(first.type.element, len(kinds[2])), ir.Undefined)
    for lane, index in enumerate(cgutils.unpack_tuple(builder, order)):
        result = builder.insert_element(result, builder.extract_element(both, index), _I32(lane))
    return result


@_primitive(lambda vector, places: vector)
def slide(context: Any, builder: Any, kinds: Any, vector: Any, _: Any) -> Any:
    """slide(vector, places): lane i takes lane i + places, or zero if there is none. `places` is a literal."""
    lanes, places = kinds[0].lanes, kinds[1].literal_value
    order = [i if 0 <= i < lanes else lanes for i in range(places, lanes + places)]
    return _shuffle(builder, vector, ir.Constant(vector.type, None), order)


@_primitive(lambda first, second: Vector(first.element, 2 * first.lanes))
def interleave(context: Any, builder: Any, kinds: Any, first: Any, second: Any) -> Any:
    """a[0], b[0], a[1], b[1], ..."""
    lanes = kinds[0].lanes
    return _shuffle(builder, first, second, [lane + side for lane in range(lanes) for side in (0, lanes)])


@_primitive(lambda first, second: Vector(types.int32, first.lanes // 2))
def multiply_pairs(context: Any, builder: Any, kinds: Any, first: Any, second: Any) -> Any:
    """a[0] b[0] + a[1] b[1], a[2] b[2] + a[3] b[3], ... of int8 or int16 lanes, as int32. One instruction on x86."""
    lanes = kinds[0].lanes
    kind = ir.VectorType(_I32, lanes)
    products = builder.mul(builder.sext(first, kind), builder.sext(second, kind))
    return builder.add(*(_shuffle(builder, products, products, range(start, lanes, 2)) for start in (0, 1)))


@_primitive(lambda first, second: first)
def add_saturated(context: Any, builder: Any, kinds: Any, first: Any, second: Any) -> Any:
    """The sum of integer lanes, held to the range of their type."""
    return _call(builder, f"{_family(kinds[0].element)}add.sat", first.type, first, second)


@_primitive(lambda vector: vector)
def floor(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """Each float lane, rounded down to a whole number."""
    return _call(builder, "floor", vector.type, vector)


def _fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = combine(*(_shuffle(builder, vector, vector, range(start, start + half)) for start in (0, half)))
    return builder.extract_element(vector, _I32(0))


@_primitive(lambda vector: vector.element)
def total(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """The sum of the lanes, in their own type. Their number is a power of two."""
    return _fold(builder, vector, builder.fadd if _family(kinds[0].element) == "f" else builder.add)


@_primitive(lambda vector: vector.element)
def least(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """The smallest of the lanes. Their number is a power of two."""
    family = _family(kinds[0].element)
    return _fold(builder, vector, lambda a, b: builder.select(_compare(builder, family, "<", a, b), a, b))


@_primitive(lambda mask: types.int64)
def bitmask(context: Any, builder: Any, kinds: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit i is lane i."""
    return builder.zext(builder.bitcast(mask, ir.IntType(kinds[0].lanes)), _I64)


@_primitive(lambda value: types.int64)
def wide(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """A scalar as int64. numba's own arithmetic on two unsigned scalars is unsigned, and mixes with int64 to float."""
    return context.cast(builder, value, kinds[0], types.int64)


@_primitive(lambda value: types.int64)
def count_ones(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """How many bits of an integer are set."""
    return builder.ctpop(context.cast(builder, value, kinds[0], types.int64))


@_primitive(lambda value: types.int64)
def bit_length(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """int.bit_length, for an integer that is not negative."""
    zeros = builder.ctlz(context.cast(builder, value, kinds[0], types.int64), cgutils.false_bit)
    return builder.sub(_I64(64), zeros)


@_primitive(lambda value: types.int64)
def swap_bytes(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """An int64 with its bytes in the opposite order."""
    return builder.bswap(context.cast(builder, value, kinds[0], types.int64))


_ARITHMETIC = {  # the builder's method for float, signed and unsigned lanes
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _compare(builder: Any, family: str, symbol: str, left: Any, right: Any) -> Any:
    methods = {"f": builder.fcmp_ordered, "s": builder.icmp_signed, "u": builder.icmp_unsigned}
    return methods[family](symbol, left, right)


def _define(function: Any, name: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return Vector(types.boolean, left.lanes) if name in _COMPARISONS else left
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments[0], _like(context, builder, arguments[1], signature.args[1], signature.args[0])
        family = _family(signature.args[0].element)
        if name in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[name]["fsu".index(family)])(left, right)
        if name in _COMPARISONS:
            return _compare(builder, family, _COMPARISONS[name], left, right)
        return builder.select(_compare(builder, family, "<" if name == "min" else ">", left, right), left, right)

    type_callable(function)(lambda _: typer)
    for other in (Vector, types.Number):
        lower_builtin(function, Vector, other)(emit)


for _name in _ARITHMETIC:
    _define(getattr(operator, f"__{_name}__"), _name)
    _define(getattr(operator, f"__i{_name}__"), _name)
for _name in _COMPARISONS:
    _define(getattr(operator, _name), _name)
_define(min, "min")
_define(max, "max")
type_callable(abs)(lambda _: lambda vector: vector if isinstance(vector, Vector) else None)
type_callable(operator.getitem)(lambda _: lambda vector, lane: vector.element if isinstance(vector, Vector) else None)


@lower_builtin(abs, Vector)
def _absolute(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if _family(signature.args[0].element) == "f":
        return _call(builder, "fabs", arguments[0].type, arguments[0])
    return _call(builder, "abs", arguments[0].type, arguments[0], cgutils.false_bit)


@lower_builtin(operator.getitem, Vector, types.Integer)
def _lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_element(*arguments)
