"""The accumulator's innermost loop, written with vector types so that a whole tile of sums stays in registers."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CHANNELS = 4
WINDOWS = 32

_ROW = ir.VectorType(ir.DoubleType(), WINDOWS)


def _sum_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    sums, panel, weights = (
        context.make_array(kind)(context, builder, array)
        for kind, array in zip(signature.args[:3], arguments, strict=False)
    )

    def row_at(array: Any, index: Any) -> Any:
        return builder.gep(builder.bitcast(array.data, _ROW.as_pointer()), [index])

    def spread(number: Any) -> Any:
        row = builder.insert_element(_ROW(ir.Undefined), number, cgutils.int32_t(0))
        return builder.shuffle_vector(row, row, ir.VectorType(cgutils.int32_t, WINDOWS)(None))

    def call(name: str, *rows: Any) -> Any:
        kind = ir.FunctionType(_ROW, [_ROW] * len(rows))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WINDOWS}f64"), rows)

    start = spread(arguments[3])
    totals = [cgutils.alloca_once_value(builder, start) for _ in range(CHANNELS)]
    with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as tap:
        values = builder.load(row_at(panel, tap.index), align=8)
        magnitudes = call("fabs", values)
        pairs = builder.gep(weights.data, [builder.mul(tap.index, cgutils.intp_t(2 * CHANNELS))])
        for channel, total in enumerate(totals):
            weight, threshold = (
                spread(builder.load(builder.gep(pairs, [cgutils.intp_t(2 * channel + half)]))) for half in (0, 1)
            )
            before = builder.load(total)
            after = call("fmuladd", values, weight, before)
            builder.store(builder.select(builder.fcmp_ordered(">=", magnitudes, threshold), after, before), total)
    for channel, total in enumerate(totals):
        builder.store(builder.fsub(builder.load(total), start), row_at(sums, cgutils.intp_t(channel)), align=8)


def _declare(typing_context: Any, sums: Any, panel: Any, weights: Any, start: Any) -> Any:
    return types.void(sums, panel, weights, types.float64), _sum_tile


sum_tile = intrinsic(_declare)
"""`sum_tile(sums[channel, window], panel[tap, window], weights[tap, channel, weight or threshold], start)`.

Each sum begins at `start`, takes the products whose input reaches the threshold, and is stored less `start`.
"""
