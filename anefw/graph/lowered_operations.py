"""The operations of the table that only a compiler makes. Each is several steps of one task."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from anefw.graph.network_operations import reduced_shape, reduction_joins
from anefw.graph.operations import elementwise, finished, finished_in_onnx
from anefw.graph.table import Array, Emit, Shape, define

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

elementwise("add_relu", lambda x, z: np.maximum(x + z, 0), lambda emit, x, z: emit("Relu", emit("Add", x, z)))
elementwise(
    "scaled_mul",
    lambda x, z, *, scale: x * z * scale,
    lambda emit, x, z, scale: emit("Mul", emit("Mul", x, z), float(scale)),
)
elementwise(
    "scaled_add",
    lambda x, z, *, pre_scale: x + z * pre_scale,
    lambda emit, x, z, pre_scale: emit("Add", x, emit("Mul", z, float(pre_scale))),
)
# The sine of an angle that is known to lie within its table.
elementwise("near_sin", lambda x: np.sin(x), "Sin")


def _planar_reduce(
    x: Array,
    centre: Any = 0,
    *,
    reduction: str,
    axes: Shape,
    squared: bool = False,
    scale: float = 1.0,
    epsilon: float = 0.0,
    activation: str | None = None,
) -> Array:
    """`reduction` is sum, max or min. Only squares are taken about a centre."""
    reduced = getattr(np, reduction)(np.square(x - centre) if squared else x, axes, keepdims=True)
    return finished(reduced * scale + epsilon, 1, activation)


def _planar_reduce_in_onnx(emit: Emit, x: Node, centre: Node | None = None, *, squared: bool, **steps: Any) -> str:
    values = emit("Sub", x, centre) if centre else x
    values = emit("Mul", values, values) if squared else values
    reduced = emit(f"Reduce{steps['reduction'].capitalize()}", values, steps["axes"])
    total = emit("Add", emit("Mul", reduced, float(steps["scale"])), float(steps["epsilon"]))
    return finished_in_onnx(emit, total, 1, steps["activation"])


define(
    "planar_reduce",
    lambda x, *_, axes, **__: reduced_shape(x, axes=axes),
    _planar_reduce,
    _planar_reduce_in_onnx,
    joins=reduction_joins,
    task_kind="reduction",
)
