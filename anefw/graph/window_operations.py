"""The operations of the table that slide a window over N, C, H, W: convolution, pooling and upsampling.

Padding is here too, though it takes any number of axes.
"""

from __future__ import annotations

from functools import partial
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
_PAD_MODES = ("constant", "reflect", "edge", "wrap")


def window_padding(pad: str | int, sizes: Shape, kernel: Shape, stride: Shape) -> Shape:
    """Top, left, bottom and right for `same`, `valid` or a number. Of an odd number of zeros, more go behind."""
    if pad == "same":
        totals = [max(0, (-(-n // s) - 1) * s + k - n) for n, k, s in zip(sizes, kernel, stride, strict=True)]
        return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
    zeros = 0 if pad == "valid" else pad
    if isinstance(zeros, str) or zeros < 0:
        raise UsageError(f"pad is same, valid or a number of zeros, not {pad!r}")
    return (zeros,) * 4


def window_span(kernel: Shape, dilation: Shape) -> Shape:
    """From a window's first cell to its last."""
    return tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True))


def pool_overhang(x: Shape, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape, ceil_mode: bool) -> Shape:
    """How far a pool's last window passes the padding at the bottom and the right. An average does not count that.

    `ceil_mode` adds a window for what is left over, unless it would start in the padding. It also gives one position
    to a window that is larger than the padded input.
    """
    if not ceil_mode:
        return (0, 0)
    overhang = []
    for axis, (span, step) in enumerate(zip(window_span(kernel, dilation), stride, strict=True)):
        end = pad[axis] + x[2 + axis]
        room = end + pad[2 + axis] - span
        more = -room % step
        if room < 0:  # The only window is larger than the padded input.
            overhang.append(-room)
        elif room + more < end:
            overhang.append(more)
        else:  # One more window would start in the padding.
            overhang.append(0)
    return tuple(overhang)


def window_positions(x: Shape, kernel: Shape, stride: Shape, pad: Shape) -> Shape:
    """The height and width of the result of sliding a window over N, C, H, W."""
    padded = (x[2] + pad[0] + pad[2], x[3] + pad[1] + pad[3])
    for size, extent in zip(padded, kernel, strict=True):
        if size < extent:
            raise UsageError(f"a kernel of {extent} does not fit a padded size of {size}")
    return tuple((size - extent) // step + 1 for size, extent, step in zip(padded, kernel, stride, strict=True))


def sliding_windows(
    x: Array, kernel: Shape, stride: Shape, pad: Shape, fill: float = 0.0, dilation: Shape = (1, 1)
) -> Array:
    """N, C, H, W of the result, then the window's height and width."""
    padded = np.pad(x, ((0, 0), (0, 0), pad[::2], pad[1::2]), constant_values=fill)
    windows = sliding_window_view(padded, window_span(kernel, dilation), axis=(2, 3))
    return windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def check_window(x: Shape, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape) -> None:
    if len(x) != 4 or min(*kernel, *stride, *dilation) < 1 or min(pad) < 0:
        raise UsageError(
            "a window takes N, C, H, W, a kernel, a stride and a dilation of at least 1, and no negative padding; "
            f"not {x}, {kernel}, {stride}, {dilation}, {pad}"
        )


def _dilations(dilation: Shape) -> dict[str, Shape]:
    """As an attribute in ONNX, where there is any."""
    return {"dilations": dilation} if max(dilation) > 1 else {}


def _window_limits(node: Node) -> Limits:
    height, width = node.attributes.get("kernel") or node.inputs[1].shape[2:]
    yield from (("kernel_height", height), ("kernel_width", width), ("stride", max(node.attributes["stride"])))
    yield from tensor_limits(node)


def _plane_joins(node: Node, axis: int) -> InputAxes:
    return [axis] if axis < 2 else []


def _conv_shape(x: Shape, weights: Shape, biases: Shape | None = None, *, groups: int, **more: Any) -> Shape:
    check_layer(weights, ("outputs", "inputs of a group", "height", "width"), biases, more["activation"])
    check_window(x, weights[2:], more["stride"], more["pad"], more["dilation"])
    if weights[1] * groups != x[1] or weights[0] % groups:
        raise UsageError(f"weights of shape {weights} do not fit {x[1]} channels in {groups} groups")
    return (
        x[0],
        weights[0],
        *window_positions(x, window_span(weights[2:], more["dilation"]), more["stride"], more["pad"]),
    )


def _conv(
    x: Array,
    weights: Array,
    biases: Any = 0,
    *,
    stride: Shape = (1, 1),
    pad: Shape = _NO_PADDING,
    dilation: Shape = (1, 1),
    groups: int = 1,
    scale: float = 1.0,
    activation: str | None = None,
    sparse: bool = False,
) -> Array:
    windows = sliding_windows(x, weights.shape[2:], stride, pad, dilation=dilation)
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    sums = np.einsum("ngihwyx,goiyx->ngohw", windows, weights.reshape(groups, -1, *weights.shape[1:]), optimize=True)
    return finished(sums.reshape(len(x), -1, *sums.shape[3:]) + np.reshape(biases, (-1, 1, 1)), scale, activation)


def _conv_in_onnx(emit: Emit, *inputs: Node, stride: Shape, pad: Shape, groups: int, **more: Any) -> str:
    sums = emit("Conv", *inputs, group=groups, strides=stride, pads=pad, **_dilations(more["dilation"]))
    return finished_in_onnx(emit, sums, more["scale"], more["activation"])


def _conv_joins(node: Node, axis: int) -> InputAxes:
    can_join = axis == 0 or (axis == 1 and node.attributes["groups"] == 1)
    return layer_joins(node, axis, is_of_outputs=axis == 1) if can_join else []


define("conv", _conv_shape, _conv, _conv_in_onnx, joins=_conv_joins, limits=_window_limits, task_kind="conv")


def _pooled(x: Shape, *, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape, ceil_mode: bool, **_: Any) -> Shape:
    check_window(x, kernel, stride, pad, dilation)
    bottom, right = pool_overhang(x, kernel, stride, pad, dilation, ceil_mode)
    whole_pad = (*pad[:2], pad[2] + bottom, pad[3] + right)
    return (*x[:2], *window_positions(x, window_span(kernel, dilation), stride, whole_pad))


def _pool(x: Array, function: np.ufunc, fill: float, *window: Any) -> Array:
    """`window` is as for `pool_overhang`. The padding holds `fill`, and the overhang has no cells."""
    kernel, stride, pad, dilation, _ = window
    overhang = pool_overhang(x.shape, *window)
    x = np.pad(x, ((0, 0), (0, 0), pad[::2], pad[1::2]), constant_values=fill)
    for index, span in enumerate(window_span(kernel, dilation)):
        starts = range(0, x.shape[2 + index] + overhang[index] - span + 1, stride[index])
        rows = np.moveaxis(x, 2 + index, 0)
        x = np.stack([function.reduce(rows[start : start + span : dilation[index]]) for start in starts], 2 + index)
    return x


def _max_pool(
    x: Array,
    *,
    kernel: Shape,
    stride: Shape = (1, 1),
    pad: Shape = _NO_PADDING,
    dilation: Shape = (1, 1),
    ceil_mode: bool = False,
) -> Array:
    return _pool(np.asarray(x, float), np.maximum, -np.inf, kernel, stride, pad, dilation, ceil_mode)


def _average_pool(
    x: Array,
    *,
    kernel: Shape,
    stride: Shape = (1, 1),
    pad: Shape = _NO_PADDING,
    dilation: Shape = (1, 1),
    ceil_mode: bool = False,
    counts_padding: bool = True,
) -> Array:
    window = (kernel, stride, pad, dilation, ceil_mode)
    counted = _pool(np.ones((1, 1, *x.shape[2:])), np.add, float(counts_padding), *window)
    return np.asarray(_pool(x, np.add, 0, *window) / counted.clip(1))


def _pool_in_onnx(
    operator: str, emit: Emit, x: Node, *, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape, **flags: bool
) -> str:
    names = {"ceil_mode": "ceil_mode", "counts_padding": "count_include_pad"}
    attributes = {names[name]: int(flag) for name, flag in flags.items()} | _dilations(dilation)
    return emit(operator, x, kernel_shape=kernel, strides=stride, pads=pad, **attributes)


define(
    "max_pool",
    _pooled,
    _max_pool,
    partial(_pool_in_onnx, "MaxPool"),
    joins=_plane_joins,
    limits=_window_limits,
    task_kind="pool",
)
define("average_pool", _pooled, _average_pool, partial(_pool_in_onnx, "AveragePool"), joins=_plane_joins)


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
        low = at.astype(int)
        share = (at % 1).reshape(-1, *(1,) * (3 - axis))
        x = x.take(low, axis) * (1 - share) + x.take((low + 1).clip(0, size - 1), axis) * share
    return x


def _upsample_in_onnx(emit: Emit, x: Node, *, factor: Shape, mode: str) -> str:
    scales = np.array([1, 1, *factor], np.float32)
    return emit("Resize", x, "", scales, mode="nearest" if mode == "nearest" else "linear")


define("upsample", _upsampled, _upsample, _upsample_in_onnx, joins=_plane_joins)


def _padded(x: Shape, *, before: Shape, after: Shape, mode: str, **_: Any) -> Shape:
    if not len(x) == len(before) == len(after) or min((*before, *after), default=0) < 0 or mode not in _PAD_MODES:
        raise UsageError(f"shape {x} cannot be padded by {before} and {after} in the mode {mode!r}")
    return tuple(map(sum, zip(before, x, after, strict=True)))


def _pad(x: Array, *, before: Shape, after: Shape, mode: Any = "constant", value: float = 0.0) -> Array:
    widths = list(zip(before, after, strict=True))
    return np.asarray(np.pad(x, widths, constant_values=value) if mode == "constant" else np.pad(x, widths, mode))


def _pad_in_onnx(emit: Emit, x: Node, *, before: Shape, after: Shape, mode: str, value: float) -> str:
    return emit("Pad", x, (*before, *after), float(value), mode=mode)


define("pad", _padded, _pad, _pad_in_onnx)
