"""How a task's weights, biases and scales lie in the streams that its cores fetch, and the inverse.

The order of the weights is observed: the H13 probes repack to their bytes. The lanes of the last round are from
joshuaswarren/mil-hwx-compiler. That a round holds scales, biases, zero points and weights, and that a palette's indices
have the low bit first, is from aurora-silicon/vane; widths of 3, 5 and 7 are assumed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product, repeat
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anefw.errors import UnsupportedError
from anefw.isa.memory import ELEMENT_TYPES
from anefw.isa.operations import Operation, Window
from anefw.isa.stream import align
from anefw.spec import Datapath

Halves = NDArray[np.float16]

_PALETTE_WIDTHS = range(1, 9)


class Unpacked(NamedTuple):
    weights: Halves
    """With the zero points subtracted."""
    biases: Halves | None
    scales: Halves | None


@dataclass(frozen=True, kw_only=True)
class WeightLayout:
    """Weights are [groups * outputs, inputs, height, width], as in the source model. Biases are [groups * outputs].

    A core's stream is its palette, and then for each round the scales, biases, zero points and weights of its lanes.
    With upsampling, the weights have a row for each phase of each output.
    """

    datapath: Datapath = field(repr=False)
    outputs: int
    inputs: int
    """Both count channels of one group. A task that fetches only biases has no inputs."""
    window: Window = field(default_factory=Window)
    groups: int = 1
    cores: int
    """The channel groups. Where several cores share one, they share its stream."""
    lanes: int = 1
    """The most output channels that a core works on at once."""
    bias: bool = False
    scales: bool = False
    zero_points: bool = False
    sparse: bool = False
    dtype: str = "fp16"
    """The type of the stored weights, or of the palette's entries. Biases and scales are fp16."""
    palette_bits: int | None = None
    """Each core's stream then starts with the palette, and holds indices of this size."""
    upsampled: int = 1
    """The outputs of a channel at each place of the window."""
    fills_lower_cores: bool = False
    run_time: bool = False
    """A task wrote the weights, so the padding between them may hold anything."""

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.groups * self.outputs * self.upsampled, self.inputs, self.window.height, self.window.width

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
    def is_plain(self) -> bool:
        """The streams hold only weights, each whole and in the kernel's own order, as a task could write them."""
        is_packed = self.sparse or self.palette_bits or self.upsampled > 1 or self.phases[1::2] != (1, 1)
        return not (is_packed or self.bias or self.scales or self.zero_points)

    def stored_lanes(self, lanes: int) -> int:
        """The columns of a compressed block. It is filled up with zeros, and to whole pairs unless the least is 1."""
        least = self.datapath.sparse_lanes
        return max(lanes + lanes % 2, least) if least > 1 else lanes

    def blocks(self, core: int) -> Iterator[slice]:
        """The output channels of a group that a core computes, a run for each round."""
        full_round = self.cores * self.lanes
        for start in range(0, self.outputs, full_round):
            left = min(self.outputs - start, full_round)
            lanes, extra = (self.lanes, 0) if self.fills_lower_cores else divmod(left, self.cores)
            first = start + core * lanes + min(core, extra)
            if (count := min(lanes + (core < extra), self.outputs - first)) > 0:
                yield slice(first, first + count)


