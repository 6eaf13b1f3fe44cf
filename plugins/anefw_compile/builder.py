"""Build a program from operations on tensors."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from anefw import Environment, UsageError, isa
from anefw_compile.activations import Activation, find_activation
from anefw_compile.casts import to_halves, to_scalar
from anefw_compile.emit import emit
from anefw_compile.lower import Pass
from anefw_compile.matmul import matmul
from anefw_compile.neural import Kernel, activate, convolve
from anefw_compile.planar import PLAIN, elementwise
from anefw_compile.storage import HALF, ROW_ALIGNMENT, Storage, tensor_size, tensor_view
from anefw_compile.target import find_target

_Schedule = Callable[[Storage, list[isa.View], isa.View], Iterable[Pass]]
"""Gives the passes of an operation, once its sources and its result have their places."""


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
        self._specs = (environment or Environment()).specs
        self._target = find_target(self._specs, generation)
        self._inputs: dict[Value, str] = {}
        self._constants: dict[Value, bytes] = {}
        self._steps: dict[Value, tuple[_Schedule, Sequence[Value]]] = {}

    def input(self, name: str, shape: Sequence[int]) -> Value:
        """A shape of fewer than four sizes is filled up with ones in front."""
        if name in self._inputs.values():
            raise UsageError(f"there is an input {name!r} already")
        value = self._value(shape)
        self._inputs[value] = name
        return value

    def constant(self, array: ArrayLike) -> Value:
        halves = to_halves("a constant", array)
        value = self._value(halves.shape)
        rows = np.pad(halves.reshape(-1, value.shape[3]), ((0, 0), (0, -value.shape[3] % (ROW_ALIGNMENT // HALF))))
        self._constants[value] = rows.astype("<f2").tobytes()
        return value

    def add(self, x: Value, z: Value | float) -> Value:
        if not isinstance(z, Value):
            return self._planar("copy", [x], PLAIN._replace(bias=to_scalar(z)))
        return self._planar("add", [x, z])

    def subtract(self, x: Value, z: Value | float) -> Value:
        if not isinstance(z, Value):
            return self.add(x, -to_scalar(z))
        return self._planar("add", [x, z], PLAIN._replace(negate_second=True))

    def multiply(self, x: Value, z: Value | float) -> Value:
        if not isinstance(z, Value):
            return self._planar("copy", [x], PLAIN._replace(scale=to_scalar(z)))
        return self._planar("multiply", [x, z])

    def divide(self, x: Value, z: Value | float) -> Value:
        """Multiply by the reciprocal, which for a tensor comes from a table."""
        if isinstance(z, Value):
            return self.multiply(x, self.activation(z, "reciprocal"))
        if np.ndim(z) or not isinstance(z, Real | np.ndarray) or not np.isfinite(z):
            to_scalar(z)  # Refuses it, with the cause.
        if not z:
            raise UsageError("cannot divide by zero")
        return self.multiply(x, to_scalar(1 / float(z), f"the reciprocal of {z}"))

    def minimum(self, x: Value, z: Value | float) -> Value:
        return self._planar("min", [x, z])

    def maximum(self, x: Value, z: Value | float) -> Value:
        return self._planar("max", [x, z])

    def abs(self, x: Value) -> Value:
        return self._planar("copy", [x], PLAIN._replace(condition="abs"))

    def activation(self, x: Value, name: str) -> Value:
        activation = find_activation(self._specs, name)
        self._check_axes(self._known(x).shape)
        self._warn_if_unprobed("elementwise")
        return self._step(x.shape, [x], self._neural(activate, activation))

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
        kernel = self._kernel(weights, ("N", "K"), biases, activation, sparse)
        outputs, inputs = kernel.weights.shape[:2]
        if self._known(x).shape[3] != inputs:
            raise UsageError(f"weights of {outputs} x {inputs} need rows of {inputs} values, not {x.shape[3]}")
        self._warn_if_unprobed("matmul")
        return self._step((*x.shape[:3], outputs), [x], self._neural(matmul, kernel))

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
        axes = ("outputs", "inputs of a group", "height", "width")
        kernel = self._kernel(weights, axes, biases, activation, sparse or stride > 1)
        batch, channels, height, width = self._known(x).shape
        outputs, inputs, kernel_height, kernel_width = kernel.weights.shape
        if stride < 1 or groups < 1:
            raise UsageError("the stride and the groups are at least 1")
        if inputs * groups != channels or outputs % groups:
            raise UsageError(
                f"weights of shape {kernel.weights.shape} do not fit {channels} channels in {groups} groups"
            )
        for limit, number in (("kernel_height", kernel_height), ("kernel_width", kernel_width), ("stride", stride)):
            self._target.check_limit(limit, number)
        rows, top = _slide(height, kernel_height, stride, pad)
        columns, left = _slide(width, kernel_width, stride, pad)
        kernel = kernel._replace(window=isa.Window(kernel_height, kernel_width, stride, stride, top, left))
        shape = (batch, outputs, rows, columns)
        self._check_axes(x.shape)
        self._check_axes(shape)
        self._warn_if_unprobed("conv")
        return self._step(shape, [x], self._neural(convolve, kernel))

    def build(self, **outputs: Value) -> isa.Program:
        """The program that computes these outputs. Tensors get their slots in the order of their names."""
        names = self._tensor_names(outputs)
        slots = self._target.habits.slots
        tensors = {
            value: isa.make_tensor(names[value], "in" if value in self._inputs else "out", slot, value.shape)
            for slot, value in enumerate(sorted(names, key=names.__getitem__), slots.first_tensor)
        }
        storage = Storage(self._target, slots.constants or slots.first_tensor + len(tensors))
        views = {value: tensor_view(tensor.slot, 0, value.shape) for value, tensor in tensors.items()}
        for value, data in self._constants.items():
            views[value] = tensor_view(storage.constants_slot, storage.store(data)[0].offset, value.shape)
        passes: list[Pass] = []
        for value, (schedule, sources) in self._steps.items():
            views[value] = views.get(value) or storage.scratch(value.shape)
            passes += schedule(storage, [views[source] for source in sources], views[value])
            self._target.check_limit("tasks", len(passes))
        written = {storage.scratch_slot, *(tensors[value].slot for value in outputs.values())}
        passes = [
            step._replace(dependent=any(view.slot in written for view in step.operation.sources)) for step in passes
        ]
        bindings = sorted(tensors.values(), key=lambda tensor: tensor.direction)
        return isa.Program(emit(self._target, passes), tuple(bindings), storage.buffers())

    def _tensor_names(self, outputs: dict[str, Value]) -> dict[Value, str]:
        if not outputs:
            raise UsageError("name the outputs, as in build(y=result)")
        names = dict(self._inputs)
        for name, value in outputs.items():
            if name in names.values():
                raise UsageError(f"{name!r} names an input already")
            if value not in self._steps or value in names:
                raise UsageError(f"the output {name!r} must be the result of an operation, and no other output")
            names[value] = name
        return names

    def _value(self, shape: Sequence[int]) -> Value:
        if len(shape) > 4 or not all(isinstance(size, Integral) and size > 0 for size in shape):
            raise UsageError(f"a shape is up to four positive numbers, N, C, H, W; not {tuple(shape)}")
        value = Value((1,) * (4 - len(shape)) + tuple(map(int, shape)))
        self._target.check_limit("slot_bytes", tensor_size(value.shape))
        return value

    def _known(self, value: object) -> Value:
        if not isinstance(value, Value) or not any(
            value in kind for kind in (self._inputs, self._constants, self._steps)
        ):
            raise UsageError("an operand must come from this builder; use constant() for an array")
        return value

    def _check_axes(self, shape: tuple[int, ...]) -> None:
        for limit, size in zip(("batch", "channels", "height", "width"), shape, strict=True):
            self._target.check_limit(limit, size)

    def _warn_if_unprobed(self, kind: str) -> None:
        if kind not in self._target.habits.style.probed:
            lack = f"no sample shows a {kind} for {self._target.spec.generation}"
            warnings.warn(f"{lack}; it follows the rules for other chips, which are assumed", RuntimeWarning, 3)

    def _step(self, shape: tuple[int, ...], sources: Sequence[Value], schedule: _Schedule) -> Value:
        self._target.check_limit("tasks", len(self._steps) + 1)
        value = self._value(shape)
        self._steps[value] = schedule, sources
        return value

    def _neural(self, passes: Callable[..., Iterable[Pass]], work: Kernel | Activation) -> _Schedule:
        return lambda storage, views, result: passes(self._target, storage, work, views[0], result)

    def _planar(self, function: str, operands: Sequence[Value | float], planar: isa.Planar = PLAIN) -> Value:
        sources = [self._known(z) if isinstance(z, Value) else self.constant(to_scalar(z)) for z in operands]
        shape = tuple(map(max, zip(*(source.shape for source in sources), strict=True)))
        if any(size not in (1, full) for source in sources for size, full in zip(source.shape, shape, strict=True)):
            raise UsageError(f"shapes {sources[0].shape} and {sources[1].shape} cannot be broadcast together")
        self._check_axes(shape)
        self._warn_if_unprobed("elementwise")
        target = self._target
        return self._step(shape, sources, lambda _, views, result: elementwise(target, function, planar, views, result))

    def _kernel(
        self, weights: ArrayLike, axes: tuple[str, ...], biases: ArrayLike | None, activation: str | None, sparse: bool
    ) -> Kernel:
        halves = to_halves("the weights", weights, is_layer=True)
        if halves.ndim != len(axes) or not halves.size:
            raise UsageError(f"the weights must be [{', '.join(axes)}], not of shape {halves.shape}")
        row = None if biases is None else to_halves("the biases", biases, is_layer=True)
        if row is not None and row.shape != halves.shape[:1]:
            raise UsageError(f"there must be a bias for each of {len(halves)} outputs, not of shape {row.shape}")
        halves = halves.reshape(*halves.shape, *(1,) * (4 - halves.ndim))
        return Kernel(halves, row, find_activation(self._specs, activation), sparse=sparse)


def _slide(size: int, kernel: int, stride: int, pad: str | int) -> tuple[int, int]:
    """Along one axis: the size of the output, and the zeros in front. Of an odd number of zeros, more go behind."""
    if pad == "same":
        output = -(-size // stride)
        return output, max(0, (output - 1) * stride + kernel - size) // 2
    zeros = 0 if pad == "valid" else pad
    if isinstance(zeros, str) or zeros < 0:
        raise UsageError(f"pad is same, valid or a number of zeros, not {pad!r}")
    if size + 2 * zeros < kernel:
        raise UsageError(f"a kernel of {kernel} does not fit a padded size of {size + 2 * zeros}")
    return (size + 2 * zeros - kernel) // stride + 1, zeros
