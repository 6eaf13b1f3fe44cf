"""The operations of the table that multiply matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from anefw.errors import UsageError
from anefw.graph.operations import broadcast_shape, check_activation, finished, finished_in_onnx
from anefw.graph.table import Array, Emit, InputAxes, Shape, define, no_limits

if TYPE_CHECKING:
    from anefw.graph.nodes import Node


def check_layer(weights: Shape, axes: tuple[str, ...], biases: Shape | None, activation: str | None) -> None:
    if len(weights) != len(axes) or 0 in weights:
        raise UsageError(f"the weights must be [{', '.join(axes)}], not of shape {weights}")
    if biases not in (None, weights[:1]):
        raise UsageError(f"there must be a bias for each of {weights[0]} outputs, not of shape {biases}")
    if activation is not None:
        check_activation(activation)


def layer_joins(node: Node, axis: int, *, is_of_outputs: bool) -> InputAxes:
    """Pieces share the input and split the weights by output, or the other way round."""
    arrays = len(node.inputs) - 1
    return [None, *[0] * arrays] if is_of_outputs else [axis, *[None] * arrays]


def _linear_shape(x: Shape, weights: Shape, biases: Shape | None = None, *, activation: str | None, **_: Any) -> Shape:
    check_layer(weights, ("N", "K"), biases, activation)
    if x[-1:] != weights[1:]:
        raise UsageError(f"weights of {weights[0]} x {weights[1]} need rows of {weights[1]} values, not shape {x}")
    return (*x[:-1], weights[0])


def _linear(
    x: Array,
    weights: Array,
    biases: Any = 0,
    *,
    scale: float = 1.0,
    activation: str | None = None,
    sparse: bool = False,
) -> Array:
    """`sparse` only says how the weights are stored."""
    return finished(x @ weights.T + biases, scale, activation)


def _linear_in_onnx(
    emit: Emit, x: Node, weights: Node, biases: Node | None = None, *, scale: float, activation: str | None, **_: Any
) -> str:
    product = emit("MatMul", x, emit.transposed(weights))
    return finished_in_onnx(emit, emit("Add", product, biases) if biases else product, scale, activation)


define(
    "linear",
    _linear_shape,
    _linear,
    _linear_in_onnx,
    joins=lambda node, axis: layer_joins(node, axis, is_of_outputs=axis == len(node.shape) - 1),
    limits=no_limits,  # Its schedule splits what is too large.
    task_kind="matmul",
)


def _product_shape(a: Shape, b: Shape, **_: Any) -> Shape:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise UsageError(f"matrices of shapes {a} and {b} cannot be multiplied")
    return (*broadcast_shape(a[:-2], b[:-2]), a[-2], b[-1])


def _product_joins(node: Node, axis: int) -> InputAxes:
    columns = len(node.shape) - 1
    return [None if axis == columns else axis, None if axis == columns - 1 else axis]


# `pre_scale` multiplies the first matrix, and `scale` the sums. Only the chip's rounding tells them apart.
define(
    "matmul",
    _product_shape,
    lambda a, b, *, pre_scale=1.0, scale=1.0: a @ b * (pre_scale * scale),
    lambda emit, a, b, pre_scale, scale: finished_in_onnx(emit, emit("MatMul", a, b), pre_scale * scale, None),
    joins=_product_joins,
    task_kind="product",
)
