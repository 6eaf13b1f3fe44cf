"""MIL's products, reductions and norms."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from anefw.graph import Node, Shape, einsum, make_node, reshaped
from anefw_network.compositions import by_channel, log_sum_exp, product, reduction, swapped, without_axes
from anefw_network.coreml.call import MilCall, Translate
from anefw_network.translating import as_node

_EPSILON = 1e-5
_REDUCTIONS: dict[str, Callable[[Node, Shape], Node]] = {
    **{name: partial(reduction, f"reduce_{name}", None, None) for name in ("sum", "mean", "max", "min")},
    "l1_norm": partial(reduction, "reduce_sum", "abs", None),
    "l2_norm": partial(reduction, "reduce_sum", "square", "sqrt"),
    "sum_square": partial(reduction, "reduce_sum", "square", None),
    "log_sum": partial(reduction, "reduce_sum", None, "log"),
    "log_sum_exp": log_sum_exp,
}


def _linear(call: MilCall) -> Node:
    y = product(call.x, swapped(call.tensor("weight")))
    return make_node("add", y, call.tensor("bias")) if call.has("bias") else y


def _matmul(call: MilCall) -> Node:
    a, b = (swapped(call.tensor(name)) if call.flag(f"transpose_{name}") else call.tensor(name) for name in "xy")
    return product(a, b)


def _einsum(call: MilCall) -> Node:
    return einsum(call.setting("equation"), list(map(as_node, call.values("values"))))


def _attention(call: MilCall) -> Node:
    """A mask of booleans says which keys take part."""
    query, key, value = map(call.tensor, ("query", "key", "value"))
    masks = call.tensors("attn_mask")
    if masks and masks[0].dtype == "bool":
        masks = [make_node("select", masks[0], 0, -math.inf)]
    return make_node("attention", query, key, value, *masks, scale=query.shape[-1] ** -0.5)


def _reduce(function: Callable[[Node, Shape], Node], call: MilCall) -> Node:
    axes = call.axes()
    y = function(call.x, axes)
    return y if call.flag("keep_dims") else without_axes(y, axes)


def _search(op: str, call: MilCall) -> Node:
    call.choice("output_dtype", call.result_types[0].element)
    axis = call.axis(-1)
    y = make_node(op, call.x, axis=axis)
    return y if call.flag("keep_dims") else without_axes(y, (axis,))


def _affine(call: MilCall, shape: Shape) -> list[Node]:
    """A norm's scale and shift, which have this shape."""
    return [reshaped(call.tensor(name, np.full(shape, fill)), shape) for name, fill in (("gamma", 1.0), ("beta", 0.0))]


def _batch_norm(call: MilCall) -> Node:
    x = call.x
    statistics = map(call.tensor, ("mean", "variance"))
    epsilon = call.setting("epsilon", _EPSILON)
    return make_node("batch_norm", x, *_affine(call, x.shape[1:2]), *statistics, epsilon=epsilon)


def _layer_norm(call: MilCall) -> Node:
    x = call.x
    axes = call.axes()
    shape = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))[axes[0] :]
    affine = _affine(call, shape) if call.has("gamma") or call.has("beta") else []
    return make_node("layer_norm", x, *affine, axes=axes, epsilon=call.setting("epsilon", _EPSILON))


def _instance_norm(call: MilCall) -> Node:
    x = call.x
    y = make_node("layer_norm", x, axes=tuple(range(2, call.rank)), epsilon=call.setting("epsilon", _EPSILON))
    scale, shift = (by_channel(x, one) for one in _affine(call, x.shape[1:2]))
    return make_node("add", make_node("mul", y, scale), shift)


def _l2_norm(call: MilCall) -> Node:
    """It is over the last three axes."""
    x = call.x
    squares = reduction("reduce_sum", "square", None, x, tuple(range(call.rank)[-3:]))
    return make_node("mul", x, make_node("rsqrt", make_node("add", squares, call.setting("epsilon", 1e-6))))


OPERATORS: dict[str, Translate] = {
    "linear": _linear,
    "matmul": _matmul,
    "einsum": _einsum,
    "scaled_dot_product_attention": _attention,
    **{f"reduce_{name}": partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    **{f"reduce_{name}": partial(_search, name) for name in ("argmax", "argmin")},
    "softmax": lambda call: make_node("softmax", call.x, axis=call.axis(-1)),
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "instance_norm": _instance_norm,
    "l2_norm": _l2_norm,
}
