"""Fold what follows a layer into it, where nothing else uses the layer's own result."""

from collections import Counter
from dataclasses import replace

import numpy as np

from anefw.graph.nodes import Node, constant, is_known, scalar_of
from anefw.graph.operations import ACTIVATIONS, Array
from anefw.graph.passes.patterns import either_way


def fused(node: Node, uses: Counter[Node]) -> Node:
    """relu(conv(x, w) * a + b) gives conv(x, w * a, b) with an activation, which is how a batch norm disappears."""
    if node.op in ACTIVATIONS and _is_open(layer := node.inputs[0]) and uses[layer] == 1:
        return replace(layer, attributes={**layer.attributes, "activation": node.op})
    for layer, other in either_way(node, node.op if node.op in ("add", "mul") else "mul"):
        if uses[layer] != 1 or not is_known(other) or layer.shape != node.shape:
            continue
        if _is_open(layer) and (folded := _into_weights(node.op, layer, other.value)):
            return folded
        if layer.op == "matmul" and node.op == "mul" and (factor := scalar_of(other)) is not None:
            return replace(layer, attributes={"scale": layer.attributes["scale"] * factor})
        if layer.op in ("layer_norm", "rms_norm") and len(layer.inputs) == (1 if node.op == "mul" else 2):
            return replace(layer, inputs=(*layer.inputs, other))
    return node


def _is_open(layer: Node) -> bool:
    """Whether it has weights, and no activation yet."""
    is_weighted = layer.op in ("conv", "linear") and all(source.op == "constant" for source in layer.inputs[1:])
    return is_weighted and layer.attributes["activation"] is None


def _into_weights(op: str, layer: Node, value: Array) -> Node | None:
    x, weights, *biases = layer.inputs
    axis = 1 if layer.op == "conv" else len(layer.shape) - 1
    value = value.reshape((1,) * (len(layer.shape) - value.ndim) + value.shape)
    if value.size != value.shape[axis] or not all(map(is_known, layer.inputs[1:])):
        return None
    by_output = np.broadcast_to(value.ravel().astype(np.float32), weights.shape[:1])
    if op == "add":
        return replace(layer, inputs=(x, weights, constant(by_output + (biases[0].value if biases else 0))))
    scaled = weights.value * by_output.reshape(-1, *(1,) * (len(weights.shape) - 1))
    return replace(layer, inputs=(x, constant(scaled), *(constant(bias.value * by_output) for bias in biases)))
