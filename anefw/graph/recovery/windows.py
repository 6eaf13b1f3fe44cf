"""Convolutions, products and poolings, from the cells of their sources."""

from math import prod
from typing import Any

import numpy as np

from anefw import isa
from anefw.graph.nodes import Graph, Node, is_known, make_node, placeholder
from anefw.graph.recovery.frames import Frames
from anefw.graph.recovery.indices import broadcast, equal, listed, whole_rows
from anefw.graph.recovery.values import Cells
from anefw.graph.table import OPERATIONS

_FACTOR_AXES = (0, 1, 2, 5, 3, 6, 4)
"""From a channel's phases and places to its rows and columns."""
_CHANNELS_THIRD = (0, 1, 4, 2, 3)
"""From channels last to the order of the engines."""


def pool(frames: Frames, operation: isa.Operation, source: Cells, op: str, **attributes: Any) -> Cells:
    """Padding that the operation cannot express is made of cells."""
    is_own = operation.padding_mode in (("lowest", "edge") if op == "max_pool" else ("zero",))
    source, window = _window(operation, source, is_own)
    x = frames.arranger.node(source.reshape((-1, *source.shape[2:])))
    node = frames.values.make(op, x, kernel=operation.window[:2], **window, **attributes)
    return _cropped(operation, frames.values.cells(node).reshape((*source.shape[:3], *node.shape[2:])))


def subsampled(operation: isa.Operation, source: Cells) -> Cells:
    """What a window of one cell picks."""
    source, window = _window(operation, source, is_own=False)
    return _cropped(operation, source[..., :: window["stride"][0], :: window["stride"][1]])


def convolve(
    frames: Frames, operation: isa.Operation, source: Cells, weights: Node | Cells, biases: Node | None
) -> Cells:
    """`weights` are cells if an earlier task wrote them."""
    neural, output = operation.neural, operation.output
    assert neural is not None and output is not None
    groups = 1 if weights.shape[0] == output.channels * prod(neural.upsample) else output.groups
    if neural.window == isa.Window() and neural.upsample == (1, 1) and not neural.inputs_per_output:
        source = _cropped(operation, source)
        if not isinstance(weights, Node):
            return _product(frames, source, weights.reshape((groups, output.channels, -1))).reshape(output)
        if groups == 1 and (cells := _linear(frames, source, weights, biases)) is not None:
            return cells
    weights = weights if isinstance(weights, Node) else frames.arranger.node(weights)
    if neural.upsample != (1, 1) and not biases and (mode := _upsampling_mode(operation, weights)):
        x = frames.arranger.node(source.reshape((-1, *source.shape[2:])))
        return frames.values.cells(frames.values.make("upsample", x, factor=neural.upsample, mode=mode)).reshape(output)
    source, window = _window(operation, source, operation.padding_mode == "zero")
    by_item = source.swapaxes(0, 1) if groups > 1 else source
    x = frames.arranger.node(by_item.reshape((-1, groups * source.shape[2], *source.shape[3:])))
    node = frames.values.make(
        "conv", x, weights, *filter(None, [biases]), groups=x.shape[1] // weights.shape[1], **window
    )
    cells = frames.values.cells(node).reshape((*by_item.shape[:2], output.channels, *neural.upsample, *node.shape[2:]))
    cells = _cropped(operation, cells.swapaxes(0, 1) if groups > 1 else cells)
    return cells.transpose(_FACTOR_AXES).reshape(output)


def _window(operation: isa.Operation, source: Cells, is_own: bool) -> tuple[Cells, dict[str, Any]]:
    top, bottom, left, right = operation.padding or (0, 0, 0, 0)
    window = {"stride": operation.window[2:4], "pad": (top, left, bottom, right) if is_own else (0, 0, 0, 0)}
    if is_own or not any((top, bottom, left, right)):
        return source, window
    widths = (*[(0, 0)] * 3, (top, bottom), (left, right))
    return np.pad(listed(source), widths, "edge" if operation.padding_mode == "edge" else "constant"), window


def _cropped(operation: isa.Operation, cells: Cells) -> Cells:
    """A task may stop before its window has reached the end of the input."""
    return cells[..., : operation.positions[0], : operation.positions[1]]


def _linear(frames: Frames, source: Cells, weights: Node, biases: Node | None) -> Cells | None:
    """If the engine's channels are the last axis of a node, it is a linear layer that was transposed to fit."""
    part = frames.arranger.part(source)
    (outputs, inputs, _, _) = weights.shape
    if part is None or part.node.shape[-1] != inputs or inputs == 1 or not part.is_exact:
        return None
    rows = part.indices[:, :, 0] // inputs
    if not equal(whole_rows(rows, inputs).transpose(_CHANNELS_THIRD), part.indices):
        return None
    matrix = weights.with_value(weights.value[..., 0, 0])
    node = frames.values.make(
        "linear", part.node, frames.values.once((weights, "matrix"), matrix), *filter(None, [biases])
    )
    return frames.values.cells(node, whole_rows(rows, outputs).transpose(_CHANNELS_THIRD))


def _product(frames: Frames, source: Cells, weights: Cells) -> Cells:
    """The engine computes weights @ source. The network may have had the transpose of that, with the source first."""
    groups, depth, inputs = source.shape[:3]
    for_each_depth = broadcast(weights.reshape((weights.shape[0], 1, -1)), (groups, depth, prod(weights.shape[1:])))
    first = for_each_depth.reshape((1, groups * depth, -1, inputs))
    second = source.reshape((1, groups * depth, inputs, -1))
    is_swapped = not _is_by_rows(frames, first) and _is_by_rows(frames, second.swapaxes(2, 3))
    operands = (second.swapaxes(2, 3), first.swapaxes(2, 3)) if is_swapped else (first, second)
    cells = frames.values.cells(frames.values.make("matmul", *map(frames.arranger.node, operands)))
    return cells.swapaxes(2, 3) if is_swapped else cells


def _is_by_rows(frames: Frames, matrix: Cells) -> bool:
    """Whether its rows lie along the last axis of the node that they come from."""
    part = frames.arranger.part(matrix)
    return part is not None and bool((np.diff(listed(part.indices[0, 0, 0])) == 1).all())


def _upsampling_mode(operation: isa.Operation, weights: Node) -> str | None:
    """Try the weights on random numbers, beside each known way to upsample."""
    neural, shape = operation.neural, operation.input
    assert neural is not None and shape is not None and operation.padding is not None
    is_depthwise = weights.shape[:2] == (shape.channels * prod(neural.upsample), 1)
    if not is_known(weights) or not is_depthwise or operation.positions != shape[3:]:
        return None
    x = np.random.default_rng(0).normal(size=(1, shape.channels, 4, 4))
    (top, bottom, left, right) = operation.padding
    padded = np.pad(
        x, ((0, 0), (0, 0), (top, bottom), (left, right)), "edge" if neural.padding == "edge" else "constant"
    )
    source = placeholder("x", padded.shape)
    phases = Graph.of([source], {"y": make_node("conv", source, weights, groups=shape.channels)}).evaluate(
        {"x": padded}
    )["y"]
    result = phases.reshape(1, 1, -1, *neural.upsample, 4, 4).transpose(_FACTOR_AXES).ravel()
    known = {
        mode: OPERATIONS["upsample"].reference(x, factor=neural.upsample, mode=mode) for mode in ("nearest", "bilinear")
    }
    return next((mode for mode, values in known.items() if np.allclose(values.ravel(), result)), None)
