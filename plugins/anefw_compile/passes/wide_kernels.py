"""Trade a convolution's wide kernel or long stride for channels, so that what is left is a window that the chip has.

A stride of 5 becomes 5 channels, one for each phase, with a stride of 1. A kernel of 128 becomes 10 channels, each
the input from a later start, with a kernel of 13. Both take far fewer tasks than a slice for each cell.
"""

from functools import partial
from math import prod

from anefw.graph import Node, Rule, folded, is_known, make_node, reshaped, rewrites, sliced, space_to_depth
from anefw_compile.target import Limits, Target

_BYTES_PER_WEIGHT = 3
"""Two for an fp16, and room for the masks of a strided layer, a bias and a table."""


def rules(target: Target) -> tuple[Rule, ...]:
    conv = rewrites("conv(x, weights, *biases)")
    limits = target.conventions.limits
    most_weights = target.conventions.memory.core_weights // _BYTES_PER_WEIGHT
    return conv(partial(_by_inputs, most_weights)), conv(partial(_by_phases, limits)), conv(partial(_by_parts, limits))


def _by_inputs(most_weights: int, node: Node, x: Node, weights: Node, biases: tuple[Node, ...]) -> Node | None:
    """Where a core cannot hold the weights of one output, each half of the inputs gives a part of the sum."""
    inputs, half = weights.shape[1], weights.shape[1] // 2
    if prod(weights.shape[1:]) <= most_weights or inputs < x.shape[1] or not half or not is_known(weights):
        return None
    first, second = (
        node.changed(sliced(x, 1, start, stop), weights.with_value(weights.value[:, start:stop]), *own, activation=None)
        for start, stop, own in ((0, half, biases), (half, inputs, ()))
    )
    total = make_node("add", first, second)
    return make_node(node.attributes["activation"], total) if node.attributes["activation"] else total


def _by_phases(limits: Limits, node: Node, x: Node, weights: Node, biases: tuple[Node, ...]) -> Node | None:
    block = [1, 1]
    for axis in _dense_axes(node):
        step = node.attributes["stride"][axis - 2]
        if limits.stride < step <= weights.shape[axis]:
            block[axis - 2] = step
            kernel = -(-weights.shape[axis] // step)
            weights = _window_of(weights, axis, 0, kernel * step)
            x = _window_of(x, axis, node.attributes["pad"][axis - 2], (node.shape[axis] + kernel - 1) * step)
    if block == [1, 1]:
        return None
    x, weights = (space_to_depth(one, block, channels_first=True) for one in (x, weights))
    stride = tuple(step // phases for step, phases in zip(node.attributes["stride"], block, strict=True))
    pad = tuple(0 if phases > 1 else zeros for zeros, phases in zip(node.attributes["pad"], block * 2, strict=True))
    return node.changed(x, folded(weights), *biases, stride=stride, pad=pad)


def _by_parts(limits: Limits, node: Node, x: Node, weights: Node, biases: tuple[Node, ...]) -> Node | None:
    for axis in _dense_axes(node):
        count = -(-weights.shape[axis] // (limits.kernel_height if axis == 2 else limits.kernel_width))
        step = node.attributes["stride"][axis - 2]
        if count == 1 or step > limits.stride:
            continue
        kernel = -(-weights.shape[axis] // count)
        reach = (node.shape[axis] - 1) * step + kernel
        x = _window_of(x, axis, node.attributes["pad"][axis - 2], reach + (count - 1) * kernel)
        weights = _window_of(weights, axis, 0, count * kernel)
        starts = range(0, count * kernel, kernel)
        x = _interleaved([sliced(x, axis, start, start + reach) for start in starts])
        weights = _interleaved([sliced(weights, axis, start, start + kernel) for start in starts])
        pad = tuple(0 if side % 2 == axis - 2 else zeros for side, zeros in enumerate(node.attributes["pad"]))
        return node.changed(x, folded(weights), *biases, pad=pad)
    return None


def _dense_axes(conv: Node) -> list[int]:
    """Those without a dilation. Weights that come at run time have none to change."""
    return [axis for axis, gap in enumerate(conv.attributes["dilation"], 2) if gap == 1 and is_known(conv.inputs[1])]


def _window_of(x: Node, axis: int, zeros: int, size: int) -> Node:
    """This many zeros and then x, cut to the size or filled up to it with more zeros."""
    missing = size - zeros - x.shape[axis]
    if zeros or missing > 0:
        before, after = (tuple(width * (other == axis) for other in range(4)) for width in (zeros, max(missing, 0)))
        x = make_node("pad", x, before=before, after=after)
    return sliced(x, axis, 0, size) if missing < 0 else x


def _interleaved(parts: list[Node]) -> Node:
    """Each channel is followed by its counterparts, so the groups of a convolution stay together."""
    batch, channels, *plane = parts[0].shape
    stacked = make_node("concat", *(reshaped(part, (batch, channels, 1, *plane)) for part in parts), axis=2)
    return reshaped(stacked, (batch, channels * len(parts), *plane))
