"""How a task's weights and biases lie in the streams that its cores fetch, and the inverse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anefw.errors import UnsupportedError
from anefw.isa.operations import Operation, Window
from anefw.isa.stream import align
from anefw.spec import Datapath, common_datapath

Halves = NDArray[np.float16]


class WeightLayout(NamedTuple):
    """Weights are [groups * outputs, inputs, height, width], as in the source model. Biases are [groups * outputs]."""

    outputs: int
    inputs: int
    """Both count channels of one group. A task that fetches only biases has no inputs."""
    window: Window = Window()
    groups: int = 1
    cores: int = 16
    lanes: int = 1
    """The most output channels that a core works on at once."""
    bias: bool = False
    sparse: bool = False
    sparse_lanes: int = 4
    """A compressed block with fewer lanes is filled up to this many with zeros."""
    mask_bytes: int = 1
    """The size of the masks that say which compressed weights are not zero."""

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.groups * self.outputs, self.inputs, self.window.height, self.window.width

    @property
    def phases(self) -> tuple[int, int, int, int]:
        """The kernel, grown to whole strides: steps down, stride down, steps across, stride across."""
        height, width, stride_y, stride_x, _, _ = self.window
        return -(-height // stride_y), stride_y, -(-width // stride_x), stride_x

    @property
    def taps(self) -> int:
        """The weights stored for one output channel."""
        down, stride_y, across, stride_x = self.phases
        return self.inputs * down * stride_y * across * stride_x

    @property
    def is_proven(self) -> bool:
        """Compiler output shows rounds in which every core has as many channels, or at most one."""
        lanes, extra = divmod(self.outputs % (self.cores * self.lanes), self.cores)
        return not lanes or not extra

    def blocks(self, core: int) -> Iterator[slice]:
        """The output channels of a group that a core computes, a run for each round."""
        full_round = self.cores * self.lanes
        for start in range(0, self.outputs, full_round):
            lanes, extra = divmod(min(self.outputs - start, full_round), self.cores)
            first = start + core * lanes + min(core, extra)
            if count := lanes + (core < extra):
                yield slice(first, first + count)


def weight_layout(operation: Operation, datapath: Datapath | None = None) -> WeightLayout | None:
    """The layout of what a task fetches, if it has weights or biases. Raise `UnsupportedError` for an unknown one."""
    neural, multiplies = operation.neural, operation.kind == "convolve"
    if neural is None or not (multiplies or neural.bias or neural.channel_scale):
        return None
    assert operation.input is not None and operation.output is not None
    weights = neural.weights
    if weights is None:
        raise UnsupportedError(f"no core fetches its {'weights' if multiplies else 'biases'}: weights.enable = 0")
    for unknown, what in (
        (weights.dtype != "fp16", f"weights.format = {weights.dtype}"),
        (weights.palettized, "weights.palettized = 1"),
        (neural.channel_scale, "ne.channel_scale = 1"),
        (weights.sparse and not multiplies, "weights.sparse = 1 with ne.unit_kernel = 1"),
    ):
        if unknown:
            raise UnsupportedError(f"{what} is not modelled: no sample shows its layout")
    if weights.lanes is None or weights.active_cores is None:
        raise UnsupportedError("task.lanes_log2 or task.cores_log2 is unknown, and the order of the weights with it")
    datapath = datapath or common_datapath()
    return WeightLayout(
        operation.output.channels,
        (neural.inputs_per_output or operation.input.channels) if multiplies else 0,
        neural.window,
        1 if weights.shared else operation.output.groups,
        weights.active_cores,
        weights.lanes,
        neural.bias,
        weights.sparse,
        datapath.sparse_lanes,
        datapath.sparse_mask_bytes,
    )


def pack_weights(
    layout: WeightLayout, weights: Halves, biases: Halves | None = None, datapath: Datapath | None = None
) -> list[bytes]:
    """The stream of each core that has work."""
    datapath = datapath or common_datapath()
    if weights.shape != layout.shape or layout.bias != (biases is not None):
        raise ValueError(f"the layout takes weights of shape {layout.shape}, and {'' if layout.bias else 'no '}biases")
    rows = _to_fetch_order(layout, weights.astype("<f2"))
    streams = []
    for core in range(min(layout.cores, layout.outputs)):
        stream = bytearray()
        for first in range(0, len(rows), layout.outputs):
            for block in layout.blocks(core):
                stream += b"" if biases is None else biases[first:][block].astype("<f2").tobytes()
                taps = rows[first:][block].T
                stream += _compress(layout, taps, datapath) if layout.sparse else taps.tobytes()
            stream += bytes(-len(stream) % datapath.weight_alignment)
        streams.append(bytes(stream))
    return streams


def unpack_weights(
    layout: WeightLayout, streams: Sequence[bytes | memoryview], datapath: Datapath | None = None
) -> tuple[Halves, Halves | None]:
    """Weights and biases from the cores' streams. Raise `UnsupportedError` if their sizes belie the layout.

    No known register gives `sparse_lanes` or `mask_bytes`. Where the layout's own do not fit, those that do are used.
    """
    datapath = datapath or common_datapath()
    try:
        return _unpack(layout, streams, datapath)
    except UnsupportedError:
        for mask_bytes, lanes in product((1, 2), (4, 2, 1)) if layout.sparse else ():
            with suppress(UnsupportedError):
                return _unpack(layout._replace(sparse_lanes=lanes, mask_bytes=mask_bytes), streams, datapath)
        raise


def _unpack(
    layout: WeightLayout, streams: Sequence[bytes | memoryview], datapath: Datapath
) -> tuple[Halves, Halves | None]:
    channels, working = layout.groups * layout.outputs, min(layout.cores, layout.outputs)
    if len(streams) < working:
        raise UnsupportedError(f"{working} cores have work, but weights.enable is set for {len(streams)}")
    # Checked before anything is allocated: a sparse weight takes at least a bit.
    if channels * (layout.taps + layout.bias) > 8 * sum(map(len, streams)):
        raise UnsupportedError(f"weights.size is too small for weights of shape {layout.shape}")
    rows, biases = np.empty((channels, layout.taps), np.float16), np.empty(channels, np.float16)
    for core, stream in enumerate(streams[:working]):
        reader = _Reader(layout, core, stream, datapath.sparse_length_bytes)
        for first in range(0, channels, layout.outputs):
            for block in layout.blocks(core):
                lanes = block.stop - block.start
                if layout.bias:
                    biases[first:][block] = reader.dense(1, lanes)[0]
                rows[first:][block] = (reader.sparse if layout.sparse else reader.dense)(layout.taps, lanes).T
            reader.position = align(reader.position, datapath.weight_alignment)
        if reader.position != len(stream):
            raise reader.misfit(f"its weights take {reader.position}")
    return _to_model_order(layout, rows), biases if layout.bias else None


def _to_fetch_order(layout: WeightLayout, weights: Halves) -> Halves:
    """A row for each output channel: by input channel, then phase of the stride, then step."""
    down, stride_y, across, stride_x = layout.phases
    channels, inputs, height, width = layout.shape
    grown = np.pad(weights, ((0, 0), (0, 0), (0, down * stride_y - height), (0, across * stride_x - width)))
    return grown.reshape(channels, inputs, *layout.phases).transpose(0, 1, 3, 5, 2, 4).reshape(channels, layout.taps)


def _to_model_order(layout: WeightLayout, rows: Halves) -> Halves:
    down, stride_y, across, stride_x = layout.phases
    channels, inputs, height, width = layout.shape
    phased = rows.reshape(channels, inputs, stride_y, stride_x, down, across).transpose(0, 1, 4, 2, 5, 3)
    grown = phased.reshape(channels, inputs, down * stride_y, across * stride_x)
    if grown[:, :, height:].any() or grown[..., width:].any():
        raise UnsupportedError("weights outside the kernel are not zero, which no sample shows")
    return np.ascontiguousarray(grown[:, :, :height, :width])


def _compress(layout: WeightLayout, block: Halves, datapath: Datapath) -> bytes:
    """A length, then for each run of weights a mask of those that are not zero, and these."""
    run = 8 * layout.mask_bytes
    values = np.pad(block, ((0, 0), (0, max(0, layout.sparse_lanes - block.shape[1])))).ravel()
    runs = np.pad(values, (0, -len(values) % run)).reshape(-1, run)
    masks = np.packbits(runs != 0, axis=1, bitorder="little")
    kept = np.hstack([np.ones_like(masks, bool), np.repeat(runs != 0, 2, axis=1)])
    body: bytes = np.hstack([masks, runs.view(np.uint8)])[kept].tobytes()
    return len(body).to_bytes(datapath.sparse_length_bytes, "little") + body


class _Reader:
    """Reads one core's blocks, each as [taps, lanes]."""

    def __init__(self, layout: WeightLayout, core: int, stream: bytes | memoryview, length_bytes: int) -> None:
        self.length_bytes = length_bytes
        self.layout, self.core, self.stream, self.position = layout, core, stream, 0

    def misfit(self, detail: str) -> UnsupportedError:
        return UnsupportedError(f"weights.size gives core {self.core} {len(self.stream)} bytes, but {detail}")

    def take(self, size: int) -> bytes | memoryview:
        self.position += size
        if self.position > len(self.stream):
            raise self.misfit(f"its weights take at least {self.position}")
        return self.stream[self.position - size : self.position]

    def dense(self, taps: int, lanes: int) -> Halves:
        return np.frombuffer(self.take(2 * taps * lanes), "<f2").reshape(taps, lanes)

    def sparse(self, taps: int, lanes: int) -> Halves:
        body = self.take(int.from_bytes(self.take(self.length_bytes), "little"))
        stored_lanes, width = max(lanes, self.layout.sparse_lanes), self.layout.mask_bytes
        misfit = self.misfit(f"a compressed block of them does not hold {taps} weights for {lanes} channels")
        starts, position = [], 0
        while position < len(body):
            starts.append(position)
            position += width + 2 * int.from_bytes(body[position : position + width]).bit_count()
        if position != len(body) or len(starts) != -(-taps * stored_lanes // (8 * width)):
            raise misfit
        data, masks = np.frombuffer(body, np.uint8), np.add.outer(starts, range(width)).ravel()
        present = np.unpackbits(data[masks], bitorder="little").astype(bool)
        values = np.zeros(len(present), np.float16)
        values[present] = np.delete(data, masks).view("<f2")
        block = values[: taps * stored_lanes].reshape(taps, stored_lanes)
        if block[:, lanes:].any():
            raise misfit
        return block[:, :lanes]
