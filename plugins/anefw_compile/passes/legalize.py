"""Make a node one that the chip can run, or refuse it: expand it, round its constants, and check the limits."""

import warnings
from dataclasses import replace
from itertools import repeat

import numpy as np

from anefw import UnsupportedError, UsageError
from anefw.graph import LAYOUT, OPERATIONS, Node, constant, make_node
from anefw_compile.casts import to_halves, to_scalar
from anefw_compile.passes.expansions import EXPANSIONS
from anefw_compile.schedules import SCHEDULES
from anefw_compile.storage import four_axes, tensor_size
from anefw_compile.target import Target


def legalize(target: Target, node: Node) -> Node:
    if node.op in EXPANSIONS:
        return legalize_parts(target, node, EXPANSIONS[node.op](*node.inputs, **node.attributes))
    if node.op == "div":
        return legalize_parts(target, node, make_node("mul", node.inputs[0], _reciprocal(node.inputs[1])))
    if node.op == "matmul":
        node = _as_batches(target, node)
    if node.inputs:
        if node.op not in SCHEDULES:
            raise UnsupportedError(f"the compiler has no schedule for {node.op}")
        roles = OPERATIONS[node.op].inputs if node.op in ("conv", "linear") else repeat("")
        node = replace(node, inputs=tuple(map(_rounded, _scalar_last(node), roles)))
        _check_limits(target, node)
    if node.op != "constant":
        target.check_limit("slot_bytes", tensor_size(target, four_axes(node.shape)))
    return node


def legalize_parts(target: Target, node: Node, expansion: Node) -> Node:
    """Legalize the nodes that stand for one. They take its name."""
    done = {source: source for source in node.inputs}

    def visit(part: Node) -> Node:
        if part not in done:
            done[part] = legalize(target, replace(part, inputs=tuple(map(visit, part.inputs)), name=node.name))
        return done[part]

    return visit(expansion)


def _as_batches(target: Target, node: Node) -> Node:
    """Both operands get all the axes of the batch."""
    shapes = [(*node.shape[:-2], *source.shape[-2:]) for source in node.inputs]
    inputs = (
        source
        if source.shape == shape
        else legalize(target, make_node("broadcast", source, shape=shape, name=node.name))
        for source, shape in zip(node.inputs, shapes, strict=True)
    )
    return replace(node, inputs=tuple(inputs), attributes={"scale": to_scalar(node.attributes["scale"])})


def _scalar_last(node: Node) -> tuple[Node, ...]:
    """Where one number is added or multiplied, it can go into a register."""
    for x, z in (node.inputs, node.inputs[::-1]) if node.op in ("add", "mul") else ():
        if z.op == "constant" and z.value.size == 1 and x.shape == node.shape and np.isfinite(z.value).all():
            return x, constant(z.value.reshape(()), z.dtype)
    return node.inputs


def _reciprocal(node: Node) -> Node:
    """The engines cannot divide. A tensor's reciprocal comes from a table."""
    if node.shape or node.op != "constant":
        return make_node("reciprocal", node)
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
    if node.op in ("conv", "max_pool"):
        height, width = node.attributes.get("kernel") or node.inputs[1].shape[2:]
        for limit, size in (
            ("kernel_height", height),
            ("kernel_width", width),
            ("stride", max(node.attributes["stride"])),
        ):
            target.check_limit(limit, size)
    if node.op in LAYOUT - {"broadcast"}:
        return
    if node.op != "linear":  # Its schedule splits what is too large.
        for shape in (node.inputs[0].shape, node.shape):
            for limit, size in zip(("batch", "channels", "height", "width"), four_axes(shape), strict=True):
                target.check_limit(limit, size)
    kind = {
        "conv": "conv",
        "linear": "matmul",
        "matmul": "product",
        "max_pool": "pool",
        "planar_reduce": "reduction",
    }.get(node.op, "elementwise")
    if kind not in target.conventions.style.probed:
        lack = f"no sample shows a {kind} for {target.spec.generation}"
        warnings.warn(f"{lack}; it follows the rules for other chips, which are assumed", RuntimeWarning, 5)
