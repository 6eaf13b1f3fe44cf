"""A probe is a small graph that a few parameters describe, such as `{op: add, c: 64, h: 8, w: 8}`.

An operation of the table is one if a probe can give all that it needs. The inputs of its entry say which sizes it
takes, and its attributes come on top: see `probe_attributes.py`.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from anefw.errors import UnsupportedError, UsageError
from anefw.graph.nodes import Graph, Node, constant, make_node, placeholder
from anefw.graph.operations import check_activation
from anefw.graph.probe_attributes import ATTRIBUTES, AXES, SECOND_AXES, attributes_of, kernel_of, second_shape
from anefw.graph.probe_spelling import Parameters, read_value, split_name
from anefw.graph.table import OPERATIONS, Array, Shape

WeightSource = Callable[[str, Shape, bool, float], tuple[Array, Array | None]]
"""Gives a layer's weights and biases, from the suffix of its name, their shape, `bias` and `sparsity`."""

_BINARY = [op for op, entry in OPERATIONS.items() if entry.inputs == ("x", "z")]
# Two more names for linear layers: `matmul` is one, and `ffn` two with an activation between them.
_DENSE = ("matmul", "linear", "ffn")
_PRODUCT = "batched_matmul"
"""The table's `matmul`, of two tensors that come at run time."""
# These have inputs that no parameter describes, or are not a model's operations.
_UNPROBED = ("lookup", "select", "batch_norm", "add_relu", "tanh_gate", "is_nan", "near_sin")
_PROBED = [op for op, entry in OPERATIONS.items() if ATTRIBUTES.keys() >= {*entry.required} and op not in _UNPROBED]
_COMMON = ("depth", "activation", "residual")
_WEIGHTED = ("bias", "sparsity")
_MOST_WEIGHTS = 1 << 30


def zero_weights(suffix: str, shape: Shape, bias: bool, sparsity: float) -> tuple[Array, Array | None]:
    """A `WeightSource` that takes no memory, for when only a probe's shapes matter."""
    return np.broadcast_to(0.0, shape), np.zeros(shape[0]) if bias else None


def probe_operation(name: object) -> str:
    """The operation that a probe's `op` stands for."""
    op = split_name(name)[0]
    known = dict.fromkeys((*_PROBED, *_DENSE, _PRODUCT, "tile"))
    if op not in known:
        raise UsageError(f"op is one of {', '.join(known)}, not {name!r}")
    return op


