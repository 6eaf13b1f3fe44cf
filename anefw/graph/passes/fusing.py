"""Fold what follows a layer into it, where nothing else reads the layer's own result.

relu(conv(x, w) * a + b) gives conv(x, w * a, b) with an activation, which is how a batch norm disappears.
"""

import numpy as np

from anefw.graph.nodes import Node, constant, is_known
from anefw.graph.operations import ACTIVATIONS
from anefw.graph.passes.patterns import rewrites
from anefw.graph.table import Array

_LAYER = "(layer := (conv(x, *arrays) or linear(x, *arrays)))"
_SMALLEST_LONE_BIAS = 2.0**-10
"""A smaller term is a guard, as in log(mel + 1e-6). The accumulator's steps of 2^-16 would lose it."""


@rewrites(f"any({_LAYER})", sole=["layer"])
def _activation(node: Node, layer: Node, arrays: tuple[Node, ...]) -> Node | None:
    is_open = layer.attributes["activation"] is None and all(array.op == "constant" for array in arrays)
    return layer.changed(activation=node.op) if is_open and node.op in ACTIVATIONS else None


@rewrites(f"{_LAYER} * factors", sole=["layer"])
def _factor(layer: Node, x: Node, arrays: tuple[Node, ...], factors: Array) -> Node | None:
    if (by_output := _by_output(layer, factors)) is None:
        return None
    return layer.changed(x, *(constant((array.value.T * by_output).T) for array in arrays))


@rewrites(f"{_LAYER} + terms", sole=["layer"])
def _bias(layer: Node, x: Node, arrays: tuple[Node, ...], terms: Array) -> Node | None:
    if (by_output := _by_output(layer, terms)) is None or not layer.attributes["scale"]:
        return None
    weights, *biases = arrays
    if not biases and terms.size == 1 and 0 < terms.item() < _SMALLEST_LONE_BIAS:
        return None
    added = by_output / layer.attributes["scale"]
    return layer.changed(x, weights, constant(added + biases[0].value if biases else added))


def _by_output(layer: Node, values: Array) -> Array | None:
    """One for each output channel, if they vary along no other axis and the layer can take them in."""
    if layer.attributes["activation"] or not all(map(is_known, layer.inputs[1:])) or values.ndim > len(layer.shape):
        return None
    shape = (1,) * (len(layer.shape) - values.ndim) + values.shape
    if values.size != shape[1 if layer.op == "conv" else -1] or values.size not in (1, layer.inputs[1].shape[0]):
        return None
    return np.broadcast_to(values.ravel().astype(np.float32), layer.inputs[1].shape[:1])


@rewrites("(product := matmul(a, b)) * factor", sole=["product"])
def _scaled_product(product: Node, factor: float) -> Node:
    return product.changed(scale=product.attributes["scale"] * factor)


@rewrites(
    "(norm := (layer_norm(x) or rms_norm(x))) * z or (norm := (layer_norm(x, scale) or rms_norm(x, scale))) + z",
    sole=["norm"],
)
def _affine_norm(node: Node, norm: Node, z: Node) -> Node | None:
    return norm.changed(*norm.inputs, z) if is_known(z) and norm.shape == node.shape else None


RULES = (_activation, _factor, _bias, _scaled_product, _affine_norm)
