"""How inner loops are compiled: once, to code that is kept on disk and runs without the GIL."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

# Numba notices a change in a kernel's own file, but not in the kernels that it calls.
_SOURCES = xxhash.xxh32_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
)


def kernel[Function: Callable[..., Any]](function: Function, *, inline: bool = False) -> Function:
    """Compile on first use. A kernel cannot allocate: its caller passes in every array."""
    function.__qualname__ += f"_{_SOURCES}"
    # Without `_nrt=False`, each call counts references to its arrays, and threads fight over them.
    options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, forceinline=inline, **options)(function))
    except RuntimeError:  # neither the package nor the home directory is writable
        return cast(Function, numba.njit(forceinline=inline, **options)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is called often with large tuples, whose every field a call would copy."""
    return kernel(function, inline=True)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, word(0), word(3), word(1)])  # read, keep close, data

    return numba.void(array, numba.int64), generate


# In a kernel: start loading `array[index]` into the cache. The index may be out of bounds.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)


@inlined
def prefetch_run(array: Any, low: int, high: int) -> None:
    """Start loading `array[low:high]`, or the first 2 KiB of it. Memory is the search's limit."""
    line = 64 // array.itemsize
    for at in range(min(high - low + 2 * line - 2, 32 * line) // line):
        prefetch(array, min(low + at * line, high - 1))


@kernel
def lowest_bit(bits: np.uint64) -> int:
    return int(np.int64(trailing_zeros(bits)))


@kernel
def first_at_least(values: Any, wanted: int) -> int:
    """`np.searchsorted` for one value, with no branch to mispredict in its loop."""
    low, size = 0, len(values)
    while size > 1:
        half = size >> 1
        low += half * (values[np.uint64(low + half - 1)] < wanted)
        size -= half
    return low + (size > 0 and values[low] < wanted)
