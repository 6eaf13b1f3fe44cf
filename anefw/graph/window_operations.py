"""The operations of the table that slide a window over N, C, H, W: convolution, pooling and upsampling."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from anefw.errors import UsageError
from anefw.graph.operations import finished, finished_in_onnx
from anefw.graph.product_operations import check_layer, layer_joins
from anefw.graph.table import Array, Emit, InputAxes, Limits, Shape, define, tensor_limits

if TYPE_CHECKING:
    from anefw.graph.nodes import Node

_NO_PADDING = (0, 0, 0, 0)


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


def _window_limits(node: Node) -> Limits:
    height, width = node.attributes.get("kernel") or node.inputs[1].shape[2:]
    yield from (("kernel_height", height), ("kernel_width", width), ("stride", max(node.attributes["stride"])))
    yield from tensor_limits(node)


def _plane_joins(node: Node, axis: int) -> InputAxes:
    return [axis] if axis < 2 else []


def _conv_shape(x: Shape, weights: Shape, biases: Shape | None = None, *, groups: int, **more: Any) -> Shape:
    check_layer(weights, ("outputs", "inputs of a group", "height", "width"), biases, more["activation"])
    if weights[1] * groups != x[1] or weights[0] % groups:
        raise UsageError(f"weights of shape {weights} do not fit {x[1]} channels in {groups} groups")
    return (x[0], weights[0], *window_positions(x, weights[2:], more["stride"], more["pad"]))


def _conv(
    x: Array,
    weights: Array,
    biases: Any = 0,
    *,
    stride: Shape = (1, 1),
    pad: Shape = _NO_PADDING,
    groups: int = 1,
    scale: float = 1.0,
    activation: str | None = None,
    sparse: bool = False,
) -> Array:
    windows = sliding_windows(x, weights.shape[2:], stride, pad)
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    sums = np.einsum("ngihwyx,goiyx->ngohw", windows, weights.reshape(groups, -1, *weights.shape[1:]), optimize=True)
    return finished(sums.reshape(len(x), -1, *sums.shape[3:]) + np.reshape(biases, (-1, 1, 1)), scale, activation)


def _conv_in_onnx(emit: Emit, *inputs: Node, stride: Shape, pad: Shape, groups: int, **more: Any) -> str:
    sums = emit("Conv", *inputs, group=groups, strides=stride, pads=pad)
    return finished_in_onnx(emit, sums, more["scale"], more["activation"])


def _conv_joins(node: Node, axis: int) -> InputAxes:
    can_join = axis == 0 or (axis == 1 and node.attributes["groups"] == 1)
    return layer_joins(node, axis, is_of_outputs=axis == 1) if can_join else []


define("conv", _conv_shape, _conv, _conv_in_onnx, joins=_conv_joins, limits=_window_limits, task_kind="conv")


def _pooled(x: Shape, *, kernel: Shape, stride: Shape, pad: Shape, **_: Any) -> Shape:
    if len(x) != 4 or min(*kernel, *stride) < 1:
        raise UsageError(
            f"pooling takes N, C, H, W, and a kernel and a stride of at least 1; not {x}, {kernel}, {stride}"
        )
    return (*x[:2], *window_positions(x, kernel, stride, pad))


def _max_pool(x: Array, *, kernel: Shape, stride: Shape = (1, 1), pad: Shape = _NO_PADDING) -> Array:
    return np.asarray(sliding_windows(x, kernel, stride, pad, -np.inf).max((4, 5)))


def _average_pool(
    x: Array, *, kernel: Shape, stride: Shape = (1, 1), pad: Shape = _NO_PADDING, counts_padding: bool = True
) -> Array:
    counted = sliding_windows(np.ones((1, 1, *x.shape[2:])), kernel, stride, pad, float(counts_padding)).sum((4, 5))
    return np.asarray(sliding_windows(x, kernel, stride, pad).sum((4, 5)) / counted.clip(1))


def _max_pool_in_onnx(emit: Emit, x: Node, *, kernel: Shape, stride: Shape, pad: Shape) -> str:
    return emit("MaxPool", x, kernel_shape=kernel, strides=stride, pads=pad)


def _average_pool_in_onnx(
    emit: Emit, x: Node, *, kernel: Shape, stride: Shape, pad: Shape, counts_padding: bool
) -> str:
    return emit("AveragePool", x, kernel_shape=kernel, strides=stride, pads=pad, count_include_pad=int(counts_padding))


define("max_pool", _pooled, _max_pool, _max_pool_in_onnx, joins=_plane_joins, limits=_window_limits, task_kind="pool")
define("average_pool", _pooled, _average_pool, _average_pool_in_onnx, joins=_plane_joins)


def _upsampled(x: Shape, *, factor: Shape, mode: str) -> Shape:
    if len(x) != 4 or mode not in ("nearest", "bilinear") or min(factor) < 1:
        raise UsageError(
            f"upsampling takes N, C, H, W, whole factors, and nearest or bilinear; not {x}, {factor}, {mode}"
        )
    return (*x[:2], x[2] * factor[0], x[3] * factor[1])


def _upsample(x: Array, *, factor: Shape, mode: str = "nearest") -> Array:
    """Values lie at the centres of their cells, and the edges repeat."""
    for axis, times in zip((2, 3), factor, strict=True):
        size = x.shape[axis]
        places = np.arange(size * times)
        at = (places // times if mode == "nearest" else (places + 0.5) / times - 0.5).clip(0, size - 1)
        low, share = at.astype(int), (at % 1).reshape(-1, *(1,) * (3 - axis))
        x = x.take(low, axis) * (1 - share) + x.take((low + 1).clip(0, size - 1), axis) * share
    return x


def _upsample_in_onnx(emit: Emit, x: Node, *, factor: Shape, mode: str) -> str:
    scales = np.array([1, 1, *factor], np.float32)
    return emit("Resize", x, "", scales, mode="nearest" if mode == "nearest" else "linear")


define("upsample", _upsampled, _upsample, _upsample_in_onnx, joins=_plane_joins)
