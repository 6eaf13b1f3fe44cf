"""A layer's weights, and how many of its output channels one pass can take."""

from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from anefw import UnsupportedError
from anefw.graph import Node
from anefw.isa import Shape, Window
from anefw_compile.activations import Activation, find_activation
from anefw_compile.casts import Halves
from anefw_compile.packing import Packing, channel_runs, growth, table_bytes
from anefw_compile.places import HALF
from anefw_compile.target import Target


class Kernel(NamedTuple):
    weights: Halves
    """[outputs, inputs of a group, height, width]"""
    biases: Halves | None
    activation: Activation
    window: Window = Window()
    sparse: bool = False
    scale: float = 1.0
    """What the sums are multiplied by, before the activation."""
    packing: Packing | None = None
    """For quantised weights. `weights` and `biases` are then as the cores hold them."""

    @classmethod
    def of(cls, target: Target, node: Node) -> "Kernel":
        """That of a `conv` or a `linear`."""
        weights = node.inputs[1].value
        biases = node.inputs[2].value if node.inputs[2:] else None
        activation = find_activation(target, node.attributes["activation"])
        packing = node.inputs[1].quantisation if isinstance(node.inputs[1].quantisation, Packing) else None
        if packing:
            weights, biases = packing.levels, packing.biases
        if packing and packing.scales is not None:  # Beside these, a task can scale only by a power of two.
            packing = replace(packing, scales=packing.scales * np.float16(activation.scale))
            activation = activation._replace(scale=1.0)
        stride, pad = node.attributes.get("stride", (1, 1)), node.attributes.get("pad", (0, 0))
        weights = weights if node.op == "conv" else weights[:, :, None, None]
        # Apple's compiler compresses the weights of every strided convolution.
        sparse = (node.attributes["sparse"] or max(stride) > 1) and (packing is None or packing.can_be_sparse)
        window = Window(*weights.shape[2:], *stride, *pad[:2])
        return cls(weights, biases, activation, window, sparse, node.attributes["scale"], packing)

    @property
    def table_rows(self) -> int | None:
        return self.packing.table_rows if self.packing else None

    def outputs(self, start: int, count: int) -> "Kernel":
        channels = slice(start, start + count)
        biases = None if self.biases is None else self.biases[channels]
        packing = self.packing.channels(channels) if self.packing else None
        return self._replace(weights=self.weights[channels], biases=biases, packing=packing)


def channels_per_pass(target: Target, kernel: Kernel, output: Shape) -> int:
    """Weights that several work units need must fit the cores. Others stream through."""
    tiling, room = target.conventions.tiling, target.conventions.memory.core_weights
    if output.height * output.width <= tiling.weight_reuse_pixels:
        return target.conventions.limits.channels
    size = _channel_bytes(kernel)
    if kernel.packing and kernel.packing.palette_bits:
        room -= table_bytes(target, kernel.packing.palette_bits)
    lanes = (room - len(kernel.activation.table)) // size
    if not lanes:
        raise UnsupportedError(f"the weights of one output channel take {size} bytes, past a core's limit of {room}")
    channels = lanes * target.cores
    # A run of a transposed result must start where a row may.
    return channels - channels % (target.row_bytes // HALF) or channels


def _channel_bytes(kernel: Kernel) -> int:
    """The most that one output channel takes in a core."""
    taps = prod(kernel.weights.shape[1:])
    packing = kernel.packing
    window = kernel.window
    others = 0
    if kernel.biases is not None:
        others += HALF
    if kernel.sparse:
        others += ceil(taps / 2)
    if packing is None:
        return HALF * taps + others
    if packing.scales is not None:
        others += HALF
    if packing.zero_points is not None:
        others += 1
    return ceil(taps * growth(window[:2], window[2:4]) * packing.bits / 8) + others


def output_runs(target: Target, kernel: Kernel, output: Shape) -> list[tuple[int, int]]:
    """The start and count of the channels of each pass, from the last to the first."""
    most = channels_per_pass(target, kernel, output)
    return list(channel_runs(target, len(kernel.weights), most, kernel.table_rows))[::-1]