def weight_layout(operation: Operation, datapath: Datapath) -> WeightLayout | None:
    """The layout of what a task fetches, if it has weights or biases. Raise `UnsupportedError` for an unknown one."""
    neural = operation.neural
    multiplies = operation.kind == "convolve"
    if neural is None or not (multiplies or neural.bias or neural.channel_scale):
        return None
    assert operation.input is not None and operation.output is not None
    weights = neural.weights
    if weights is None:
        raise UnsupportedError(f"no core fetches its {'weights' if multiplies else 'biases'}: weights.enable = 0")
    for unknown, what in (
        (weights.dtype not in ("fp16", "int8", "uint8"), f"weights.format = {weights.dtype}"),
        (
            weights.palette_bits not in (None, *_PALETTE_WIDTHS),
            f"weights.palettized = 1 with weights.palette_bits = {weights.palette_bits}",
        ),
        (weights.palette_bits is not None and weights.sparse, "weights.palettized = 1 with weights.sparse = 1"),
        (weights.zero_points and weights.dtype == "fp16", "weights.zero_points = 1 with weights.format = fp16"),
        (weights.zero_points and weights.sparse, "weights.zero_points = 1 with weights.sparse = 1"),
        (weights.sparse and not multiplies, "weights.sparse = 1 with ne.unit_kernel = 1"),
    ):
        if unknown:
            raise UnsupportedError(f"{what} is not modelled: no sample shows its layout")
    if weights.lanes is None or weights.active_cores is None:
        raise UnsupportedError("task.lanes_log2 or task.cores_log2 is unknown, and the order of the weights with it")
    return WeightLayout(
        datapath=datapath,
        outputs=operation.output.channels,
        inputs=(neural.inputs_per_output or operation.input.channels) if multiplies else 0,
        window=neural.window,
        groups=1 if weights.shared else operation.output.groups,
        cores=weights.active_cores,
        lanes=weights.lanes,
        bias=neural.bias,
        scales=neural.channel_scale,
        zero_points=weights.zero_points and multiplies,
        sparse=weights.sparse,
        dtype=weights.dtype,
        palette_bits=weights.palette_bits if multiplies else None,
        upsampled=prod(neural.upsample),
        fills_lower_cores=weights.fills_lower_cores,
        run_time=weights.run_time,
    )


def pack_weights(
    layout: WeightLayout,
    weights: Halves,
    biases: Halves | None = None,
    *,
    scales: Halves | None = None,
    zero_points: NDArray[Any] | None = None,
) -> list[bytes]:
    """The stream of each channel group that has work. The weights are stored with their zero points added."""
    if weights.shape != layout.shape or layout.bias != (biases is not None):
        raise ValueError(f"the layout takes weights of shape {layout.shape}, and {'' if layout.bias else 'no '}biases")
    if (layout.scales, layout.zero_points) != (scales is not None, zero_points is not None):
        raise ValueError(f"the layout has scales={layout.scales} and zero_points={layout.zero_points}")
    rows = _to_fetch_order(layout, weights)
    if zero_points is not None:
        rows = rows + zero_points.repeat(layout.upsampled)[:, None]
    rows = rows.astype(ELEMENT_TYPES[layout.dtype])
    rows = rows.reshape(layout.groups, layout.outputs, layout.upsampled, layout.taps)
    given = {"scales": scales, "biases": biases, "zero_points": zero_points}
    channel_rows = [np.asarray(given[name], dtype).reshape(layout.groups, -1) for name, dtype in _channel_rows(layout)]
    streams = []
    for core in range(_working_cores(layout)):
        stream = bytearray()
        if layout.palette_bits:
            palette = _palette(np.hstack([rows[:, block] for block in layout.blocks(core)]), layout.palette_bits)
            stream += palette.tobytes().ljust(_palette_bytes(layout), b"\0")
        for group in range(layout.groups):
            for block in layout.blocks(core):
                stream += b"".join(row[group, block].tobytes() for row in channel_rows)
                stored = np.concatenate(rows[group, block]).T
                stream += _packed(layout, _indices(palette, stored) if layout.palette_bits else stored)
            stream += bytes(-len(stream) % layout.datapath.weight_alignment)
        streams.append(bytes(stream))
    return streams


def _palette(weights: NDArray[Any], bits: int) -> NDArray[Any]:
    """For one core. Whole numbers that fit the indices are their own, as in the int4 and uint4 that chips have run."""
    count = 1 << bits
    used = np.flatnonzero(np.bincount(_patterns(weights).ravel())).astype(_patterns(weights).dtype).view(weights.dtype)
    if len(used) > count:
        raise ValueError(f"{len(used)} distinct weights do not fit a palette of {bits} bits")
    first = -count // 2 if weights.dtype.kind == "i" else 0
    own = np.roll(np.arange(first, first + count), first).astype(weights.dtype)
    return own if weights.dtype.kind != "f" and np.isin(used, own).all() else np.sort(used)


def _indices(palette: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.uint8]:
    places = np.zeros(1 << 8 * palette.itemsize, np.uint8)
    places[_patterns(palette)] = np.arange(len(palette))
    return places.take(_patterns(weights))


def _patterns(values: NDArray[Any]) -> NDArray[Any]:
    """Their bits, as unsigned numbers."""
    return values.view(f"<u{values.itemsize}")


