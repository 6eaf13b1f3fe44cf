"""Build a program from operations on tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anefw import Environment, UsageError, isa
from anefw import save as save  # With `Builder`, it is all that a script needs.
from anefw.graph import Graph, Node, check_activation, constant, make_node, placeholder, sliced, window_padding
from anefw_compile.casts import to_halves, to_scalar
from anefw_compile.compiler import compile_graph
from anefw_compile.passes.legalize import legalize
from anefw_compile.storage import four_axes
from anefw_compile.target import find_target

_SPELLED_OUT = ("log", "square", "elu", "selu", "softplus", "softsign", "mish", "hard_swish")
"""Activations that take several tasks, and so cannot end a layer."""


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
        if name not in _SPELLED_OUT:
            check_activation(name)
        return self._apply(name, x)

    def leaky_relu(self, x: Value, slope: float = 0.01) -> Value:
        return self._apply("leaky_relu", x, slope=to_scalar(slope))

    def clip(self, x: Value, low: float = -math.inf, high: float = math.inf) -> Value:
        return self._apply("clip", x, low=low, high=high)

    def matmul(self, a: Value, b: Value, *, scale: float = 1.0) -> Value:
        """`a @ b * scale`, over the last two axes."""
        return self._add(make_node("matmul", self._node(a), self._node(b), scale=scale))

    def max_pool(self, x: Value, kernel: int, *, stride: int = 1, pad: str | int = "valid") -> Value:
        return self._apply("max_pool", x, **self._pooling(x, kernel, stride, pad))

    def average_pool(
        self, x: Value, kernel: int, *, stride: int = 1, pad: str | int = "valid", counts_padding: bool = True
    ) -> Value:
        return self._apply("average_pool", x, **self._pooling(x, kernel, stride, pad), counts_padding=counts_padding)

    def reduce(self, x: Value, function: str, axes: int | Sequence[int]) -> Value:
        """`function` is sum, mean, max or min. The axes stay, with a size of 1."""
        return self._apply(f"reduce_{function}", x, axes=_axes(axes))

    def softmax(self, x: Value, axis: int = -1) -> Value:
        return self._apply("softmax", x, axis=_axes(axis)[0])

    def layer_norm(
        self,
        x: Value,
        scale: ArrayLike = 1,
        shift: ArrayLike = 0,
        *,
        axes: int | Sequence[int] = -1,
        epsilon: float = 1e-5,
    ) -> Value:
        return self._affine(self._apply("layer_norm", x, axes=_axes(axes), epsilon=epsilon), scale, shift)

    def rms_norm(
        self, x: Value, scale: ArrayLike = 1, *, axes: int | Sequence[int] = -1, epsilon: float = 1e-5
    ) -> Value:
        return self._affine(self._apply("rms_norm", x, axes=_axes(axes), epsilon=epsilon), scale, 0)

    def batch_norm(
        self, x: Value, scale: ArrayLike, shift: ArrayLike, mean: ArrayLike, variance: ArrayLike, epsilon: float = 1e-5
    ) -> Value:
        """Each array has a value for each channel."""
        factor = np.asarray(scale) / np.sqrt(np.asarray(variance) + epsilon)
        return self._affine(x, factor.reshape(-1, 1, 1), np.reshape(shift - factor * mean, (-1, 1, 1)))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self._apply("reshape", x, shape=_checked(shape))

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        """`order` has all four axes."""
        return self._apply("transpose", x, order=tuple(order))

    def slice(self, x: Value, axis: int, start: int, stop: int, step: int = 1) -> Value:
        if step < 1:
            raise UsageError("a slice's step is at least 1")
        picked = range(self._node(x).shape[_axes(axis)[0]])[start:stop:step]
        return self._add(sliced(self._node(x), _axes(axis)[0], picked.start, picked.stop, step))

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return self._add(make_node("concat", *map(self._node, parts), axis=_axes(axis)[0]))

    def upsample(self, x: Value, factor: int, mode: str = "nearest") -> Value:
        """`mode` is nearest or bilinear."""
        return self._apply("upsample", x, factor=(factor, factor), mode=mode)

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

    def _pooling(self, x: Value, kernel: int, stride: int, pad: str | int) -> dict[str, Any]:
        if min(kernel, stride) < 1:
            raise UsageError("the kernel and the stride are at least 1")
        window = {"kernel": (kernel, kernel), "stride": (stride, stride)}
        return window | {"pad": window_padding(pad, self._node(x).shape[2:], **window)}

    def _affine(self, x: Value, scale: ArrayLike, shift: ArrayLike) -> Value:
        for op, values, neutral in (("mul", scale, 1), ("add", shift, 0)):
            x = x if np.all(np.equal(values, neutral)) else self._apply(op, x, values)
        return x

    def _binary(self, op: str, x: Value, z: Value | float) -> Value:
        if isinstance(z, Value):
            return self._add(make_node(op, self._node(x), self._node(z)))
        if np.ndim(z):
            to_scalar(z)  # Refuses it, with the cause.
        return self._apply(op, x, z)


def _axes(axes: int | Sequence[int]) -> tuple[int, ...]:
    listed = [axes] if isinstance(axes, Integral) else list(axes)  # type: ignore[arg-type]
    if not all(axis in range(-4, 4) for axis in listed):
        raise UsageError(f"an axis is one of N, C, H, W, from -4 to 3; not {axes}")
    return tuple(sorted(range(4)[axis] for axis in listed))


def _checked(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > 4 or not all(isinstance(size, Integral) and size > 0 for size in shape):
        raise UsageError(f"a shape is up to four positive numbers, N, C, H, W; not {tuple(shape)}")
    return four_axes(tuple(map(int, shape)))
