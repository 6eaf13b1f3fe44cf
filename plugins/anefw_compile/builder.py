"""Build a program from operations on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anefw import Environment, UsageError, isa
from anefw.graph import Graph, Node, check_activation, constant, make_node, placeholder, window_padding
from anefw_compile.casts import to_halves, to_scalar
from anefw_compile.compiler import compile_graph
from anefw_compile.legalize import legalize
from anefw_compile.storage import four_axes
from anefw_compile.target import find_target


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a program that is being built. Its shape is N, C, H, W."""

    shape: tuple[int, ...]


class Builder:
    """Each method adds an operation and returns its result. What lies between operations goes through scratch memory.

    A request that makes no sense raises `UsageError`, and one past the chip's limits `UnsupportedError`.
    A number that fp16 cannot hold well gives a `RuntimeWarning`, as does an operation that no sample shows on the chip.
    """

    def __init__(self, generation: str, environment: Environment | None = None) -> None:
        self._target = find_target((environment or Environment()).specs, generation)
        self._nodes: dict[Value, Node] = {}
        self._inputs: dict[str, Node] = {}

    def input(self, name: str, shape: Sequence[int]) -> Value:
        """A shape of fewer than four sizes is filled up with ones in front."""
        if name in self._inputs:
            raise UsageError(f"there is an input {name!r} already")
        value = self._add(placeholder(name, _checked(shape)))
        self._inputs[name] = self._nodes[value]
        return value

    def constant(self, array: ArrayLike) -> Value:
        halves = to_halves("a constant", array)
        return self._add(constant(halves.reshape(_checked(halves.shape)), "fp16"))

    def add(self, x: Value, z: Value | float) -> Value:
        return self._binary("add", x, z)

    def subtract(self, x: Value, z: Value | float) -> Value:
        return self._binary("sub", x, z)

    def multiply(self, x: Value, z: Value | float) -> Value:
        return self._binary("mul", x, z)

    def divide(self, x: Value, z: Value | float) -> Value:
        """Multiply by the reciprocal, which for a tensor comes from a table."""
        return self._binary("div", x, z)

    def minimum(self, x: Value, z: Value | float) -> Value:
        return self._binary("min", x, z)

    def maximum(self, x: Value, z: Value | float) -> Value:
        return self._binary("max", x, z)

    def abs(self, x: Value) -> Value:
        return self._apply("abs", x)

    def activation(self, x: Value, name: str) -> Value:
        check_activation(name)
        return self._apply(name, x)

    def linear(
        self,
        x: Value,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        *,
        activation: str | None = None,
        sparse: bool = False,
    ) -> Value:
        """`x @ weights.T + biases`, for weights of N x K. `sparse` stores them without their zeros."""
        return self._apply("linear", x, weights, biases, activation=activation, sparse=sparse)

    def conv(
        self,
        x: Value,
        weights: ArrayLike,
        biases: ArrayLike | None = None,
        *,
        stride: int = 1,
        pad: str | int = "same",
        groups: int = 1,
        activation: str | None = None,
        sparse: bool = False,
    ) -> Value:
        """Weights are [outputs, inputs of a group, height, width]. `pad` is same, valid, or the zeros on each side."""
        if stride < 1 or groups < 1:
            raise UsageError("the stride and the groups are at least 1")
        # Weights with another number of axes are refused by the operation's shape rule.
        zeros = window_padding(pad, self._node(x).shape[2:], (1, 1, *np.shape(weights))[-2:], (stride, stride))
        window = {"stride": (stride, stride), "pad": zeros, "groups": groups}
        return self._apply("conv", x, weights, biases, **window, activation=activation, sparse=sparse)

    def build(self, **outputs: Value) -> isa.Program:
        """The program that computes these outputs. Tensors get their slots in the order of their names."""
        if not outputs:
            raise UsageError("name the outputs, as in build(y=result)")
        named: dict[str, Node] = {}
        for name, value in outputs.items():
            if name in self._inputs:
                raise UsageError(f"{name!r} names an input already")
            if not (node := self._node(value)).inputs or node in named.values():
                raise UsageError(f"the output {name!r} must be the result of an operation, and no other output")
            named[name] = node
        return compile_graph(self._target, Graph.of(self._inputs.values(), named, self._nodes.values()))

    def _node(self, value: object) -> Node:
        if not isinstance(value, Value) or value not in self._nodes:
            raise UsageError("an operand must come from this builder; use constant() for an array")
        return self._nodes[value]

    def _add(self, node: Node) -> Value:
        value = Value(node.shape)
        self._nodes[value] = legalize(self._target, node)
        return value

    def _apply(self, op: str, x: Value, *arrays: ArrayLike | None, **attributes: Any) -> Value:
        constants = (constant(array) for array in arrays if array is not None)
        return self._add(make_node(op, self._node(x), *constants, **attributes))

    def _binary(self, op: str, x: Value, z: Value | float) -> Value:
        if isinstance(z, Value):
            return self._add(make_node(op, self._node(x), self._node(z)))
        if np.ndim(z):
            to_scalar(z)  # Refuses it, with the cause.
        return self._apply(op, x, z)


def _checked(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > 4 or not all(isinstance(size, Integral) and size > 0 for size in shape):
        raise UsageError(f"a shape is up to four positive numbers, N, C, H, W; not {tuple(shape)}")
    return four_axes(tuple(map(int, shape)))
