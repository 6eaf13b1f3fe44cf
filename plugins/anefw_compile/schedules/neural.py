"""Passes of the neural cores: activations and convolutions."""

from collections.abc import Iterator
from dataclasses import replace

from anefw import isa
from anefw.graph import Node
from anefw.isa import Neural, Operation, Shape, View, Weights, Window
from anefw_compile.activations import Activation, find_activation, leaky_relu
from anefw_compile.emit import Pass
from anefw_compile.places import HALF, in_pieces
from anefw_compile.schedules.copies import operand
from anefw_compile.schedules.engines import COPY
from anefw_compile.schedules.kernels import Kernel, channels_per_pass, output_runs
from anefw_compile.storage import Storage, part
from anefw_compile.target import Target
from anefw_compile.tiling import (
    Cores,
    convolution_units,
    core_choices,
    l2_room,
    l2_row,
    log2_up,
    one_core_each,
    plain_units,
    shared_cores,
    small_mode,
    stage_neural,
    tile_width,
)

_WINOGRAD_WINDOW = (3, 3, 1, 1)
"""Its height, width and strides."""


def activation(storage: Storage, node: Node) -> Iterator[Pass]:
    target, source = storage.target, (yield from operand(storage, node.inputs[0]))
    function = (
        leaky_relu(target, node.attributes["slope"]) if node.op == "leaky_relu" else find_activation(target, node.op)
    )
    for piece, into in in_pieces([source, storage.place(node)], (None,) * 4):
        yield from activate(target, storage, function, piece.view(), into.view())


def activate(target: Target, storage: Storage, activation: Activation, source: View, result: View) -> Iterator[Pass]:
    """One pass, or one for each run of channels if a row of them all does not fit L2."""
    most = l2_room(target) // l2_row(target, min(source.shape.width, target.conventions.tiling.widest_unit))
    for start in range(0, source.shape.channels, most):
        piece, into = part(source, "channels", start, most), part(result, "channels", start, most)
        shape = piece.shape
        cores = min(shape.channels, target.cores)
        neural = _with_constants(target, storage, COPY, activation, [b""] * cores)
        staging = stage_neural(target, shape, shape, Window(), plain_units(target, shape), keep=False)
        yield Pass(
            Operation(
                kind="elementwise",
                function="copy",
                input=shape,
                output=shape,
                sources=(piece,),
                result=into,
                neural=neural,
            ),
            staging.counterparts,
            staging.choices | core_choices(cores),
        )


def conv(storage: Storage, node: Node) -> Iterator[Pass]:
    """Each item of the batch in turn. The shape of the weights gives the groups."""
    target, source = storage.target, (yield from operand(storage, node.inputs[0])).view()
    result = storage.place(node).view()
    kernel = Kernel.of(target, node)
    inputs = kernel.weights.shape[1]
    groups = source.shape.channels // inputs
    outputs = result.shape.channels // groups
    for item in range(source.shape.groups):
        image, into = part(source, "groups", item, 1), part(result, "groups", item, 1)
        if groups > 1 and inputs == outputs == 1:
            most = _channels_in_l2(target, image.shape, kernel.window)
            for start in range(0, groups, most):
                views = part(image, "channels", start, most), part(into, "channels", start, most)
                yield from _staged(target, storage, kernel.outputs(start, most), *views, [(0, most)])
        elif groups > 1 and outputs <= channels_per_pass(target, kernel, into.shape):
            whole = [(0, groups * outputs)]
            yield from _staged(target, storage, kernel, _grouped(image, groups), _grouped(into, groups), whole)
        else:
            for group in range(groups):
                piece = kernel.outputs(group * outputs, outputs)
                views = (
                    part(image, "channels", group * inputs, inputs),
                    part(into, "channels", group * outputs, outputs),
                )
                yield from _staged(target, storage, piece, *views, output_runs(target, piece, into.shape))


