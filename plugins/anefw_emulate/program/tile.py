"""The accumulator's innermost loop, written with vector types so that a whole tile of sums stays in registers.

A multiply-add does the hardware's rounding. Each sum starts at a number so large that its last bit is worth 2^-16, and
each weight is a hair larger than it should be, which tips ties away from zero and moves nothing else. In float32 that
number is 192, so the sum must stay within 64 of it. float64 has room for any sum, at under half the speed.

numba's cache watches only accumulator.py: touch that file after changing this one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from anefw_emulate.program.numbers import FRACTION_BITS

_FLOAT, _DOUBLE, _INT = ir.FloatType(), ir.DoubleType(), cgutils.int32_t
_DOUBLE_HAIR = 1 + 2.0**-36


class Tile(NamedTuple):
    channels: int
    windows: int
    is_fused: bool
    """The CPU multiplies and adds with one rounding."""


def tile_for(triple: str, features: str) -> Tile:
    """The sums take half of the vector registers. Inputs, their magnitudes and a weight need the rest."""
    if triple.startswith(("aarch64", "arm64")):
        return Tile(channels=4, windows=16, is_fused=True)  # 32 registers of 4 floats.
    if "+avx512f" in features.split(","):
        return Tile(channels=8, windows=32, is_fused=True)  # 32 of 16.
    return Tile(channels=4, windows=16, is_fused="+fma" in features.split(","))  # 16 of 8.


_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
CHANNELS, WINDOWS, _IS_FUSED = tile_for(_TRIPLE, _FEATURES)

FLOAT_ROOM = 0.98 * 2.0 ** ((22 if _IS_FUSED else 21) - FRACTION_BITS)
"""What float32 sums must stay under, less a margin. Unfused, the hair itself would move larger products."""


def emit_tile(builder: Any, tile: Tile, pointers: list[Any], taps: Any, *, masked: bool, wide: bool) -> None:
    """Add `taps` products to each sum.

    `pointers` are to sums [channels, windows] in float64, inputs [taps, windows], and weights and thresholds
    [taps, channels]. A float32 weight has its lowest bit set as its hair. With `masked`, a product counts only if the
    bits of its input's magnitude pass the weight's threshold.
    """
    sums, inputs, weights, thresholds = pointers
    kind, lanes = (_DOUBLE, tile.windows // 2) if wide else (_FLOAT, tile.windows)
    floats, ints, doubles, own = (ir.VectorType(element, lanes) for element in (_FLOAT, _INT, _DOUBLE, kind))
    start = own([1.5 * 2.0 ** ((52 if wide else 23) - FRACTION_BITS)] * lanes)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(own, [own] * 3), f"llvm.fmuladd.v{lanes}f{64 if wide else 32}"
    )

    def at(pointer: Any, row: Any, length: int, column: int, element: Any) -> Any:
        index = builder.add(builder.mul(row, cgutils.intp_t(length)), cgutils.intp_t(column))
        return builder.bitcast(builder.gep(pointer, [index]), element.as_pointer())

    def spread(number: Any) -> Any:
        vector = builder.insert_element(ir.VectorType(number.type, lanes)(ir.Undefined), number, _INT(0))
        return builder.shuffle_vector(vector, vector, ints(None))

    def weight_at(tap: Any, channel: int) -> Any:
        if not wide:
            return spread(builder.load(at(weights, tap, tile.channels, channel, _FLOAT)))
        bits = builder.and_(builder.load(at(weights, tap, tile.channels, channel, _INT)), _INT(-2))
        return spread(builder.fmul(builder.fpext(builder.bitcast(bits, _FLOAT), _DOUBLE), _DOUBLE(_DOUBLE_HAIR)))

    for first in range(0, tile.windows, lanes):
        totals = [cgutils.alloca_once(builder, own) for _ in range(tile.channels)]
        for total in totals:
            builder.store(start, total)
        with cgutils.for_range(builder, taps) as tap:
            values = builder.load(at(inputs, tap.index, tile.windows, first, floats), align=4)
            magnitudes = builder.and_(builder.bitcast(values, ints), ints([0x7FFFFFFF] * lanes))
            for channel, total in enumerate(totals):
                kept = values
                if masked:
                    threshold = spread(builder.load(at(thresholds, tap.index, tile.channels, channel, _INT)))
                    kept = builder.select(builder.icmp_signed(">", magnitudes, threshold), values, floats(None))
                kept = builder.fpext(kept, doubles) if wide else kept
                builder.store(
                    builder.call(multiply_add, [kept, weight_at(tap.index, channel), builder.load(total)]), total
                )
        for channel, total in enumerate(totals):
            gained = builder.fsub(builder.load(total), start)
            place = at(sums, cgutils.intp_t(channel), tile.windows, first, doubles)
            gained = gained if wide else builder.fpext(gained, doubles)
            builder.store(builder.fadd(builder.load(place, align=8), gained), place, align=8)


def _kernel(*, masked: bool, wide: bool) -> Any:
    """`kernel(sums, inputs, weights, thresholds, first_tap, last_tap)`, of C-ordered arrays, for use in numba."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = zip(signature.args[:4], arguments, strict=False)
        starts = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        first, last = arguments[4:]
        rows = zip(starts, (0, WINDOWS, CHANNELS, CHANNELS), strict=True)
        pointers = [builder.gep(start, [builder.mul(first, cgutils.intp_t(row))]) for start, row in rows]
        emit_tile(
            builder, Tile(CHANNELS, WINDOWS, _IS_FUSED), pointers, builder.sub(last, first), masked=masked, wide=wide
        )

    def declare(
        _: Any, sums: Any, inputs: Any, weights: Any, thresholds: Any, first: Any, last: Any
    ) -> tuple[Any, Callable[..., None]]:
        return types.void(sums, inputs, weights, thresholds, types.intp, types.intp), generate

    return intrinsic(declare)


add_all, add_masked, add_wide = (_kernel(masked=m, wide=w) for m, w in ((False, False), (True, False), (True, True)))
