"""The accumulator's innermost loop, written with vector types so that a whole tile of sums stays in registers.

numba's cache watches only accumulator.py: touch that file after changing this one.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CHANNELS = 4
WINDOWS = 32


def _sum_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    sums, values, magnitudes, weights, thresholds = (
        context.make_array(kind)(context, builder, array)
        for kind, array in zip(signature.args[:5], arguments, strict=False)
    )

    def row(array: Any, index: Any) -> Any:
        vector = ir.VectorType(array.data.type.pointee, WINDOWS)
        return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [index])

    def spread(number: Any) -> Any:
        vector = builder.insert_element(ir.VectorType(number.type, WINDOWS)(ir.Undefined), number, cgutils.int32_t(0))
        return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, WINDOWS)(None))

    start = spread(arguments[5])
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(start.type, [start.type] * 3), f"llvm.fmuladd.v{WINDOWS}f64"
    )
    totals = [cgutils.alloca_once_value(builder, start) for _ in range(CHANNELS)]
    with cgutils.for_range(builder, builder.extract_value(values.shape, 0)) as tap:
        value, magnitude = (builder.load(row(array, tap.index), align=2) for array in (values, magnitudes))
        for channel, total in enumerate(totals):
            index = builder.add(builder.mul(tap.index, cgutils.intp_t(CHANNELS)), cgutils.intp_t(channel))
            weight, threshold = (spread(builder.load(builder.gep(a.data, [index]))) for a in (weights, thresholds))
            before = builder.load(total)
            after = builder.call(multiply_add, [value, weight, before])
            builder.store(builder.select(builder.icmp_signed(">", magnitude, threshold), after, before), total)
    for channel, total in enumerate(totals):
        builder.store(builder.fsub(builder.load(total), start), row(sums, cgutils.intp_t(channel)), align=8)


def _declare(_: Any, sums: Any, values: Any, magnitudes: Any, weights: Any, thresholds: Any, start: Any) -> Any:
    return types.void(sums, values, magnitudes, weights, thresholds, types.float64), _sum_tile


sum_tile = intrinsic(_declare)
"""`sum_tile(sums, values, magnitudes, weights, thresholds, start)`, of C-ordered arrays.

Sums are [CHANNELS, WINDOWS], values and magnitudes [taps, WINDOWS], weights and thresholds [taps, CHANNELS]. Each sum
begins at `start`, takes the products whose input's magnitude passes the weight's threshold, and is stored less `start`.
"""
