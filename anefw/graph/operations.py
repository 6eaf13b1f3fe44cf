"""The table of operations.

An entry is a numpy reference, with a rule for the shape of its result. The reference's positional arguments are the
operation's inputs, and its keyword-only arguments are its parameters. A shape rule takes the inputs' shapes and the
same parameters, and raises `UsageError` if they do not fit together.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from anefw.errors import UsageError
from anefw.isa.functions import FUNCTIONS

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Definition:
    name: str
    shape: Callable[..., Shape]
    reference: Callable[..., Array]
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    _signature: inspect.Signature

    @property
    def has_defaults(self) -> bool:
        return all(self._signature.parameters[name].default is not inspect.Parameter.empty for name in self.parameters)

    def bind(self, inputs: int, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """A value for each parameter: the one that is given, or its default."""
        try:
            bound = self._signature.bind(*range(inputs), **attributes)
        except TypeError as error:
            raise UsageError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        return bound.kwargs


OPERATIONS: dict[str, Definition] = {}


def of_x(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """One of numpy's own functions has no signature in numpy 2.0, and in later ones has options of its own."""
    return lambda x: function(x)


def define(name: str, shape: Callable[..., Shape], reference: Callable[..., Array]) -> None:
    signature = inspect.signature(reference)
    parameters = tuple(key for key, item in signature.parameters.items() if item.kind is item.KEYWORD_ONLY)
    inputs = tuple(key for key in signature.parameters if key not in parameters)
    OPERATIONS[name] = Definition(name, shape, reference, inputs, parameters, signature)


def broadcast_shape(*shapes: Shape, **_: Any) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise UsageError(f"shapes {' and '.join(map(str, shapes))} cannot be broadcast together") from None


# Arithmetic, with numpy's broadcasting.
define("add", broadcast_shape, lambda x, z: x + z)
define("sub", broadcast_shape, lambda x, z: x - z)
define("mul", broadcast_shape, lambda x, z: x * z)
define("div", broadcast_shape, lambda x, z: x / z)
define("min", broadcast_shape, lambda x, z: np.minimum(x, z))
define("max", broadcast_shape, lambda x, z: np.maximum(x, z))
define("abs", broadcast_shape, lambda x: np.abs(x))

ACTIVATIONS = {
    name: FUNCTIONS[name]
    for name in ("relu", "sigmoid", "tanh", "silu", "gelu", "exp", "log2", "sqrt", "rsqrt", "reciprocal", "erf")
}
"""Each is an operation, and can also end a layer as its `activation`."""
for _name, _function in ACTIVATIONS.items():
    define(_name, broadcast_shape, of_x(_function))


# The other functions of one value. Only the compiler cares that it has no table for them.
CURVES = {name: FUNCTIONS[name] for name in FUNCTIONS if name not in OPERATIONS and name != "identity"}
for _name, _function in CURVES.items():
    define(_name, broadcast_shape, of_x(_function))
define("leaky_relu", broadcast_shape, lambda x, *, slope=0.01: np.where(x < 0, slope * x, x))
define("clip", broadcast_shape, lambda x, *, low, high: x.clip(low, high))
define("select", broadcast_shape, lambda condition, a, b: np.choose(condition != 0, (b, a)))
define("lookup", lambda x, *_: x, lambda x, inputs, results: results[np.searchsorted(inputs, x, "right").clip(1) - 1])

ELEMENTWISE = frozenset(OPERATIONS) - {"lookup"}
"""Each value of the result depends only on the values at its place."""


def _check_layer(weights: Shape, axes: tuple[str, ...], biases: Shape | None, activation: str | None) -> None:
    if len(weights) != len(axes) or 0 in weights:
        raise UsageError(f"the weights must be [{', '.join(axes)}], not of shape {weights}")
    if biases not in (None, weights[:1]):
        raise UsageError(f"there must be a bias for each of {weights[0]} outputs, not of shape {biases}")
    if activation is not None:
        check_activation(activation)


def check_activation(name: str) -> None:
    if name not in ACTIVATIONS:
        raise UsageError(f"there is no activation {name!r}; there are {', '.join(ACTIVATIONS)}")


def _activated(x: Array, activation: str | None) -> Array:
    return ACTIVATIONS[activation](x) if activation else x


def _linear_shape(x: Shape, weights: Shape, biases: Shape | None = None, *, activation: str | None, **_: Any) -> Shape:
    _check_layer(weights, ("N", "K"), biases, activation)
    if x[-1:] != weights[1:]:
        raise UsageError(f"weights of {weights[0]} x {weights[1]} need rows of {weights[1]} values, not shape {x}")
    return (*x[:-1], weights[0])


def _linear(x: Array, weights: Array, biases: Any = 0, *, activation: str | None = None, sparse: bool = False) -> Array:
    """`sparse` only says how the weights are stored."""
    return _activated(x @ weights.T + biases, activation)


define("linear", _linear_shape, _linear)


def window_padding(pad: str | int, sizes: Shape, kernel: Shape, stride: Shape) -> Shape:
    """Top, left, bottom and right for `same`, `valid` or a number. Of an odd number of zeros, more go behind."""
    if pad == "same":
        totals = [max(0, (-(-n // s) - 1) * s + k - n) for n, k, s in zip(sizes, kernel, stride, strict=True)]
        return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
    zeros = 0 if pad == "valid" else pad
    if isinstance(zeros, str) or zeros < 0:
        raise UsageError(f"pad is same, valid or a number of zeros, not {pad!r}")
    return (zeros,) * 4


def window_positions(x: Shape, kernel: Shape, stride: Shape, pad: Shape) -> Shape:
    """The height and width of the result of sliding a window over N, C, H, W."""
    padded = (x[2] + pad[0] + pad[2], x[3] + pad[1] + pad[3])
    for size, extent in zip(padded, kernel, strict=True):
        if size < extent:
            raise UsageError(f"a kernel of {extent} does not fit a padded size of {size}")
    return tuple((size - extent) // step + 1 for size, extent, step in zip(padded, kernel, stride, strict=True))


def sliding_windows(x: Array, kernel: Shape, stride: Shape, pad: Shape, fill: float = 0.0) -> Array:
    """N, C, H, W of the result, then the window's height and width."""
    padded = np.pad(x, ((0, 0), (0, 0), pad[::2], pad[1::2]), constant_values=fill)
    return sliding_window_view(padded, kernel, axis=(2, 3))[:, :, :: stride[0], :: stride[1]]


def _conv_shape(x: Shape, weights: Shape, biases: Shape | None = None, *, groups: int, **more: Any) -> Shape:
    _check_layer(weights, ("outputs", "inputs of a group", "height", "width"), biases, more["activation"])
    if weights[1] * groups != x[1] or weights[0] % groups:
        raise UsageError(f"weights of shape {weights} do not fit {x[1]} channels in {groups} groups")
    return (x[0], weights[0], *window_positions(x, weights[2:], more["stride"], more["pad"]))


def _conv(
    x: Array,
    weights: Array,
    biases: Any = 0,
    *,
    stride: Shape = (1, 1),
    pad: Shape = (0, 0, 0, 0),
    groups: int = 1,
    activation: str | None = None,
    sparse: bool = False,
) -> Array:
    windows = sliding_windows(x, weights.shape[2:], stride, pad)
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    sums = np.einsum("ngihwyx,goiyx->ngohw", windows, weights.reshape(groups, -1, *weights.shape[1:]), optimize=True)
    return _activated(sums.reshape(len(x), -1, *sums.shape[3:]) + np.reshape(biases, (-1, 1, 1)), activation)


define("conv", _conv_shape, _conv)
