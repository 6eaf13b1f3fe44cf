"""The planar engine: elementwise operations and reductions. It rounds once, at the end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anefw import UnsupportedError, isa
from anefw_emulate.program.numbers import Halves, Reals, apply, blocks, narrow, scalar, widen

_FUNCTIONS: dict[str | None, Callable[..., Reals]] = {
    "copy": lambda a: a,
    "add": np.add,
    "multiply": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "square_of_sum": lambda a, b: np.square(a + b),
    "affine": lambda a, shift, scale: (a + shift) * scale,
}
_CONDITIONS: dict[str, Callable[[Reals], Reals]] = {"none": lambda x: x, "abs": np.abs}
_REDUCTIONS: dict[str, Callable[..., Reals]] = {"sum": np.sum, "max": np.max, "min": np.min}
_ACTIVATIONS: dict[str, Callable[[Reals], Reals]] = {
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: np.where(x < 0, 0.0, 1 / np.sqrt(np.abs(x))),
}


def run_planar(operation: isa.Operation, sources: Sequence[Halves]) -> Halves:
    planar, shape = operation.planar, operation.input
    assert planar is not None and shape is not None and operation.output is not None
    _check(operation, planar, shape)
    if operation.function == "affine":
        sources = [sources[0], sources[1][..., :1, :], sources[1][..., 1:, :]]
    sources = [np.broadcast_to(source, shape) for source in sources]
    dtype = _exact_type(operation, planar)

    def compute(*operands: Halves) -> Halves:
        values = _combine(operation, planar, [widen(operand, dtype) for operand in operands])
        if planar.reduction:
            values = _REDUCTIONS[planar.reduction](values, axis=(-2, -1), keepdims=True)
        return narrow(_finish(planar, values))

    if len(sources) == 1 and not planar.reduction:
        return apply(compute, sources[0])
    result = np.empty(operation.output, np.float16)
    for block in blocks(shape[:3], shape.height * shape.width) if planar.reduction else blocks(shape):
        result[block] = compute(*(source[block] for source in sources))
    return result


def _check(operation: isa.Operation, planar: isa.Planar, shape: isa.Shape) -> None:
    for role, value, known in (
        ("pe.operation", operation.function, _FUNCTIONS),
        ("pe.condition", planar.condition, _CONDITIONS),
        ("pe.pool_mode", planar.reduction, (None, *_REDUCTIONS)),
        ("pe.activation", planar.activation, ("none", *_ACTIVATIONS)),
    ):
        if value not in known:
            raise UnsupportedError(f"{role} = {value} is not modelled")
    if planar.reduction and shape.depth > 1:
        raise UnsupportedError(f"a reduction with input.depth = {shape.depth} is not modelled")
    assert operation.output is not None
    expected = shape._replace(height=1, width=1) if planar.reduction else shape
    for axis, size, wanted in zip(shape._fields, operation.output, expected, strict=True):
        if size != wanted:
            raise UnsupportedError(f"output.{axis} = {size} with input.{axis} = {wanted} is not modelled")


def _exact_type(operation: isa.Operation, planar: isa.Planar) -> type[np.floating[Any]]:
    """float32 is faster, and one operation on two fp16 values rounds from it as from the exact result."""
    is_one_step = operation.function in ("add", "multiply", "max", "min") and not planar.reduction
    scales = (planar.pre_scale, planar.scale, planar.final_scale)
    is_plain = all(abs(scale) in (0.5, 1, 2) for scale in scales) and not planar.bias and planar.activation == "none"
    return np.float32 if is_one_step and is_plain else np.float64


def _combine(operation: isa.Operation, planar: isa.Planar, operands: list[Reals]) -> Reals:
    factors = (-1.0 if planar.negate_first else 1.0, scalar(planar.pre_scale) * (-1 if planar.negate_second else 1))
    for position, relu in enumerate(operation.input_relu):
        operands[position] = _scaled(operands[position].clip(0) if relu else operands[position], factors[position])
    values = _scaled(_FUNCTIONS[operation.function](*operands), scalar(planar.scale))
    return _CONDITIONS[planar.condition](values + scalar(planar.bias) if planar.bias else values)


def _finish(planar: isa.Planar, values: Reals) -> Reals:
    values = _scaled(values, scalar(planar.final_scale))
    if planar.activation == "none":
        return values
    with np.errstate(divide="ignore"):
        return _ACTIVATIONS[planar.activation](values + scalar(planar.epsilon))


def _scaled(values: Reals, factor: float) -> Reals:
    return values if factor == 1 else values * factor
