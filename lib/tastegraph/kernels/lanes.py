"""Vector registers as values in a kernel. LLVM splits them to fit the processor.

Left to itself, it vectorises a loop over a few dozen factors with checks and remainders that cost more than the loop.
Arrays must be contiguous, and `place` counts their flat elements. Nothing checks that a place is in bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES, MASK_BITS = 16, 64


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Register(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of an element, for an intrinsic whose first arguments are an array and a place."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


def _loaded(builder: Any, first: Any, count: int) -> Any:
    return builder.load(builder.bitcast(first, ir.VectorType(first.type.pointee, count).as_pointer()), align=1)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, count)([0] * count))


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _loaded(builder, address(context, builder, signature, arguments), LANES)

    return Lanes(array.dtype)(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(first, arguments[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, Lanes(array.dtype)), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One number in every lane."""
    return Lanes(value)(value), lambda context, builder, signature, arguments: _repeated(builder, arguments[0], LANES)


@intrinsic
def plus_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left·right, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:], flags=["contract"]), flags=["contract"])

    return total(total, total, total), emit


@intrinsic
def summed(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, count = arguments[0], LANES
        while count := count // 2:
            halves = (ir.VectorType(cgutils.int32_t, count)(list(range(at, at + count))) for at in (0, count))
            values = builder.fadd(*[builder.shuffle_vector(values, values, half) for half in halves])
        return builder.extract_element(values, cgutils.int32_t(0))

    return lanes.dtype(lanes), emit


@intrinsic
def over(typing: Any, array: Any, place: Any, limit: Any) -> Any:
    """A bit for each of `MASK_BITS` unsigned numbers, set if it is over `limit`. The first has the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _loaded(builder, address(context, builder, signature, arguments), MASK_BITS)
        passed = builder.icmp_unsigned(">", values, _repeated(builder, arguments[2], MASK_BITS))
        return builder.bitcast(passed, ir.IntType(MASK_BITS))

    return types.int64(array, types.int64, array.dtype), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), emit
