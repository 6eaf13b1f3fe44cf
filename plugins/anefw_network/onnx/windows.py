"""Convolutions and pools, in one or two dimensions. One dimension becomes a plane with one row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anefw import UnsupportedError, UsageError
from anefw.graph import Node, Shape, constant, make_node, reshaped, transposed, window_padding, window_span
from anefw_network.compositions import as_planes, from_planes
from anefw_network.onnx.call import Call


def _as_given(call: Call, y: Node) -> Node:
    return from_planes(y, call.x)


def _pair(call: Call, values: list[int] | None, fill: int) -> Shape:
    rank = len(call.x.shape) - 2
    if values and len(values) != rank:
        raise UsageError(f"{values} does not fit its {rank} spatial axes")
    return (fill, fill, *(values or ()))[-2:]


def _given_window(call: Call) -> tuple[Shape, Shape, Shape, str]:
    """The stride, the dilation, the padding, and the mode that may take its place."""
    stride, dilation = (_pair(call, call.setting(name), 1) for name in ("strides", "dilations"))
    pads = call.setting("pads", [])
    pad = (*_pair(call, pads[: len(pads) // 2], 0), *_pair(call, pads[len(pads) // 2 :], 0))
    return stride, dilation, pad, call.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")


def _window(call: Call, x: Node, kernel: Shape) -> dict[str, Any]:
    stride, dilation, pad, mode = _given_window(call)
    if mode not in ("NOTSET", ""):
        own = window_padding("valid" if mode == "VALID" else "same", x.shape[2:], window_span(kernel, dilation), stride)
        own = own[2:] + own[:2] if mode == "SAME_LOWER" else own
        if any(pad) and pad != own:
            raise UsageError(f"its pads {call.setting('pads')} contradict its auto_pad {mode}")
        pad = own
    return {"stride": stride, "dilation": dilation, "pad": pad}


def _weights(call: Call) -> Node:
    weights = as_planes(call.tensor(1))
    if (declared := call.setting("kernel_shape")) and _pair(call, declared, 1) != weights.shape[2:]:
        raise UsageError(f"its kernel_shape {declared} does not fit its weights")
    return weights


def _conv(call: Call) -> Node:
    x = as_planes(call.x)
    weights = _weights(call)
    window = _window(call, x, weights.shape[2:])
    return _as_given(call, make_node("conv", x, weights, *call.tensors(2), groups=call.setting("group"), **window))


def _conv_transpose(call: Call) -> Node:
    """Where the result's size is given or implied, the padding is whatever leaves that size."""
    x = as_planes(call.x)
    weights = _weights(call)
    stride, dilation, pad, mode = _given_window(call)
    added = np.array(_pair(call, call.setting("output_padding"), 0))
    before, after = np.array(pad[:2]), np.array(pad[2:])
    if (sizes := call.setting("output_shape")) or mode.startswith("SAME"):
        wanted = _pair(call, sizes[2 - len(call.x.shape) :], 1) if sizes else np.multiply(x.shape[2:], stride)
        total = np.subtract(x.shape[2:], 1) * stride + window_span(weights.shape[2:], dilation) + added - wanted
        if not sizes and total.min() < 0:
            raise UnsupportedError(f"its stride is longer than its kernel, where runtimes disagree about {mode}")
        before = (total // 2 if mode == "SAME_UPPER" else total - total // 2).clip(0)
        after = total - before
    elif mode == "VALID" and any(pad):
        raise UsageError(f"its pads {call.setting('pads')} contradict its auto_pad {mode}")
    pad = (*before.tolist(), *(after - added).tolist())
    operands = (x, weights, *call.tensors(2))
    y = make_node("conv_transpose", *operands, groups=call.setting("group"), stride=stride, dilation=dilation, pad=pad)
    return _as_given(call, y)


def _pool(op: str, call: Call) -> Node:
    x = as_planes(call.x)
    kernel = _pair(call, call.setting("kernel_shape"), 1)
    attributes = {"kernel": kernel, "ceil_mode": call.flag("ceil_mode"), **_window(call, x, kernel)}
    pad = attributes["pad"]
    (height, width) = window_span(kernel, attributes["dilation"])
    if height >= x.shape[2] + sum(pad[::2]) and width >= x.shape[3] + sum(pad[1::2]):
        attributes["ceil_mode"] = True  # A window that covers the whole input makes a global pool.
    if op == "average_pool":
        attributes["counts_padding"] = call.flag("count_include_pad")
    call.ignore("storage_order")  # It orders the second output.
    return _as_given(call, make_node(op, x, **attributes))


def _stft(call: Call) -> Node:
    """A convolution with the windowed cosines and sines. Channels alternate between real and imaginary parts."""
    batch, samples, *parts = call.x.shape
    if parts not in ([], [1]):
        raise UnsupportedError("its signal is complex")
    window = call.array(2) if call.has(2) else np.ones(call.setting("frame_length", samples, 3))
    length = len(window)
    if call.has(3) and call.array(3).item() != length:
        raise UsageError(f"its frame_length does not fit its window of {length}")
    bins = length // 2 + 1 if call.flag("onesided") else length
    angles = 2 * np.pi / length * np.outer(np.arange(bins), np.arange(length))
    kernels = np.stack([np.cos(angles), -np.sin(angles)], 1) * window
    weights = constant(kernels.reshape(2 * bins, 1, 1, length).astype(np.float32))
    y = make_node("conv", reshaped(call.x, (batch, 1, 1, samples)), weights, stride=(1, int(call.array(1).item())))
    return transposed(reshaped(y, (batch, bins, 2, y.shape[-1])), (0, 3, 1, 2))


OPERATORS: dict[str, Callable[[Call], Node]] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "STFT": _stft,
    "MaxPool": partial(_pool, "max_pool"),
    "AveragePool": partial(_pool, "average_pool"),
}
