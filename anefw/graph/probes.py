"""A probe is a small graph that a few parameters describe, such as `{op: add, c: 64, h: 8, w: 8}`.

An operation of the table is one if its parameters have defaults. The inputs of its entry say which sizes it needs,
and its parameters come on top.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from anefw.errors import UnsupportedError, UsageError
from anefw.graph.nodes import Graph, Node, constant, make_node, placeholder
from anefw.graph.table import OPERATIONS, Array, Shape
from anefw.graph.window_operations import window_padding

Parameters = Mapping[str, Any]
WeightSource = Callable[[str, Shape, bool, float], tuple[Array, Array | None]]
"""Gives a layer's weights and biases, from the suffix of its name, their shape, `bias` and `sparsity`."""

_AXES = ("batch", "c", "h", "w")
_SECOND_AXES = tuple(f"{axis}2" for axis in _AXES)
_BINARY = [op for op, entry in OPERATIONS.items() if entry.inputs == ("x", "z")]
# Two more names for linear layers: `matmul` is one, and `ffn` two with an activation between them.
_DENSE = ("matmul", "linear", "ffn")
_UNPROBED = ("lookup", "add_relu", "tanh_gate", "is_nan")
_PROBED = [
    op for op, entry in OPERATIONS.items() if entry.inputs[0] == "x" and entry.has_defaults and op not in _UNPROBED
]
_ALIASES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "minimum": "min",
    "maximum": "max",
    "gemm": "matmul",
    **{f"{op}_{form}": op for op in _BINARY for form in ("scalar", "broadcast")},
}
_OFFERED = ("activation", "stride", "pad", "groups", "slope", "axis")
"""The parameters of operations that a probe may set."""
_DEFAULT_SCALAR = 0.5
_MOST_WEIGHTS = 1 << 30
# What a parameter may be. Any other is a size.
_IS_VALID: dict[str, Callable[[Any], bool]] = {
    "activation": lambda value: isinstance(value, str),
    "bias": lambda value: isinstance(value, bool),
    "pad": lambda value: type(value) in (int, str),
    "sparsity": lambda value: type(value) in (int, float) and 0 <= value <= 1,
    "slope": lambda value: type(value) in (int, float),
    "value": lambda value: type(value) in (int, float),
}


def zero_weights(suffix: str, shape: Shape, bias: bool, sparsity: float) -> tuple[Array, Array | None]:
    """A `WeightSource` that takes no memory, for when only a probe's shapes matter."""
    return np.broadcast_to(0.0, shape), np.zeros(shape[0]) if bias else None


def probe_operation(name: object) -> str:
    """The operation that a probe's `op` stands for."""
    op, known = _ALIASES.get(str(name).lower(), str(name).lower()), dict.fromkeys((*_PROBED, *_DENSE))
    if op not in known:
        raise UsageError(f"op is one of {', '.join(known)}, not {name!r}")
    return op


def probe_parameters(op: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The parameters that an operation's probe needs, and those that it also takes."""
    entry = OPERATIONS["linear" if op in _DENSE else op]
    own = ("depth", *(name for name in entry.parameters if name in _OFFERED))
    own += ("bias", "sparsity") if "weights" in entry.inputs else ()
    if op in _DENSE:
        return (("m", "k", "hidden"), ("n", *own)) if op == "ffn" else (("m", "k", "n"), own)
    if op == "conv":
        return ("cout",), (*_AXES, "kh", "kw", *own)
    return (), (*_AXES, *own, *((*_SECOND_AXES, "value") if op in _BINARY else ()))


def probe_graph(parameters: Parameters, weights: WeightSource) -> Graph:
    """Its inputs are `x` and `z`, and its output is `y`. Raise `UsageError` for parameters that describe no probe."""
    op = probe_operation(parameters.get("op"))
    given = {name: value for name, value in parameters.items() if name != "op"}
    needed, optional = probe_parameters(op)
    if missing := [name for name in needed if name not in given]:
        raise UsageError(f"{op} needs {', '.join(missing)}")
    for name, value in given.items():
        if name not in (*needed, *optional):
            raise UsageError(f"{op} takes no {name}")
        if not _IS_VALID.get(name, lambda size: type(size) is int and 0 < size < 1 << 31)(value):
            raise UsageError(f"{name} cannot be {value!r}")
    inputs = [placeholder("x", (given["m"], given["k"]) if op in _DENSE else [given.get(axis, 1) for axis in _AXES])]
    others = []
    if "value" in given or parameters["op"].lower().endswith("_scalar"):
        others = [constant(float(given.get("value", _DEFAULT_SCALAR)))]
    elif op in _BINARY:
        axes = _SECOND_AXES if given.keys() & _SECOND_AXES else _AXES
        inputs += (others := [placeholder("z", [given.get(axis, 1) for axis in axes])])
    layers, x = _Layers(given, weights), inputs[0]
    for _ in range(given.get("depth", 1)):
        x = layers.apply(op, x, others)
    return Graph.of(inputs, {"y": x})


class _Layers:
    def __init__(self, given: Parameters, weights: WeightSource) -> None:
        self._given, self._source, self._count = given, weights, 0

    def apply(self, op: str, x: Node, others: list[Node]) -> Node:
        given = self._given
        if op == "ffn":
            x = self._weighted(
                "linear", x, (given["hidden"], x.shape[1]), "1", activation=given.get("activation", "gelu")
            )
            return self._weighted("linear", x, (given.get("n", given["k"]), given["hidden"]), "2")
        if op in _DENSE:
            return self._weighted("linear", x, (given["n"], x.shape[1]), activation=given.get("activation"))
        attributes = {name: given[name] for name in OPERATIONS[op].parameters if name in given}
        if op != "conv":
            return make_node(op, x, *others, **attributes)
        kernel, stride = (given.get("kh", 1), given.get("kw", 1)), (given.get("stride", 1),) * 2
        attributes |= {"stride": stride, "pad": window_padding(given.get("pad", "valid"), x.shape[2:], kernel, stride)}
        inputs, rest = divmod(x.shape[1], groups := given.get("groups", 1))
        if rest:
            raise UsageError(f"{x.shape[1]} channels do not divide into {groups} groups")
        return self._weighted(op, x, (given["cout"], inputs, *kernel), **attributes)

    def _weighted(self, op: str, x: Node, shape: Shape, suffix: str = "", **attributes: Any) -> Node:
        self._count += prod(shape)
        if self._count > _MOST_WEIGHTS:
            raise UnsupportedError(f"{self._count} weights are past the limit of {_MOST_WEIGHTS} for a probe")
        sparsity = self._given.get("sparsity", 0)
        arrays = self._source(suffix, shape, self._given.get("bias", False), sparsity)
        constants = (constant(array) for array in arrays if array is not None)
        return make_node(op, x, *constants, sparse=sparsity > 0, **attributes)
