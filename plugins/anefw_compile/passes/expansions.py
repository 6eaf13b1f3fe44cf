"""The operations that have no schedule of their own, in terms of those that have."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anefw.graph import OPERATIONS, Node, constant, make_node

_LEAST_EPSILON = float(np.finfo(np.float16).smallest_subnormal)
"""A smaller one would become 0 in its register, and a row of equal values would then be divided by 0."""
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def apply(op: str, *inputs: Node | float, **attributes: Any) -> Node:
    """As `make_node`, and a number stands for a constant."""
    return make_node(op, *(one if isinstance(one, Node) else constant(float(one)) for one in inputs), **attributes)


def planar_reduce(reduction: str, *inputs: Node, axes: tuple[int, ...], **steps: Any) -> Node:
    """One pass of the planar engine, which rounds only at the end. `steps` are a `function` and fields of `Planar`."""
    shape = apply("reduce_sum", inputs[-1], axes=axes).shape
    return Node("planar_reduce", shape, inputs, {"reduction": reduction, "axes": axes, **steps})


def along_axis(x: Node, matrix: NDArray[Any], axis: int) -> Node:
    """Apply a matrix of outputs x inputs to one axis."""
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    return apply(
        "transpose", apply("linear", apply("transpose", x, order=tuple(order)), constant(matrix)), order=tuple(order)
    )


def sliced(x: Node, axis: int, start: int, stop: int, step: int = 1) -> Node:
    return apply(
        "slice", x, ranges=tuple((start, stop, step) if a == axis else (0, n, 1) for a, n in enumerate(x.shape))
    )


def elu(x: Node, alpha: float = 1.0) -> Node:
    return apply("add", apply("relu", x), apply("mul", apply("sub", apply("exp", apply("min", x, 0)), 1), alpha))


def _share(x: Node, axes: tuple[int, ...]) -> float:
    return float(np.float32(1 / math.prod(x.shape[axis] for axis in axes)))


def _softmax(x: Node, *, axis: int) -> Node:
    axes = (axis % len(x.shape),)
    powers = apply("exp", apply("sub", x, apply("reduce_max", x, axes=axes)))
    return apply("mul", powers, planar_reduce("sum", powers, axes=axes, activation="reciprocal"))


def _norm(x: Node, mean: Node | None, affine: tuple[Node, ...], axes: tuple[int, ...], epsilon: float) -> Node:
    """The squares are summed, scaled by 1/n and inverted inside one pass, as Apple's compiler does it.

    So none is ever stored in fp16, which would overflow from 256 on.
    """
    steps: dict[str, Any] = {
        "final_scale": _share(x, axes),
        "epsilon": max(epsilon, _LEAST_EPSILON),
        "activation": "rsqrt",
    }
    if mean is None:
        factor = planar_reduce("sum", x, axes=axes, function="square", **steps)
    else:
        factor = planar_reduce("sum", mean, x, axes=axes, function="square_of_sum", negate_first=True, **steps)
    return _scaled_and_shifted(apply("mul", apply("sub", x, mean) if mean else x, factor), affine)


def plain_norm(node: Node) -> Node:
    """A norm as its formula has it, with each step stored in fp16."""
    (x, *affine), axes = node.inputs, node.attributes["axes"]
    x = apply("sub", x, apply("reduce_mean", x, axes=axes)) if node.op == "layer_norm" else x
    variance = apply(
        "add", apply("reduce_mean", apply("square", x), axes=axes), max(node.attributes["epsilon"], _LEAST_EPSILON)
    )
    return _scaled_and_shifted(apply("div", x, apply("sqrt", variance)), tuple(affine))


def gelu_by_erf(node: Node) -> Node:
    """gelu(x) gives x * (erf(x / sqrt(2)) * 0.5 + 0.5). Near 0, where most values lie, erf's table is far closer."""
    if node.attributes.get("activation") == "gelu":
        x = replace(node, attributes={**node.attributes, "activation": None})
    elif node.op == "gelu":
        (x,) = node.inputs
    else:
        return node
    step = partial(apply, name=node.name)
    erf = step("erf", step("mul", x, math.sqrt(0.5)))
    return step("mul", x, step("add", step("mul", erf, 0.5), 0.5))


def _scaled_and_shifted(x: Node, affine: tuple[Node, ...]) -> Node:
    for op, operand in zip(("mul", "add"), affine, strict=False):
        x = apply(op, x, operand)
    return x


def _rms_norm(x: Node, *affine: Node, axes: tuple[int, ...], epsilon: float, is_relative: bool) -> Node:
    x = apply("div", x, apply("reduce_max", apply("abs", x), axes=axes)) if is_relative else x
    return _norm(x, None, affine, axes, epsilon)


def _average_pool(x: Node, *, kernel: tuple[int, int], counts_padding: bool, **window: Any) -> Node:
    """No sample shows the planar engine's average, so it is a depthwise convolution."""
    if kernel == x.shape[2:] and not any(window["pad"]):
        return apply("reduce_mean", x, axes=(2, 3))
    weights = constant(np.full((x.shape[1], 1, *kernel), 1 / math.prod(kernel)))
    mean = apply("conv", x, weights, groups=x.shape[1], **window)
    inside = OPERATIONS["average_pool"].reference(np.ones((1, 1, *x.shape[2:])), kernel=kernel, **window)
    return mean if counts_padding or inside.min() == 1 else apply("mul", mean, constant(1 / inside.clip(1e-3)))


def _upsample(x: Node, *, factor: tuple[int, int], mode: str) -> Node:
    for axis, times in zip((2, 3), factor, strict=True):
        identity = np.eye(x.shape[axis])[None, None]
        x = along_axis(x, OPERATIONS["upsample"].reference(identity, factor=(times, 1), mode=mode)[0, 0], axis)
    return x


def _softplus(x: Node) -> Node:
    """In the form that cannot overflow."""
    return apply(
        "add", apply("relu", x), apply("log", apply("add", apply("exp", apply("mul", apply("abs", x), -1)), 1))
    )


def _clip(x: Node, *, low: float, high: float) -> Node:
    x = x if low == -math.inf else apply("relu", x) if low == 0 else apply("max", x, low)
    return x if high == math.inf else apply("min", x, high)


EXPANSIONS: dict[str, Callable[..., Node]] = {
    "square": lambda x: apply("mul", x, x),
    "log": lambda x: apply("mul", apply("log2", x), math.log(2)),
    "elu": elu,
    "selu": lambda x: apply("mul", elu(x, _SELU_ALPHA), _SELU_SCALE),
    "softplus": _softplus,
    "softsign": lambda x: apply("div", x, apply("add", apply("abs", x), 1)),
    "mish": lambda x: apply("mul", x, apply("tanh", apply("softplus", x))),
    "hard_swish": lambda x: apply("mul", x, apply("mul", apply("clip", apply("add", x, 3), low=0, high=6), 1 / 6)),
    "clip": _clip,
    "reduce_sum": lambda x, axes: planar_reduce("sum", x, axes=axes),
    "reduce_max": lambda x, axes: planar_reduce("max", x, axes=axes),
    "reduce_min": lambda x, axes: planar_reduce("min", x, axes=axes),
    "reduce_mean": lambda x, axes: planar_reduce("sum", x, axes=axes, final_scale=_share(x, axes)),
    "softmax": _softmax,
    "layer_norm": lambda x, *affine, axes, epsilon: _norm(x, apply("reduce_mean", x, axes=axes), affine, axes, epsilon),
    "rms_norm": _rms_norm,
    "average_pool": _average_pool,
    "upsample": _upsample,
}
