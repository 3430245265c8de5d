"""Gives kernels 64-byte SIMD vectors of 16 float32 or 8 float64, with `+`, `-` and `*`.

They are plain LLVM vectors, which become one AVX-512 register, two of AVX2 or four of NEON.
Nothing here checks bounds. numba does not notice a change to this file, so after making one,
delete the `__pycache__` folder beside it.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from cfdiag.jit import kernel

BYTES = 64
_INT = ir.IntType(32)
intrinsic: Any = extending.intrinsic  # kernels call these without their first argument


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate zeros that start on a cache line, so that no vector straddles two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + BYTES, np.uint8)
    start = -raw.ctypes.data % BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


@kernel(inline="always")
def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """Allocate at least `size` numbers inside a kernel, starting on a cache line."""
    raw = np.empty(size + BYTES, dtype)
    return raw[-np.int64(raw.ctypes.data) % BYTES // raw.itemsize :]


class Lanes(types.Type):
    """The numba type of one vector."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        element = ir.FloatType() if dtype == types.float32 else ir.DoubleType()
        self.vector = ir.VectorType(element, 8 * BYTES // dtype.bitwidth)
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


def _mask(indices: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT, len(indices)), indices)


def _splat(builder: Any, lanes: Lanes, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(lanes.vector, None), number, _INT(0))
    return builder.shuffle_vector(first, first, _mask([0] * lanes.vector.count))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the vector that starts at `array.flat[index]`."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, lanes.vector)
        return builder.load(address, typ=lanes.vector, align=4)

    return lanes(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write a vector, starting at `array.flat[index]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=4)

    return (types.void(array, index, lanes), generate) if lanes.dtype == array.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of `array.flat[index]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # for reading, all caches, data
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, index), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Put `number` in every lane of a vector."""
    lanes = Lanes(number)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _splat(builder, lanes, args[0])

    return lanes(number), generate


@intrinsic
def splat_at(_: Any, array: Any, index: Any) -> Any:
    """Put `array.flat[index]` in every lane of a vector."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = lanes.vector.element
        number = builder.load(_address(context, builder, signature, args, element), typ=element)
        return _splat(builder, lanes, number)

    return lanes(array, index), generate


@intrinsic
def inverse_root(_: Any, lanes: Any) -> Any:
    """Compute `1 / sqrt` of each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.sqrt.v{lanes.vector.count}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(lanes.vector, [lanes.vector])
        root = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
        return builder.fdiv(_splat(builder, lanes, lanes.vector.element(1)), root)

    return lanes(lanes), generate


@intrinsic
def row_sums(_: Any, array: Any) -> Any:
    """Sum each row of a square of vectors, giving one lane for each row."""
    lanes = Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        count = run = lanes.vector.count
        addresses = (builder.gep(data, [_INT(row * count)]) for row in range(count))
        pointer = lanes.vector.as_pointer()
        rows = [
            builder.load(builder.bitcast(at, pointer), typ=lanes.vector, align=4)
            for at in addresses
        ]
        while len(rows) > 1:  # each round halves the lanes that a sum is spread over
            run //= 2
            low = [lane for lane in range(2 * count) if lane // run % 2 == 0]
            masks = _mask(low), _mask([lane + run for lane in low])
            rows = [
                builder.fadd(*(builder.shuffle_vector(*pair, mask) for mask in masks))
                for pair in zip(rows[::2], rows[1::2], strict=True)
            ]
        return rows[0]

    return lanes(array), generate


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """Add up a vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, half = args[0], lanes.vector.count // 2
        while half:
            masks = _mask(list(range(half))), _mask(list(range(half, 2 * half)))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
            half //= 2
        return builder.extract_element(vector, _INT(0))

    return lanes.dtype(lanes), generate


@intrinsic
def transpose(_: Any, array: Any, index: Any) -> Any:
    """Transpose in place the square of vectors that starts at `array.flat[index]`."""
    vector = Lanes(array.dtype).vector

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, half = _address(context, builder, signature, args, vector), vector.count // 2
        addresses = [builder.gep(first, [_INT(row)]) for row in range(vector.count)]
        rows = [builder.load(address, typ=vector, align=4) for address in addresses]
        low = [lane + side * vector.count for lane in range(half) for side in (0, 1)]
        masks = _mask(low), _mask([lane + half for lane in low])
        for _ in range(half.bit_length()):  # log2(lanes) perfect shuffles make a transpose
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.void(array, index), generate


def _define_operator(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) and left == right else None

    @lower_builtin(operation, Lanes, Lanes)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