def _channels_in_l2(target: Target, source: Shape, window: Window) -> int:
    """How many have room for one window's rows, with work units as narrow as a row of the DMA."""
    width = tile_width(target, source, window, target.row_bytes // HALF)
    return max(1, l2_room(target) // (l2_row(target, width) * min(source.height, window.height)))


def _grouped(view: View, groups: int) -> View:
    channels = view.shape.channels // groups
    shape = view.shape._replace(groups=groups, channels=channels)
    return view._replace(shape=shape, strides=(channels * view.strides[2], *view.strides[1:]))


def _staged(
    target: Target, storage: Storage, kernel: Kernel, source: View, result: View, runs: list[tuple[int, int]]
) -> Iterator[Pass]:
    """A pass for each run of output channels. If all of the source fits L2, only the first fetches it."""
    depthwise, keep = kernel.weights.shape[1] < source.shape.channels, len(runs) > 1
    largest = part(result, "channels", 0, max(count for _, count in runs)).shape
    cores = _cores(target, kernel, largest, depthwise, is_whole=not keep)
    units = convolution_units(target, largest, kernel.window, cores, depthwise=depthwise, keep=keep)
    staging = stage_neural(target, source.shape, largest, kernel.window, units, keep)
    counterparts = staging.counterparts
    if keep and staging.tile.shape == source.shape:
        source = source._replace(kept=staging.tile)
    for start, count in runs:
        piece = kernel.outputs(start, count)
        into = part(result, "channels", start, count)
        cores = _cores(target, kernel, into.shape, depthwise, is_whole=not keep)
        yield multiply(target, storage, piece, source, into, counterparts, staging.choices, cores)
        if source.kept:
            source = resident(staging.tile)
            counterparts = {"destination": staging.result}


def _cores(target: Target, kernel: Kernel, output: Shape, depthwise: bool, is_whole: bool) -> Cores:
    """Samples show several cores to a channel group only for a plain, dense layer in one pass."""
    tiling = target.conventions.tiling
    small = small_mode(target, output)
    if depthwise or small:
        return one_core_each(target, output.channels, small.lanes if small and not depthwise else 1)
    is_plain = output.groups == 1 and not kernel.sparse and not kernel.table_rows
    winograd_lanes = tiling.winograd_lanes if is_plain and kernel.window[:4] == _WINOGRAD_WINDOW else None
    lanes = winograd_lanes or tiling.lanes
    cores = one_core_each(target, output.channels, lanes)
    if is_whole and is_plain:
        shared = shared_cores(target, output, lanes)
        fits = -(-output.channels // shared.groups) * target.cores <= channels_per_pass(target, kernel, output)
        cores = shared if fits else cores
    return cores._replace(winograd=winograd_lanes is not None)


def resident(tile: View) -> View:
    """A tensor that stays in L2 has one group, and no stride for it."""
    return tile._replace(strides=(0, *tile.strides[1:]))


def multiply(
    target: Target,
    storage: Storage,
    kernel: Kernel,
    source: View,
    result: View,
    counterparts: dict[str, View],
    choices: dict[str, int],
    cores: Cores,
) -> Pass:
    """One convolution, with its weights packed and stored."""
    output = result.shape
    if result.transposed:
        output = output._replace(channels=output.width, width=output.channels)
    inputs = kernel.weights.shape[1]
    depthwise = inputs < source.shape.channels
    biases, lone_bias = kernel.biases, 0.0
    if biases is not None and len(biases) == 1 and target.conventions.style.lone_bias and not kernel.packing:
        lone_bias = float(biases[0])
        biases = None
    has_bias = biases is not None
    packing = kernel.packing
    scales, zero_points = (packing.scales, packing.zero_points) if packing else (None, None)
    layout = isa.WeightLayout(
        datapath=target.spec.datapath,
        outputs=output.channels,
        inputs=inputs,
        window=kernel.window,
        groups=output.groups,
        cores=cores.groups,
        lanes=cores.lanes,
        bias=has_bias,
        scales=scales is not None,
        zero_points=zero_points is not None,
        sparse=kernel.sparse,
        dtype=packing.dtype if packing else "fp16",
        palette_bits=packing.palette_bits if packing else None,
    )
    neural = Neural(
        window=kernel.window,
        inputs_per_output=1 if depthwise else None,
        bias=has_bias,
        bias_shift=packing.bias_shift if packing and has_bias else 0,
        channel_scale=layout.scales,
    )
    copies = cores.per_group if target.spec.datapath.weight_copies else 1
    packed = isa.pack_weights(layout, kernel.weights, biases, scales=scales, zero_points=zero_points)
    streams = [stream for stream in packed for _ in range(copies)]
    neural = _with_constants(target, storage, neural, kernel.activation, streams, kernel.sparse)
    assert neural.weights is not None
    weights = replace(
        neural.weights,
        active_cores=cores.groups,
        lanes=cores.lanes,
        cores_per_group=cores.per_group,
        copies=copies,
        dtype=layout.dtype,
        palette_bits=layout.palette_bits,
        zero_points=layout.zero_points,
    )
    neural = replace(neural, weights=weights, scale=neural.scale * kernel.scale, accumulator_bias=lone_bias)
    operation = Operation(
        kind="convolve",
        function="convolve",
        input=source.shape,
        output=output,
        sources=(source,),
        result=result,
        neural=neural,
    )
    return Pass(operation, counterparts, choices | cores.choices)


def _with_constants(
    target: Target, storage: Storage, neural: Neural, activation: Activation, streams: list[bytes], sparse: bool = False
) -> Neural:
    """Store the cores' streams, and the table: apart where the chip can fetch one, else at the head of each stream."""
    neural = replace(neural, scale=activation.scale, activation=activation.kind)
    table = activation.table
    if table and "table.base" in target.spec.roles:
        neural = replace(neural, table=storage.store(table)[0])
        table = b""
    if any(streams):
        extents = storage.store(*(table + stream for stream in streams))
    elif table:
        # Apple's compiler leaves room for a table for each core, and points them all at the first.
        extents = storage.store(table, bytes(len(table) * (len(streams) - 1)))[:1] * len(streams)
    else:
        return neural
    cores = tuple((extent.offset, extent.size) for extent in extents)
    weights = Weights(
        slot=storage.constants_slot, cores=cores, sparse=sparse, active_cores=1 << log2_up(len(cores)), lanes=1
    )
    return replace(neural, weights=weights)
