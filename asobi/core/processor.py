"""Helpers that let a kernel make good use of the processor's SIMD instructions and its cache.

A loop compiles to SIMD instructions if it counts from 0, reads neighbouring elements and has no inner loop. Its numbers
should have 32 bits: numba widens every result to 64, unless a call of `Single`, `SinglePoint` or `Int32` narrows it.

The intrinsics here are written in LLVM's intermediate code, and only kernels can call them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from asobi.core.kernel import kernel
from asobi.core.records import Floats

SIMD_WIDTH = 8  # 32-bit numbers in a 256-bit vector
CACHE_LINE = 64  # bytes

if TYPE_CHECKING:
    Int32 = int
    SinglePoint = complex
else:
    Int32 = np.int32
    SinglePoint = np.complex64


@kernel
def pad_to_vectors(count: int) -> int:
    """Round up the length of a loop to whole SIMD vectors, so that no slow scalar loop has to finish it."""
    return (count + SIMD_WIDTH - 1) // SIMD_WIDTH * SIMD_WIDTH


def _add_in_any_order(_: Any, total: Any, term: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc",))

    return (total(total, total), generate) if isinstance(total, types.Float) else None


add_in_any_order: Callable[[float, float], float] = intrinsic(_add_in_any_order)
"""Return `total + term`, in the type of `total`. Unlike `+`, this lets a loop's sum use SIMD instructions."""


def _stack_floats(_: Any, length: Any) -> Any:
    array_type = types.Array(types.float32, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        data = cgutils.alloca_once(builder, ir.FloatType(), size=length.literal_value)
        shape = [cgutils.intp_t(length.literal_value)]
        item_size = cgutils.intp_t(np.float32().itemsize)
        context.populate_array(array, data=data, shape=shape, strides=[item_size], itemsize=item_size, meminfo=None)
        return array._getvalue()

    return (array_type(length), generate) if isinstance(length, types.IntegerLiteral) else None


stack_floats: Callable[[int], Floats] = intrinsic(prefer_literal=True)(_stack_floats)
"""A scratch array of a constant length, with undefined values. It is on the thread's stack, so never return it."""


def _prefetch_bytes(builder: Any, start: Any, size: Any) -> None:
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    for_reading = cgutils.int32_t(0)
    to_second_level = cgutils.int32_t(2)
    as_data = cgutils.int32_t(1)
    end = builder.add(size, cgutils.intp_t(CACHE_LINE - 1))  # the data may start in the middle of a line
    with cgutils.for_range_slice(builder, cgutils.intp_t(0), end, cgutils.intp_t(CACHE_LINE)) as (offset, _):
        address = builder.gep(builder.bitcast(start, cgutils.voidptr_t), [offset])
        builder.call(function, [address, for_reading, to_second_level, as_data])


def _prefetch(_: Any, data: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if isinstance(data, types.Record):
            _prefetch_bytes(builder, arguments[0], cgutils.intp_t(data.size))
        else:
            array = context.make_array(data)(context, builder, arguments[0])
            _prefetch_bytes(builder, array.data, builder.mul(array.nitems, array.itemsize))

    return (types.none(data), generate) if isinstance(data, types.Record | types.Array) else None


prefetch: Callable[[object], None] = intrinsic(_prefetch)
"""Start to load a record or a contiguous array into the cache. This changes no value, and cannot fail."""


def _prefetch_start(_: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch_bytes(builder, arguments[0], cgutils.intp_t(CACHE_LINE))

    return (types.none(record), generate) if isinstance(record, types.Record) else None


prefetch_start: Callable[[object], None] = intrinsic(_prefetch_start)
"""Like `prefetch`, but load only the first `CACHE_LINE` bytes of a record."""
