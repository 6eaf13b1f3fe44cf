"""The operations of the table that combine the values along some axes: reductions, softmax and norms."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from anefw.errors import UsageError
from anefw.graph.operations import broadcast_shape
from anefw.graph.table import Array, Emit, InputAxes, Shape, define

if TYPE_CHECKING:
    from anefw.graph.nodes import Node


def reduced_shape(x: Shape, *, axes: Shape, **_: Any) -> Shape:
    if len(set(axes)) < len(axes) or not all(0 <= axis < len(x) for axis in axes):
        raise UsageError(f"{axes} are not axes of shape {x}")
    return tuple(1 if axis in axes else size for axis, size in enumerate(x))


def _reduction(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, *, axes: function(x, axes, keepdims=True)


def _reduction_in_onnx(operator: str) -> Callable[..., str]:
    return lambda emit, x, axes: emit(operator, x, axes)


def reduction_joins(node: Node, axis: int) -> InputAxes:
    return [] if axis in node.attributes["axes"] else [axis for _ in node.inputs]


REDUCTIONS = {f"reduce_{name}": name for name in ("sum", "mean", "max", "min")}
"""Each keeps its axes, with a size of 1."""
for _op, _name in REDUCTIONS.items():
    _form = _reduction_in_onnx(f"Reduce{_name.capitalize()}")
    define(_op, reduced_shape, _reduction(getattr(np, _name)), _form, joins=reduction_joins)


def _softmax_shape(x: Shape, *, axis: int) -> Shape:
    reduced_shape(x, axes=(axis + len(x) if axis < 0 else axis,))
    return x


def _softmax(x: Array, *, axis: int = -1) -> Array:
    """In place, since attention's scores are a model's largest tensor."""
    powers = np.subtract(x, x.max(axis, keepdims=True), dtype=float)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return np.asarray(powers)


def _normalized(x: Shape, *others: Shape, axes: Shape, **_: Any) -> Shape:
    reduced_shape(x, axes=axes)
    if broadcast_shape(x, *others) != x:
        raise UsageError(f"a scale or a shift of shape {others} does not fit {x}")
    return x


def _layer_norm(x: Array, scale: Any = 1, shift: Any = 0, *, axes: Shape, epsilon: float = 1e-5) -> Array:
    return _rms_norm(x - x.mean(axes, keepdims=True), scale, shift, axes=axes, epsilon=epsilon)


def _rms_norm(
    x: Array, scale: Any = 1, shift: Any = 0, *, axes: Shape, epsilon: float = 1e-5, is_relative: bool = False
) -> Array:
    """A relative epsilon is a share of the largest square, as Apple's compiler has it."""
    floor = epsilon * np.square(x).max(axes, keepdims=True) if is_relative else epsilon
    return np.asarray(x / np.sqrt(np.square(x).mean(axes, keepdims=True) + floor) * scale + shift)


def _layer_norm_in_onnx(emit: Emit, x: Node, *affine: Node, axes: Shape, epsilon: float) -> str:
    return _normalization(emit, "LayerNormalization", x, x.shape, affine, axes, epsilon)


def _rms_norm_in_onnx(emit: Emit, x: Node, *affine: Node, axes: Shape, epsilon: float, is_relative: bool) -> str:
    """Divided by its largest magnitude, x has an ordinary epsilon in place of a relative one."""
    source = emit("Div", x, emit("ReduceMax", emit("Abs", x), axes)) if is_relative else x
    return _normalization(emit, "RMSNormalization", source, x.shape, affine, axes, epsilon)


def _normalization(
    emit: Emit, operator: str, x: Node | str, shape: Shape, affine: tuple[Node, ...], axes: Shape, epsilon: float
) -> str:
    """ONNX normalises the last axes, so others are moved there and back."""
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
    is_moved = order != sorted(order)
    sizes = [shape[axis] for axis in axes]
    fits = not is_moved and all(prod(one.shape) == prod(one.shape[-len(axes) :]) == prod(sizes) for one in affine)
    own = affine[: 2 if operator == "LayerNormalization" else 1] if fits else ()
    source = emit("Transpose", x, perm=order) if is_moved else x
    operands: list[Any] = [emit("Reshape", one, sizes) for one in own] or [np.ones(sizes, np.float32)]
    y = emit(operator, source, *operands, axis=len(shape) - len(axes), epsilon=float(epsilon))
    y = emit("Transpose", y, perm=np.argsort(order).tolist()) if is_moved else y
    for step, operand in list(zip(("Mul", "Add"), affine, strict=False))[len(own) :]:
        y = emit(step, y, operand)
    return y


def _batch_norm_shape(x: Shape, *arrays: Shape, **_: Any) -> Shape:
    if len(x) < 2 or any(shape != x[1:2] for shape in arrays):
        raise UsageError(f"a batch norm of shape {x} needs a value for each channel, not shapes {arrays}")
    return x


def _batch_norm(x: Array, scale: Array, shift: Array, mean: Array, variance: Array, *, epsilon: float) -> Array:
    channels_last = np.moveaxis(x, 1, -1)
    return np.moveaxis(np.asarray((channels_last - mean) / np.sqrt(variance + epsilon) * scale + shift), -1, 1)


define(
    "batch_norm",
    _batch_norm_shape,
    _batch_norm,
    lambda emit, *inputs, epsilon: emit("BatchNormalization", *inputs, epsilon=float(epsilon)),
)
define("softmax", _softmax_shape, _softmax, lambda emit, x, axis: emit("Softmax", x, axis=axis))
define("layer_norm", _normalized, _layer_norm, _layer_norm_in_onnx)
define("rms_norm", _normalized, _rms_norm, _rms_norm_in_onnx)
