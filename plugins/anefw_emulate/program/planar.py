"""The planar engine: elementwise operations, pooling and reductions. It rounds once, at the end."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anefw import isa
from anefw_emulate.program.numbers import Halves, Reals, apply, blocks, narrow, scalar, widen
from anefw_emulate.program.windows import padded, windows

_FUNCTIONS: dict[str | None, Callable[..., Reals]] = {
    "copy": lambda a: a,
    "square": np.square,
    "add": np.add,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "square_of_sum": lambda a, b: np.square(a + b),
    "affine": lambda a, shift, scale: (a + shift) * scale,
}
_CONDITIONS: dict[str, Callable[[Reals], Reals]] = {
    "none": lambda x: x,
    "abs": np.abs,
    "less": lambda x: (x < 0).astype(x.dtype),
    "greater": lambda x: (x > 0).astype(x.dtype),
    "not_equal": lambda x: (x != 0).astype(x.dtype),
    "equal": lambda x: (x == 0).astype(x.dtype),
    "less_equal": lambda x: (x <= 0).astype(x.dtype),
    "greater_equal": lambda x: (x >= 0).astype(x.dtype),
}
_REDUCTIONS: dict[str, Callable[..., Reals]] = {"sum": np.sum, "max": np.max, "min": np.min}
_ACTIVATIONS: dict[str, Callable[[Reals], Reals]] = {
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: np.where(x < 0, 0.0, 1 / np.sqrt(np.abs(x))),
    "sqrt": lambda x: np.sqrt(x.clip(0)),
}


def _independent_blocks(planar: isa.Planar, shape: isa.Shape) -> Iterator[tuple[slice, ...]]:
    """Pieces that can be computed one at a time. A reduction needs the whole of each channel."""
    if planar.reduction:
        for part in blocks((shape.groups, 1, shape.channels), shape.depth * shape.height * shape.width):
            yield (part[0], slice(None), *part[2:])
    else:
        yield from blocks(shape)


def run_planar(operation: isa.Operation, sources: Sequence[Halves]) -> Halves:
    planar, shape = operation.planar, operation.input
    assert planar is not None and shape is not None and operation.output is not None
    if planar.window:
        return _pool(operation, planar, np.broadcast_to(sources[0], shape))
    if operation.function == "affine":
        sources = [sources[0], sources[1][..., :1, :], sources[1][..., 1:, :]]
    sources = [np.broadcast_to(source, shape) for source in sources]
    dtype = _exact_type(operation, planar)

    def compute(*operands: Halves) -> Halves:
        values = _combine(operation, planar, [widen(operand, dtype) for operand in operands])
        if planar.reduction:
            values = _REDUCTIONS[planar.reduction](values, axis=(1, 3, 4), keepdims=True)
        return narrow(_finish(planar, values))

    if len(sources) == 1 and not planar.reduction:
        return apply(compute, sources[0])
    result = np.empty(operation.output, np.float16)
    for block in _independent_blocks(planar, shape):
        result[block] = compute(*(source[block] for source in sources))
    return result


def _pool(operation: isa.Operation, planar: isa.Planar, source: Halves) -> Halves:
    assert operation.output is not None
    window = operation.window
    is_inside_only = operation.function == "average_inside"
    combine = _REDUCTIONS.get(str(operation.function), np.sum)
    cells: Any = window.height * window.width if combine is np.sum else 1
    if is_inside_only:
        inside = padded(operation, np.ones((1, 1, 1, *source.shape[3:]), np.float16), "zero")
        cells = windows(window, inside).sum((-2, -1), float).clip(1)
    result = np.empty(operation.output, np.float16)
    for block in blocks(source.shape[:3], source.shape[3] * source.shape[4]):
        values: Any = _combine(operation, planar, [widen(source[block])])
        views = windows(window, padded(operation, values, "zero" if is_inside_only else planar.padding))
        taps = [views[..., row, column] for row, column in np.ndindex(window[:2])]
        result[block] = narrow(_finish(planar, combine(taps, axis=0) / cells))
    return result


def _exact_type(operation: isa.Operation, planar: isa.Planar) -> type[np.floating[Any]]:
    """float32 is faster, and one operation on two fp16 values rounds from it as from the exact result."""
    is_one_step = operation.function in ("add", "multiply", "max", "min") and not planar.reduction
    scales = (planar.pre_scale, planar.scale, planar.final_scale)
    is_plain = all(abs(scale) in (0.5, 1, 2) for scale in scales) and not planar.bias and planar.activation == "none"
    return np.float32 if is_one_step and is_plain else np.float64


def _combine(operation: isa.Operation, planar: isa.Planar, operands: list[Reals]) -> Reals:
    factors = [-1.0 if planar.negate_first else 1.0, -1.0 if planar.negate_second else 1.0]
    factors[len(operation.sources) - 1] *= scalar(planar.pre_scale)
    for position, relu in enumerate(operation.input_relu):
        operands[position] = _scaled(operands[position].clip(0) if relu else operands[position], factors[position])
    values = _scaled(_FUNCTIONS["copy" if planar.window else operation.function](*operands), scalar(planar.scale))
    values = _CONDITIONS[planar.condition](values + scalar(planar.bias) if planar.bias else values)
    return values.clip(scalar(planar.clamp[0]), scalar(planar.clamp[1])) if planar.clamp else values


def _finish(planar: isa.Planar, values: Reals) -> Reals:
    values = _scaled(values, scalar(planar.final_scale))
    if planar.activation == "none":
        return values
    with np.errstate(divide="ignore"):
        return _ACTIVATIONS[planar.activation](values + scalar(planar.epsilon))


def _scaled(values: Reals, factor: float) -> Reals:
    return values if factor == 1 else values * factor
