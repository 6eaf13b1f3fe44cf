"""Lower padding, and the windows that the chip's engines lack.

A window that is dilated, too large or too widely strided is unfolded: each of its cells is a slice of the input.
With a kernel of 3 and a dilation of 2, max_pool(x) becomes max(x[:-4], x[2:-2], x[4:]).
"""

from dataclasses import dataclass
from functools import partial, reduce
from math import prod

import numpy as np

from anefw import UnsupportedError
from anefw.graph import (
    Array,
    Node,
    Rule,
    Shape,
    constant,
    is_known,
    make_node,
    picked,
    pool_overhang,
    reshaped,
    rewrites,
    sliced,
    tiled,
)
from anefw_compile.casts import LARGEST
from anefw_compile.passes import wide_kernels
from anefw_compile.target import Limits, Target

_MOST_CELLS = 1024
"""Each takes a task or more."""


@dataclass(frozen=True, kw_only=True)
class _Slide:
    """How a window moves along one axis of N, C, H, W."""

    axis: int
    size: int
    """The input's."""
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    overhang: int
    """How far the last window passes the padding."""
    positions: int

    def fits(self, limits: Limits) -> bool:
        largest = limits.kernel_height if self.axis == 2 else limits.kernel_width
        is_padding_narrow = max(self.before, self.after + self.overhang) < self.kernel
        return self.kernel <= largest and self.stride <= limits.stride and self.dilation == 1 and is_padding_narrow

    @property
    def taps(self) -> Array:
        """For each position and each cell of the window, the place in the input that it reads."""
        starts = np.arange(self.positions) * self.stride - self.before
        return starts[:, None] + np.arange(self.kernel) * self.dilation

    @property
    def sole_window(self) -> list[int]:
        """The places in the input that the window covers, if it has only one position."""
        return [tap for tap in self.taps[0].tolist() if 0 <= tap < self.size] if self.positions == 1 else []

    def counted(self, counts_padding: bool) -> Array:
        """For each position, the cells that an average divides by."""
        first, stop = (-self.before, self.size + self.after) if counts_padding else (0, self.size)
        return np.asarray(((self.taps >= first) & (self.taps < stop)).sum(1))

    def cells(self, x: Node, fill: float) -> list[Node]:
        _check_cells(self.kernel)
        x = _bordered(x, self.axis, self.before, self.after + self.overhang, fill)
        reach = (self.positions - 1) * self.stride + 1
        starts = range(0, self.kernel * self.dilation, self.dilation)
        return [sliced(x, self.axis, start, start + reach, self.stride) for start in starts]


def rules(target: Target) -> tuple[Rule, ...]:
    limits = target.conventions.limits
    return (
        _pad,
        *wide_kernels.rules(target),
        rewrites("conv(x, weights, *biases)")(partial(_conv, limits)),
        rewrites("max_pool(x)")(partial(_max_pool, limits)),
        rewrites("average_pool(x)")(partial(_average_pool, limits)),
    )


@rewrites("pad(x)")
def _pad(x: Node, before: Shape, after: Shape, mode: str, value: float) -> Node:
    for axis, widths in enumerate(zip(before, after, strict=True)):
        if mode == "constant":
            x = _bordered(x, axis, *widths, value)
        elif any(widths):
            places = np.pad(np.arange(x.shape[axis]), widths, mode)  # type: ignore[call-overload]
            first, _, last = np.split(places, [widths[0], widths[0] + x.shape[axis]])
            x = make_node("concat", *_border(x, axis, first), x, *_border(x, axis, last), axis=axis)
    return x


def _border(x: Node, axis: int, places: Array) -> list[Node]:
    """A mirrored one takes a slice for each place. Those are cut from a narrow strip, since a slice may take a copy."""
    if not places.size:
        return []
    start, stop = int(places.min()), int(places.max()) + 1
    strip = sliced(x, axis, start, stop)
    if stop - start == 1:
        return [tiled(strip, [len(places) if other == axis else 1 for other in range(len(x.shape))])]
    return [picked(strip, axis, (places - start).tolist())]


def _bordered(x: Node, axis: int, before: int, after: int, fill: float) -> Node:
    first, last = (
        constant(np.full((*x.shape[:axis], size, *x.shape[axis + 1 :]), fill, np.float32)) for size in (before, after)
    )
    parts = [part for part in (first, x, last) if part.shape[axis]]
    return make_node("concat", *parts, axis=axis) if before or after else x


def _slides(node: Node, kernel: Shape) -> list[_Slide]:
    x = node.inputs[0]
    (stride, pad, dilation) = (node.attributes[name] for name in ("stride", "pad", "dilation"))
    overhang = pool_overhang(x.shape, kernel, stride, pad, dilation, node.attributes.get("ceil_mode", False))
    return [
        _Slide(
            axis=2 + index,
            size=x.shape[2 + index],
            kernel=kernel[index],
            stride=stride[index],
            dilation=dilation[index],
            before=pad[index],
            after=pad[2 + index],
            overhang=overhang[index],
            positions=node.shape[2 + index],
        )
        for index in (0, 1)
    ]


