"""Make a node one that the chip can run, or refuse it: round its constants, and check the limits."""

import warnings
from collections import Counter
from dataclasses import replace
from itertools import repeat

import numpy as np

from anefw import UnsupportedError
from anefw.graph import OPERATIONS, Array, Node, Rule, constant, rewrite_node, rewrites
from anefw_compile.casts import LARGEST, SMALLEST_NORMAL, VANISHES, to_halves, to_scalar
from anefw_compile.passes import expansions
from anefw_compile.schedules import SCHEDULES
from anefw_compile.storage import four_axes, tensor_size
from anefw_compile.target import Target

_WITH_REGISTER = ("add", "add_relu", "mul", "scaled_mul")
"""Where one number is added or multiplied, it can go into a register."""


def legalize(target: Target, node: Node) -> Node:
    """One operation, just as it is asked for, whose inputs are legal already."""
    _check_size(target, node)
    return rewrite_node(node, *expansions.RULES, rule(target))


def rule(target: Target) -> Rule:
    def rounded_and_checked(node: Node, _: Counter[Node]) -> Node:
        if node.op not in SCHEDULES:
            raise UnsupportedError(f"the compiler has no schedule for {node.op}")
        _check_limits(target, node)
        if abs(epsilon := node.attributes.get("epsilon", 0)) > LARGEST:
            to_scalar(epsilon, "an epsilon")  # Refuses it, with the cause.
        roles = OPERATIONS[node.op].inputs if node.op in ("conv", "linear") else repeat("")
        inputs = tuple(_rounded(node, source, role) for source, role in zip(_scalar_last(node), roles, strict=False))
        scale = {"scale": to_scalar(node.attributes["scale"])} if node.op in ("matmul", "scaled_mul") else {}
        return replace(node, inputs=inputs, attributes={**node.attributes, **scale})

    return rounded_and_checked


@rewrites("min(x, limit) or max(x, limit)")
def held_limit(node: Node, x: Node, limit: Array) -> Node | None:
    """No fp16 lies beyond 65504, so a limit of 1e6 holds nothing back. And one of 1e-12 still keeps a divisor off 0."""
    sign = 1 if node.op == "max" else -1
    if x.shape == node.shape and (sign * limit < -LARGEST).all():
        return x
    floor = np.maximum(sign * limit, -LARGEST)
    floor = np.where(
        (floor > 0) & (floor < SMALLEST_NORMAL), floor.clip(2 * VANISHES, SMALLEST_NORMAL).astype("f2"), floor
    )
    return None if np.array_equal(sign * floor, limit, equal_nan=True) else node.changed(x, constant(sign * floor))


def _scalar_last(node: Node) -> tuple[Node, ...]:
    if node.op not in _WITH_REGISTER:
        return node.inputs
    for x, z in (node.inputs, node.inputs[::-1]):
        if z.op == "constant" and z.value.size == 1 and x.shape == node.shape and np.isfinite(z.value).all():
            return x, constant(z.value.reshape(()), z.dtype)
    return node.inputs


def _rounded(reader: Node, node: Node, role: str) -> Node:
    if node.op != "constant" or node.dtype == "fp16":
        return node
    layer = f" of {reader.name}" if reader.name else ""
    if role in ("weights", "biases"):
        return constant(to_halves(f"the {role}{layer}", node.value, is_layer=True), "fp16")
    if node.shape:
        return constant(to_halves(f"a constant{layer}", node.value), "fp16")
    return constant(to_scalar(node.value, f"a scalar{layer}"), "fp16")


def _check_size(target: Target, node: Node) -> None:
    if node.op != "constant":
        target.check_limit("slot_bytes", tensor_size(target, four_axes(node.shape)))


def _check_limits(target: Target, node: Node) -> None:
    entry = OPERATIONS[node.op]
    for limit, size in entry.limits(node):
        target.check_limit(limit, size)
    for tensor in (node, *node.inputs):
        _check_size(target, tensor)
    if entry.task_kind not in target.conventions.style.probed:
        lack = f"no sample shows a {entry.task_kind} for {target.spec.generation}"
        warnings.warn(f"{lack}; it follows the rules for other chips, which are assumed", RuntimeWarning, 2)
