"""Conv, MaxPool and AveragePool, in one or two dimensions.

A window that the engines lack, being dilated, too large or too widely strided, is unfolded: each of its cells is a
slice of the input.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Node, constant, is_known, make_node, sliced, window_padding
from anefw_network.onnx.call import Call
from anefw_network.onnx.layout import padded, reshape

_MOST_CELLS = 1024
_LOWEST = float(np.finfo(np.float16).min)

Pair = tuple[int, ...]


class _Window(NamedTuple):
    kernel: Pair
    stride: Pair
    dilation: Pair
    pad: Pair
    """Top, left, bottom, right."""
    overhang: Pair
    """What `ceil_mode` adds at the bottom and the right. An average does not count it."""

    @property
    def is_native(self) -> bool:
        """It must fit every chip, down and across, so that a model becomes the same graph for each."""
        fits = max(self.kernel) <= 13 and max(self.stride) <= 2
        return (
            fits
            and self.dilation == (1, 1)
            and all(zeros < size for zeros, size in zip(self.pad, self.kernel * 2, strict=True))
        )

    @property
    def attributes(self) -> dict[str, Any]:
        return {
            "stride": self.stride,
            "pad": (*self.pad[:2], *(a + b for a, b in zip(self.pad[2:], self.overhang, strict=True))),
        }

    def cells(self, x: Node, fill: float) -> list[Node]:
        if prod(self.kernel) > _MOST_CELLS:
            raise UnsupportedError(f"its window has more than {_MOST_CELLS} cells")
        pad, cells = self.attributes["pad"], [x]
        for axis in (0, 1):
            cells = [padded(cell, 2 + axis, pad[axis], pad[2 + axis], fill) for cell in cells]
            starts = range(0, self.kernel[axis] * self.dilation[axis], self.dilation[axis])
            reach = cells[0].shape[2 + axis] - starts[-1]
            cells = [
                sliced(cell, 2 + axis, start, start + reach, self.stride[axis]) for cell in cells for start in starts
            ]
        return cells


def _as_planes(call: Call, kernel: Pair) -> tuple[Node, _Window]:
    rank = len(call.x.shape) - 2
    if rank not in (1, 2):
        raise UnsupportedError(f"it has {rank} spatial axes, and 1 or 2 are supported")
    x, lead = reshape(call.x, (*call.x.shape[:2], *(1,) * (2 - rank), *call.x.shape[2:])), (1,) * (2 - rank)
    stride, dilation = (lead + tuple(call.setting(name, [1] * rank)) for name in ("strides", "dilations"))
    kernel, pads, mode = lead + kernel, call.setting("pads", [0] * 2 * rank), call.setting("auto_pad", "NOTSET")
    spans = tuple((size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True))
    pad: Pair = (0, pads[0], 0, pads[1]) if lead else tuple(pads)
    if mode != "NOTSET":
        pad = window_padding("valid" if mode == "VALID" else "same", x.shape[2:], spans, stride)
        pad = pad[2:] + pad[:2] if mode == "SAME_LOWER" else pad
    overhang = []
    for axis, (size, span, step) in enumerate(zip(x.shape[2:], spans, stride, strict=True)):
        room = size + pad[axis] + pad[2 + axis] - span
        more = -room % step if call.setting("ceil_mode") else 0
        overhang.append(more if room + more < size + pad[axis] else 0)  # A last window may not start in the padding.
    return x, _Window(kernel, stride, dilation, pad, tuple(overhang))


def _as_given(call: Call, y: Node) -> Node:
    return reshape(y, (*y.shape[:2], *y.shape[2 - len(call.x.shape) :]))


def _conv(call: Call) -> Node:
    (weights, *biases), groups = call.tensors(1), call.setting("group", 1)
    x, window = _as_planes(call, weights.shape[2:])
    weights = reshape(weights, (*weights.shape[:2], *window.kernel))
    if window.is_native and is_known(weights):
        y = make_node("conv", x, weights, groups=groups, **window.attributes)
    else:
        cells = [reshape(cell, (*cell.shape[:2], 1, *cell.shape[2:])) for cell in window.cells(x, 0)]
        columns, places = make_node("concat", *cells, axis=2), cells[0].shape[3:]
        if is_known(weights):
            y = make_node(
                "conv",
                reshape(columns, (x.shape[0], x.shape[1] * len(cells), *places)),
                reshape(weights, (weights.shape[0], prod(weights.shape[1:]), 1, 1)),
                groups=groups,
            )
        else:
            inputs = prod(weights.shape[1:])
            y = make_node(
                "matmul",
                reshape(weights, (groups, weights.shape[0] // groups, inputs)),
                reshape(columns, (x.shape[0], groups, inputs, prod(places))),
            )
            y = reshape(y, (x.shape[0], weights.shape[0], *places))
    return _as_given(call, make_node("add", y, reshape(biases[0], (*biases[0].shape, 1, 1))) if biases else y)


def _max_pool(call: Call) -> Node:
    x, window = _as_planes(call, tuple(call.setting("kernel_shape")))
    if window.is_native:
        return _as_given(call, make_node("max_pool", x, kernel=window.kernel, **window.attributes))
    return _as_given(call, reduce(partial(make_node, "max"), window.cells(x, _LOWEST)))


def _average_pool(call: Call) -> Node:
    x, window = _as_planes(call, tuple(call.setting("kernel_shape")))
    if window.is_native or (window.kernel == x.shape[2:] and not any(window.pad)):
        y = make_node("average_pool", x, kernel=window.kernel, **window.attributes)
    else:
        y = make_node(
            "reduce_mean",
            make_node("concat", *(reshape(c, (1, *c.shape)) for c in window.cells(x, 0)), axis=0),
            axes=(0,),
        )
        y = reshape(y, y.shape[1:])
    shares = []
    for axis in (0, 1):  # The share of each window that counts.
        before, after = window.pad[axis::2]
        counted = np.pad(
            np.ones(x.shape[2 + axis]), (before, after), constant_values=call.setting("count_include_pad", 0)
        )
        places = (
            np.arange(y.shape[2 + axis])[:, None] * window.stride[axis]
            + np.arange(window.kernel[axis]) * window.dilation[axis]
        )
        shares.append(np.pad(counted, (0, window.overhang[axis]))[places].mean(1))
    return _as_given(call, make_node("mul", y, constant(1 / np.outer(*shares).clip(1e-3))))


OPERATORS: dict[str, Callable[[Call], Node]] = {"Conv": _conv, "MaxPool": _max_pool, "AveragePool": _average_pool}