def _check_cells(count: int) -> None:
    if count > _MOST_CELLS:
        raise UnsupportedError(f"the chip has no such window, and its {count} cells are more than {_MOST_CELLS}")


def _conv(limits: Limits, node: Node, x: Node, weights: Node, biases: tuple[Node, ...], groups: int) -> Node | None:
    """The cells become channels, for a kernel of 1 x 1. Weights that come at run time take a product instead."""
    down, across = _slides(node, weights.shape[2:])
    if biases and not all(map(is_known, (weights, *biases))):
        _check_plain(node)
        return make_node("add", node.changed(x, weights), reshaped(biases[0], (*biases[0].shape, 1, 1)))
    if is_known(weights) and down.fits(limits) and across.fits(limits):
        return None
    _check_cells(down.kernel * across.kernel)
    (batch, channels), places = x.shape[:2], node.shape[2:]
    cells = [cell for row in down.cells(x, 0) for cell in across.cells(row, 0)]
    columns = make_node("concat", *(reshaped(cell, (batch, channels, 1, *places)) for cell in cells), axis=2)
    outputs, inputs = weights.shape[0], prod(weights.shape[1:])
    if is_known(weights):
        columns, weights = (
            reshaped(columns, (batch, groups * inputs, *places)),
            reshaped(weights, (outputs, inputs, 1, 1)),
        )
        return node.changed(columns, weights, *biases, stride=(1, 1), pad=(0, 0, 0, 0), dilation=(1, 1))
    _check_plain(node)
    matrices = reshaped(weights, (groups, outputs // groups, inputs))
    return reshaped(make_node("matmul", matrices, reshaped(columns, (batch, groups, inputs, prod(places)))), node.shape)


def _check_plain(conv: Node) -> None:
    if conv.attributes["activation"] or conv.attributes["scale"] != 1:
        raise UnsupportedError("with weights that come at run time, it takes no scale and no activation")


def _max_pool(limits: Limits, node: Node, x: Node, kernel: Shape) -> Node | None:
    slides = _slides(node, kernel)
    if _is_native(slides, limits):
        return _without_overhang(node, slides) if any(slide.overhang for slide in slides) else None
    x = _over_sole_windows("reduce_max", x, slides)
    for slide in (slide for slide in slides if not slide.sole_window):
        x = reduce(partial(make_node, "max"), slide.cells(x, -LARGEST))
    return x


def _average_pool(limits: Limits, node: Node, x: Node, kernel: Shape, counts_padding: bool) -> Node | None:
    """First a mean over some number of cells, then a factor for each place where another number counts."""
    slides = _slides(node, kernel)
    if _is_native(slides, limits):
        if not any(slide.overhang for slide in slides):
            return None
        x = _without_overhang(node, slides, counts_padding=True)
        divisors = list(kernel)
    else:
        x = _over_sole_windows("reduce_mean", x, slides)
        for slide in (slide for slide in slides if not slide.sole_window):
            x = _mean(slide.cells(x, 0))
        divisors = [len(slide.sole_window) or slide.kernel for slide in slides]
    shares = (divisor / slide.counted(counts_padding).clip(1) for divisor, slide in zip(divisors, slides, strict=True))
    return make_node("mul", x, constant(np.outer(*shares)))


def _mean(cells: list[Node]) -> Node:
    if len(cells) == 1:
        return cells[0]
    stacked = make_node("concat", *(reshaped(cell, (1, *cell.shape)) for cell in cells), axis=0)
    return reshaped(make_node("reduce_mean", stacked, axes=(0,)), cells[0].shape)


def _is_native(slides: list[_Slide], limits: Limits) -> bool:
    """Whether a pool stays one. A window that passes both ends of the input is a reduction."""
    is_global = all(slide.positions == 1 and slide.kernel > slide.before + slide.size for slide in slides)
    return all(slide.fits(limits) for slide in slides) and not is_global


def _without_overhang(pool: Node, slides: list[_Slide], **attributes: bool) -> Node:
    pad = (*(slide.before for slide in slides), *(slide.after + slide.overhang for slide in slides))
    return pool.changed(pad=pad, ceil_mode=False, **attributes)


def _over_sole_windows(op: str, x: Node, slides: list[_Slide]) -> Node:
    """Reduce the axes along which the window has only one position."""
    sole = [slide for slide in slides if slide.sole_window]
    for slide in sole:
        x = picked(x, slide.axis, slide.sole_window)
    axes = tuple(slide.axis for slide in sole if x.shape[slide.axis] > 1)
    return make_node(op, x, axes=axes) if axes else x
