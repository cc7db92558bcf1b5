"""`prefetch`, for a kernel whose reads are too irregular for the processor to predict."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from asobi.core.records import Record

_CACHE_LINE = 64  # bytes
_FOR_READING, _KEEP_IN_ALL_LEVELS, _DATA_CACHE = (cgutils.int32_t(flag) for flag in (0, 3, 1))


def _prefetch(_: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in (*range(0, record.size, _CACHE_LINE), record.size - 1):
            address = cgutils.pointer_add(builder, values[0], offset, cgutils.voidptr_t)
            builder.call(function, [address, _FOR_READING, _KEEP_IN_ALL_LEVELS, _DATA_CACHE])
        return context.get_dummy_value()

    return types.void(record), generate


prefetch = cast(Callable[[Record], None], intrinsic(_prefetch))
"""`prefetch(record)` starts to load a record into the cache, and does not wait. Only kernels can call it."""
