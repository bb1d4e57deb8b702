"""Vector instructions for kernels, on tables whose rows are 32 unsigned 16-bit numbers.

A row is one cache line. Numba unrolls so short a loop and then leaves it scalar, so these are
written in LLVM's own vector types, which it fits to any processor.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

LANES = 32
STRIDE = 4  # rows that `any_above` tests at once

_ROW = ir.VectorType(ir.IntType(16), LANES)
_WIDE = ir.VectorType(ir.IntType(32), LANES)


def _address(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _ROW.as_pointer()), [row])


def _each_lane(builder: Any, operation: str, left: Any, right: Any) -> Any:
    shape, name = ir.FunctionType(_ROW, [_ROW, _ROW]), f"llvm.{operation}.v{LANES}i16"
    return builder.call(get_or_insert_function(builder.module, shape, name), [left, right])


def _add_product(
    typing_context: Any, sums: Any, row: Any, factors: Any, term: Any, weight: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total = _address(context, builder, sums, *arguments[:2])
        factor = builder.load(_address(context, builder, factors, *arguments[2:4]), align=2)
        first = builder.insert_element(_ROW(None), arguments[4], _WIDE.element(0))
        weights = builder.shuffle_vector(first, _ROW(None), _WIDE(None))
        product = builder.mul(builder.zext(weights, _WIDE), builder.zext(factor, _WIDE))
        high = builder.trunc(builder.lshr(product, _WIDE([16] * LANES)), _ROW)
        added = _each_lane(builder, "uadd.sat", builder.load(total, align=2), high)
        builder.store(added, total, align=2)

    return numba.void(sums, numba.int64, factors, numba.int64, numba.uint16), generate


def _above(rows: int) -> Callable[..., Any]:
    def typed(typing_context: Any, sums: Any, row: Any, floors: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            number = arguments[1].type
            first = _address(context, builder, sums, *arguments[:2])
            each = [builder.load(builder.gep(first, [number(n)]), align=2) for n in range(rows)]
            peak = reduce(lambda left, right: _each_lane(builder, "umax", left, right), each)
            floor = _address(context, builder, floors, arguments[2], number(0))
            passed = builder.icmp_unsigned(">", peak, builder.load(floor, align=2))
            return builder.zext(builder.bitcast(passed, ir.IntType(LANES)), number)

        return numba.uint64(sums, numba.int64, floors), generate

    return typed


# `sums[row] += factors[term] * weight >> 16`, stopping at the highest number.
add_product: Callable[[Any, Any, Any, Any, Any], None] = intrinsic(_add_product)

# A bit for each lane in which `sums[row] > floors`, and the same for any of STRIDE rows from there.
above: Callable[[Any, Any, Any], Any] = intrinsic(_above(1))
any_above: Callable[[Any, Any, Any], Any] = intrinsic(_above(STRIDE))
