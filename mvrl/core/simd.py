"""SIMD vectors for Numba.

A compiler vectorises a loop only if it is long, and an attention head has 10 to 32 features. `load` takes up to `LANES`
cells of an array's last axis as one value instead, which LLVM keeps in whatever registers the processor has.
`load_few` takes up to `FEW`, for an axis as short as that of the heads. Vectors have `+`, `-`, `*` and `/`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from mvrl.core.compiled import intrinsic

LANES, FEW = 32, 4

_INDEX = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `count` numbers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@extending.register_model(Vector)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count))


@intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """`LANES` zeros of the array's type."""
    vector = Vector(array.dtype, LANES)
    return vector(array), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def few(typing: Any, array: Any, number: Any) -> Any:
    """`FEW` copies of a number, in the array's type."""
    signature = Vector(array.dtype, FEW)(array, array.dtype)
    return signature, lambda context, builder, _, arguments: _repeat(builder, arguments[1], FEW)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The cells from `array[index]` on, with zeros beyond the end of the last axis."""
    return Vector(array.dtype, LANES)(array, index), _load


@intrinsic
def load_few(typing: Any, array: Any, index: Any) -> Any:
    return Vector(array.dtype, FEW)(array, index), _load


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write from `array[index]` on, up to the end of the last axis."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, count = _locate(context, builder, signature, arguments, arguments[2].type)
        with builder.if_else(builder.icmp_signed(">=", count, _INDEX(lanes.count))) as (whole, part):
            with whole:
                builder.store(arguments[2], pointer, align=1)
            with part:  # a masked store takes AMD's processors longer than a row's whole sum
                spilled = cgutils.alloca_once_value(builder, arguments[2])
                cgutils.raw_memcpy(builder, pointer, spilled, count, array.dtype.bitwidth // 8)

    return types.void(array, index, lanes), generate


@intrinsic
def choose(typing: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """`np.where(left < right, if_less, otherwise)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return left(left, left, left, left), generate


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [_repeat(builder, arguments[1], lanes.count), arguments[2], arguments[0]]
        return _call(builder, "fmuladd", lanes, arguments[0].type, operands)

    return lanes(lanes, lanes.dtype, lanes), generate


@intrinsic
def add_squared_gap(typing: Any, total: Any, number: Any, lanes: Any) -> Any:
    """`total + (lanes - number) ** 2`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gaps = builder.fsub(arguments[2], _repeat(builder, arguments[1], lanes.count))
        return _call(builder, "fmuladd", lanes, gaps.type, [gaps, gaps, arguments[0]])

    return lanes(lanes, lanes.dtype, lanes), generate


@intrinsic
def below(typing: Any, lanes: Any, number: Any) -> Any:
    """An integer with a bit set for each lane that is less than the number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        less = builder.fcmp_ordered("<", arguments[0], _repeat(builder, arguments[1], lanes.count))
        return builder.zext(builder.bitcast(less, ir.IntType(lanes.count)), ir.IntType(64))

    return types.int64(lanes, lanes.dtype), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The sum of the lanes' products."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments)
        number = products.type.element
        total = _call(builder, "vector.reduce.fadd", left, number, [number(-0.0), products])
        total.fastmath.add("reassoc")  # or the lanes are added one after the other
        return total

    return left.dtype(left, right), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, _, arguments: getattr(builder, instruction)(*arguments)

    @extending.overload(operation)
    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # Numba wants the lambda's very signature
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.return_type
    vector = context.get_value_type(kind)
    pointer, count = _locate(context, builder, signature, arguments, vector)
    result = cgutils.alloca_once(builder, vector)
    with builder.if_else(builder.icmp_signed(">=", count, _INDEX(kind.count))) as (whole, part):
        with whole:  # most processors but x86 take masked cells one by one
            builder.store(builder.load(pointer, align=1), result)
        with part:
            places = ir.VectorType(_INDEX, kind.count)(list(range(kind.count)))
            mask = builder.icmp_signed("<", places, _repeat(builder, count, kind.count))
            operands = [pointer, _INDEX(1), mask, vector(None)]
            builder.store(_call(builder, "masked.load", kind, vector, operands, ".p0"), result)
    return builder.load(result)


def _locate(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> tuple[Any, Any]:
    """The address of a cell, and how many cells its last axis has from there on."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, part, kind, types.intp) for part, kind in zip(parts, index_type)]
    cell = cgutils.get_item_pointer(context, builder, array_type, array, index)
    count = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    return builder.bitcast(cell, vector.as_pointer()), builder.trunc(count, _INDEX)


def _repeat(builder: Any, value: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, count)(None))


def _call(builder: Any, name: str, kind: Vector, result: Any, operands: list[Any], suffix: str = "") -> Any:
    """Call one of LLVM's own functions, whose names end in the types that they take."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    full_name = f"llvm.{name}.v{kind.count}f{kind.dtype.bitwidth}{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), operands)
