"""Make a node one that the chip can run, or refuse it: round its constants, replace a division, check the limits."""

import warnings
from dataclasses import replace

import numpy as np

from anefw import UsageError
from anefw.graph import OPERATIONS, Node, constant, make_node
from anefw_compile.casts import to_halves, to_scalar
from anefw_compile.storage import four_axes, tensor_size
from anefw_compile.target import Target


def legalize(target: Target, node: Node) -> Node:
    if node.op == "div":
        return legalize(target, make_node("mul", node.inputs[0], _reciprocal(target, node.inputs[1])))
    if node.inputs:
        node = replace(node, inputs=tuple(map(_rounded, node.inputs, OPERATIONS[node.op].inputs)))
        _check_limits(target, node)
    if node.op != "constant":
        target.check_limit("slot_bytes", tensor_size(four_axes(node.shape)))
    return node


def _reciprocal(target: Target, node: Node) -> Node:
    """The engines cannot divide. A tensor's reciprocal comes from a table."""
    if node.shape:
        return legalize(target, make_node("reciprocal", node))
    if node.value.dtype.kind not in "fiub" or not np.isfinite(node.value):
        to_scalar(node.value)  # Refuses it, with the cause.
    if not node.value:
        raise UsageError("cannot divide by zero")
    return constant(to_scalar(1 / float(node.value), f"the reciprocal of {node.value}"), "fp16")


def _rounded(node: Node, role: str) -> Node:
    if node.op != "constant" or node.dtype == "fp16":
        return node
    if role in ("weights", "biases"):
        return constant(to_halves(f"the {role}", node.value, is_layer=True), "fp16")
    return constant(to_halves("a constant", node.value) if node.shape else to_scalar(node.value), "fp16")


def _check_limits(target: Target, node: Node) -> None:
    if node.op == "conv":
        _, _, height, width = node.inputs[1].shape
        for limit, size in (
            ("kernel_height", height),
            ("kernel_width", width),
            ("stride", node.attributes["stride"][0]),
        ):
            target.check_limit(limit, size)
    if node.op != "linear":  # Its schedule splits what is too large.
        for shape in (node.inputs[0].shape, node.shape):
            for limit, size in zip(("batch", "channels", "height", "width"), four_axes(shape), strict=True):
                target.check_limit(limit, size)
    kind = {"conv": "conv", "linear": "matmul"}.get(node.op, "elementwise")
    if kind not in target.conventions.style.probed:
        lack = f"no sample shows a {kind} for {target.spec.generation}"
        warnings.warn(f"{lack}; it follows the rules for other chips, which are assumed", RuntimeWarning, 5)