def probe_parameters(op: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parameters that an operation's probe needs, and those that it also takes."""
    if op == "ffn":
        return ("m", "k", "hidden"), ("n", *_COMMON, *_WEIGHTED)
    if op in _DENSE:
        return ("m", "k", "n"), (*_COMMON, *_WEIGHTED)
    if op == _PRODUCT:
        return ("m", "k", "n"), ("batch", *_COMMON)
    if op == "tile":
        return ("reps",), (*AXES, *_COMMON)
    rules = (ATTRIBUTES[name] for name in OPERATIONS[op].parameters if name in ATTRIBUTES)
    optional = (*AXES, *_COMMON, *(name for rule in rules for name in rule.parameters))
    if op == "conv":
        return ("cout",), (*optional, *ATTRIBUTES["kernel"].parameters, *_WEIGHTED)
    if op in _BINARY:
        return (), (*optional, *SECOND_AXES, "value")
    return (), (*optional, *SECOND_AXES) if op == "concat" else optional


def probe_graph(parameters: Parameters, weights: WeightSource) -> Graph:
    """Its inputs are `x` and `z`, and its output is `y`. Raise `UsageError` for parameters that describe no probe."""
    op = probe_operation(parameters.get("op"))
    given = _checked(op, {**split_name(parameters["op"])[1], **parameters})
    x, *others = operands = _operands(op, given)
    layers = _Layers(given, weights)
    for _ in range(given.get("depth", 1)):
        x = layers.apply(op, x, others)
    return Graph.of((node for node in operands if node.op == "input"), {"y": x})


def _checked(op: str, parameters: Parameters) -> Parameters:
    given = {name: value for name, value in parameters.items() if name != "op"}
    needed, optional = probe_parameters(op)
    if missing := [name for name in needed if name not in given]:
        raise UsageError(f"{op} needs {', '.join(missing)}")
    if extra := [name for name in given if name not in (*needed, *optional)]:
        raise UsageError(f"{op} takes no {extra[0]}")
    if op == "concat":
        given = {"axis": _joining_axis(given), **given}
    if op in _PROBED:
        for attribute in OPERATIONS[op].required:
            if not given.keys() & (spellings := ATTRIBUTES[attribute].parameters):
                raise UsageError(f"{op} needs {' or '.join(spellings)}")
    return {name: read_value(name, value) for name, value in given.items()}


def _joining_axis(given: Parameters) -> int | None:
    """Parts that differ along one axis can only be joined along that."""
    sizes = [given.get(axis, 1) for axis in AXES]
    differing = [index for index, axis in enumerate(SECOND_AXES) if given.get(axis, sizes[index]) != sizes[index]]
    if len(differing) != 1 and "axis" not in given:
        raise UsageError("concat needs axis")
    return differing[0] if differing else None


def _operands(op: str, given: Parameters) -> list[Node]:
    if op in _DENSE:
        return [placeholder("x", (given["m"], given["k"]))]
    if op == _PRODUCT:
        batch = (given["batch"],) if "batch" in given else ()
        return [placeholder("x", (*batch, given["m"], given["k"])), placeholder("z", (*batch, given["k"], given["n"]))]
    x = placeholder("x", [given.get(axis, 1) for axis in AXES])
    if "value" in given:
        return [x, constant(float(given["value"]))]
    if op in _BINARY and given.keys() & SECOND_AXES:
        return [x, placeholder("z", second_shape(given, (1, 1, 1, 1)))]
    if op in _BINARY or op == "concat":
        return [x, placeholder("z", second_shape(given, x.shape))]
    return [x]


def _tiled(x: Node, repeats: Shape) -> Node:
    """Only axes of size 1 are repeated, so it is a broadcast."""
    if len(repeats) != len(x.shape) or min(repeats) < 1:
        raise UsageError(f"reps is a count for each axis of {x.shape}, not {repeats}")
    return make_node("broadcast", x, shape=tuple(size * count for size, count in zip(x.shape, repeats, strict=True)))


def _activated(x: Node, activation: str | None) -> Node:
    if activation is None:
        return x
    check_activation(activation)
    return make_node("add_relu", *x.inputs) if (x.op, activation) == ("add", "relu") else make_node(activation, x)


class _Layers:
    def __init__(self, given: Parameters, weights: WeightSource) -> None:
        self._given, self._source, self._count = given, weights, 0

    def apply(self, op: str, x: Node, others: list[Node]) -> Node:
        """The operation, its activation, and then the sum with its input if it is `residual`."""
        y = self._layer(op, x, others)
        return make_node("add", y, x) if self._given.get("residual") else y

    def _layer(self, op: str, x: Node, others: list[Node]) -> Node:
        given = self._given
        activation = self._given.get("activation")
        if op == "ffn":
            x = self._weighted("linear", x, (given["hidden"], x.shape[1]), "1", activation=activation or "gelu")
            return self._weighted("linear", x, (given.get("n", given["k"]), given["hidden"]), "2")
        if op in _DENSE:
            return self._weighted("linear", x, (given["n"], x.shape[1]), activation=activation)
        if op == _PRODUCT:
            return _activated(make_node("matmul", x, *others), activation)
        if op == "tile":
            return _activated(_tiled(x, given["reps"]), activation)
        attributes = attributes_of(op, given, x.shape)
        if op != "conv":
            return _activated(make_node(op, x, *others, **attributes), activation)
        inputs, rest = divmod(x.shape[1], groups := given.get("groups", 1))
        if rest:
            raise UsageError(f"{x.shape[1]} channels do not divide into {groups} groups")
        return self._weighted(op, x, (given["cout"], inputs, *kernel_of(given)), activation=activation, **attributes)

    def _weighted(self, op: str, x: Node, shape: Shape, suffix: str = "", **attributes: Any) -> Node:
        self._count += prod(shape)
        if self._count > _MOST_WEIGHTS:
            raise UnsupportedError(f"{self._count} weights are past the limit of {_MOST_WEIGHTS} for a probe")
        sparsity = self._given.get("sparsity", 0)
        arrays = self._source(suffix, shape, self._given.get("bias", False), sparsity)
        constants = (constant(array) for array in arrays if array is not None)
        return make_node(op, x, *constants, sparse=sparsity > 0, **attributes)
