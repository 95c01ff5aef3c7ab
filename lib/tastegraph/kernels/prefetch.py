"""Asking for memory before it is needed. A walk over scattered short rows otherwise waits for each of them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tastegraph.kernels.jit import step
from tastegraph.kernels.lanes import address

LINE, MOST_LINES = 16, 32
"""Four-byte values in a cache line, and the lines of a row after which the processor follows by itself."""
NEAR, FAR = 4, 12


@intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """The cache line of a contiguous array's flat element `place`. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        line = builder.bitcast(address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [line, *map(cgutils.int32_t, (0, 3, 1))])  # to read, into all caches, as data
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


@step
def rows_ahead(indptr: np.ndarray, first: np.ndarray, second: np.ndarray, rows: np.ndarray, at: int) -> None:
    """For a walk that has reached `rows[at]`: a far row's bounds, and a near row's entries in two arrays."""
    if at + FAR < len(rows):
        prefetch(indptr, rows[at + FAR])
    if 0 <= at + NEAR < len(rows):
        start = indptr[rows[at + NEAR]]
        for place in range(start, min(indptr[rows[at + NEAR] + 1] + LINE - 1, start + MOST_LINES * LINE), LINE):
            prefetch(first, place)
            prefetch(second, place)
