"""Vector registers for Numba.

A compiler vectorises a loop only if it is long, and an attention head has 10 to 32 features. `load` takes up to `LANES`
cells of an array's last axis as one value instead, which LLVM keeps in whatever registers the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from mvrl.core.compiled import intrinsic

LANES = 32

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """The Numba type of `LANES` numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(Lanes)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


@intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """Zeros of the array's type."""
    lanes = Lanes(array.dtype)
    return lanes(array), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The cells from `array[index]` on, with zeros beyond the end of the last axis."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, count = _locate(context, builder, signature, arguments)
        vector = context.get_value_type(signature.return_type)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", count, _INDEX(LANES))) as (whole, part):
            with whole:  # most processors but x86 take masked cells one by one
                builder.store(builder.load(pointer, align=1), result)
            with part:
                operands = [pointer, _INDEX(1), _first(builder, count), vector(None)]
                builder.store(_call(builder, "masked.load", array.dtype, vector, operands, ".p0"), result)
        return builder.load(result)

    return Lanes(array.dtype)(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write from `array[index]` on, up to the end of the last axis."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, count = _locate(context, builder, signature, arguments)
        operands = [arguments[2], pointer, _INDEX(1), _first(builder, count)]
        _call(builder, "masked.store", array.dtype, ir.VoidType(), operands, ".p0")

    return types.void(array, index, lanes), generate


@intrinsic
def add_scaled(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [_repeat(builder, arguments[1]), arguments[2], arguments[0]]
        return _call(builder, "fmuladd", lanes.dtype, arguments[0].type, operands)

    return lanes(lanes, lanes.dtype, lanes), generate


@intrinsic
def add_squared_gap(typing: Any, total: Any, number: Any, lanes: Any) -> Any:
    """`total + (lanes - number) ** 2`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gaps = builder.fsub(arguments[2], _repeat(builder, arguments[1]))
        return _call(builder, "fmuladd", lanes.dtype, gaps.type, [gaps, gaps, arguments[0]])

    return lanes(lanes, lanes.dtype, lanes), generate


@intrinsic
def below(typing: Any, lanes: Any, number: Any) -> Any:
    """An integer with a bit set for each lane that is less than the number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        less = builder.fcmp_ordered("<", arguments[0], _repeat(builder, arguments[1]))
        return builder.zext(builder.bitcast(less, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes, lanes.dtype), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The sum of the lanes' products."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments)
        number = products.type.element
        total = _call(builder, "vector.reduce.fadd", left.dtype, number, [number(-0.0), products])
        total.fastmath.add("reassoc")  # or the lanes are added one after the other
        return total

    return left.dtype(left, right), generate


def _locate(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """The address of a cell, and how many cells its last axis has from there on."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, part, kind, types.intp) for part, kind in zip(parts, index_type)]
    cell = cgutils.get_item_pointer(context, builder, array_type, array, index)
    count = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(cell, vector.as_pointer()), builder.trunc(count, _INDEX)


def _first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    return builder.icmp_signed("<", ir.VectorType(_INDEX, LANES)(list(range(LANES))), _repeat(builder, count))


def _repeat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, LANES)(None))


def _call(builder: Any, name: str, dtype: Any, result: Any, operands: list[Any], suffix: str = "") -> Any:
    """Call one of LLVM's own functions, whose names end in the types that they take."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    full_name = f"llvm.{name}.v{LANES}f{dtype.bitwidth}{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), operands)