def _channel_rows(layout: WeightLayout) -> list[tuple[str, str]]:
    """The name and type of each row that leads a round's weights. A row has one value for each lane."""
    rows = (
        (layout.scales, "scales", "<f2"),
        (layout.bias, "biases", "<f2"),
        (layout.zero_points, "zero_points", ELEMENT_TYPES[layout.dtype]),
    )
    return [(name, dtype) for is_present, name, dtype in rows if is_present]


def _packed(layout: WeightLayout, block: NDArray[Any]) -> bytes:
    if layout.palette_bits:
        bits = np.unpackbits(block.reshape(-1, 1), axis=1, count=layout.palette_bits, bitorder="little")
        return np.packbits(bits, bitorder="little").tobytes()
    return _compress(layout, block) if layout.sparse else block.tobytes()


def _palette_bytes(layout: WeightLayout) -> int:
    size = np.dtype(ELEMENT_TYPES[layout.dtype]).itemsize << layout.palette_bits if layout.palette_bits else 0
    return align(size, layout.datapath.weight_alignment)


def _working_cores(layout: WeightLayout) -> int:
    return min(layout.cores, -(-layout.outputs // layout.lanes) if layout.fills_lower_cores else layout.outputs)


def unpack_weights(layout: WeightLayout, streams: Sequence[bytes | memoryview]) -> tuple[Halves, Halves | None]:
    """Weights and biases from the cores' streams. `fetch_constants` gives the scales too."""
    return unpack_streams(layout, streams)[:2]


def unpack_streams(layout: WeightLayout, streams: Sequence[bytes | memoryview]) -> Unpacked:
    """Raise `UnsupportedError` unless the layout accounts for every byte, as a value or as padding of zeros.

    No known register gives `sparse_lanes` or `sparse_mask_bytes`. Where the chip's do not fit, others that do are used.
    """
    try:
        return _unpack(layout, streams)
    except UnsupportedError:
        if not layout.sparse:
            raise
        for mask_bytes, lanes in product((1, 2), (4, 2, 1)):
            with suppress(UnsupportedError):
                other = replace(layout.datapath, sparse_lanes=lanes, sparse_mask_bytes=mask_bytes)
                return _unpack(replace(layout, datapath=other), streams)
        raise


def _unpack(layout: WeightLayout, streams: Sequence[bytes | memoryview]) -> Unpacked:
    channels = layout.groups * layout.outputs
    working = _working_cores(layout)
    if len(streams) != working:
        raise UnsupportedError(f"{working} channel groups have work, but weights.enable is set for {len(streams)}")
    # Checked before anything is allocated: a sparse weight takes at least a bit.
    if channels * (layout.taps + layout.bias) > 8 * sum(map(len, streams)):
        raise UnsupportedError(f"weights.size is too small for weights of shape {layout.shape}")
    rows = np.empty((layout.groups, layout.outputs, layout.upsampled, layout.taps), np.float16)
    channel_rows = {name: np.empty((layout.groups, layout.outputs), dtype) for name, dtype in _channel_rows(layout)}
    for core, stream in enumerate(streams):
        reader = _Reader(layout, core, stream)
        for group in range(layout.groups):
            for block in layout.blocks(core):
                lanes = block.stop - block.start
                for row in channel_rows.values():
                    row[group, block] = np.frombuffer(reader.take(row.itemsize * lanes), row.dtype)
                rows[group, block] = reader.block(lanes * layout.upsampled).T.reshape(rows[group, block].shape)
            reader.skip_padding()
        if reader.position != len(stream):
            raise reader.misfit(f"its weights take {reader.position}")
    if layout.zero_points:
        rows -= channel_rows["zero_points"][..., None, None]
    flat = {name: row.ravel() for name, row in channel_rows.items()}
    return Unpacked(_to_model_order(layout, rows), flat.get("biases"), flat.get("scales"))


def _to_fetch_order(layout: WeightLayout, weights: NDArray[Any]) -> NDArray[Any]:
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
    if _has_nonzero(grown[:, :, height:]) or _has_nonzero(grown[..., width:]):
        raise UnsupportedError("weights outside the kernel are not zero, which no sample shows")
    return np.ascontiguousarray(grown[:, :, :height, :width])


def _has_nonzero(weights: Halves) -> bool:
    """By their bits without the sign, since numpy tests fp16 values one at a time."""
    return bool(np.bitwise_or.reduce(_patterns(weights), axis=None) & 0x7FFF)


def _compress(layout: WeightLayout, block: NDArray[Any]) -> bytes:
    """A length, then for each run of weights a mask of those that are not zero, and these."""
    run, lanes = 8 * layout.datapath.sparse_mask_bytes, block.shape[1]
    values = np.pad(block, ((0, 0), (0, layout.stored_lanes(lanes) - lanes))).ravel()
    runs = np.pad(values, (0, -len(values) % run)).reshape(-1, run)
    masks = np.packbits(runs != 0, axis=1, bitorder="little")
    kept = np.hstack([np.ones_like(masks, bool), np.repeat(runs != 0, block.itemsize, axis=1)])
    body: bytes = np.hstack([masks, runs.view(np.uint8)])[kept].tobytes()
    return len(body).to_bytes(layout.datapath.sparse_length_bytes, "little") + body


def _run_starts(sizes: bytes, runs: int) -> NDArray[np.intp] | None:
    """`sizes` has the size of a run for each byte at which one might start. None unless so many runs fill them."""
    is_start = bytearray(len(sizes))
    position = 0
    try:
        for _ in repeat(None, runs):
            is_start[position] = 1
            position += sizes[position]
    except IndexError:
        return None
    return np.flatnonzero(np.frombuffer(is_start, bool)) if position == len(sizes) else None


class _Reader:
    """Reads one core's blocks, each as [taps, lanes]."""

    def __init__(self, layout: WeightLayout, core: int, stream: bytes | memoryview) -> None:
        self.layout, self.core, self.stream, self.position = layout, core, stream, 0
        self._length_bytes = layout.datapath.sparse_length_bytes
        self._dtype = np.dtype(ELEMENT_TYPES[layout.dtype])
        self._palette = np.frombuffer(self.take(_palette_bytes(layout)), self._dtype)

    def misfit(self, detail: str) -> UnsupportedError:
        return UnsupportedError(f"weights.size gives core {self.core} {len(self.stream)} bytes, but {detail}")

    def take(self, size: int) -> bytes | memoryview:
        self.position += size
        if self.position > len(self.stream):
            raise self.misfit(f"its weights take at least {self.position}")
        return self.stream[self.position - size : self.position]

    def skip_padding(self) -> None:
        end = self.position
        if any(self.take(-end % self.layout.datapath.weight_alignment)) and not self.layout.run_time:
            raise self.misfit(f"its weights end at {end}, and the padding after them is not zero")

    def block(self, lanes: int) -> NDArray[Any]:
        taps, bits = self.layout.taps, self.layout.palette_bits
        if self.layout.sparse:
            return self._sparse(taps, lanes)
        if not bits:
            return np.frombuffer(self.take(self._dtype.itemsize * taps * lanes), self._dtype).reshape(taps, lanes)
        packed = np.frombuffer(self.take(-(-taps * lanes * bits // 8)), np.uint8)
        digits = np.unpackbits(packed, count=taps * lanes * bits, bitorder="little").reshape(-1, bits)
        return self._palette.take(np.packbits(digits, axis=1, bitorder="little")).reshape(taps, lanes)

    def _sparse(self, taps: int, lanes: int) -> NDArray[Any]:
        data = np.frombuffer(self.take(int.from_bytes(self.take(self._length_bytes), "little")), np.uint8)
        stored_lanes = self.layout.stored_lanes(lanes)
        width = self.layout.datapath.sparse_mask_bytes
        misfit = self.misfit(f"a compressed block of them does not hold {taps} weights for {lanes} channels")
        # Where the next mask would be, if one were at each byte.
        ones = np.bitwise_count(data)
        ones = ones + np.append(ones[1:], np.uint8(0)) if width == 2 and len(data) else ones
        steps, runs = ones * self._dtype.itemsize + width, -(-taps * stored_lanes // (8 * width))
        starts = _run_starts(steps.tobytes(), runs)
        if starts is None:
            raise misfit
        masks = np.add.outer(starts, range(width)).ravel()
        present = np.unpackbits(data[masks], bitorder="little").view(bool)
        values = np.zeros(len(present), self._dtype)
        values[present] = np.delete(data, masks).view(self._dtype)
        block = values[: taps * stored_lanes].reshape(taps, stored_lanes)
        if block[:, lanes:].any():
            raise misfit
        return block[:, :lanes]
