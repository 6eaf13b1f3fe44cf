"""A product of two tensors: one task writes the first to scratch as weights, to convolve the second with.

A core takes several rows of the first, interleaved. The items of the batch are the convolution's groups.
"""

from collections.abc import Iterator
from dataclasses import replace

from anefw.graph import Node
from anefw.isa import Neural, Operation, Planar, View, Weights, Window
from anefw_compile.emit import Pass
from anefw_compile.places import HALF, in_pieces
from anefw_compile.schedules.copies import operand
from anefw_compile.schedules.engines import elementwise
from anefw_compile.storage import Storage, part, tensor_size
from anefw_compile.target import Target
from anefw_compile.tiling import core_choices, log2_up, product_units, stage_neural


def matmul(storage: Storage, node: Node) -> Iterator[Pass]:
    """Its inputs have the same axes before their last two."""
    places = []
    for source in node.inputs:
        places.append((yield from operand(storage, source)))
    # Give each matrix a height of 1, so that its rows are channels, and the axis before them groups.
    places = [place.with_rank(max(len(place.shape), 3)) for place in (*places, storage.place(node))]
    places = [
        p._replace(shape=(*p.shape[:-1], 1, p.shape[-1]), strides=(*p.strides[:-1], p.strides[-2], p.strides[-1]))
        for p in places
    ]
    for pieces in in_pieces(places, (storage.target.conventions.limits.batch, None, None, None)):
        first, second, result = (piece.view() for piece in pieces)
        for start, rows, lanes in _rounds(storage.target, first.shape.channels):
            views = part(first, "channels", start, rows), second, part(result, "channels", start, rows)
            yield from _round(storage, *views, lanes, node)


def _rounds(target: Target, rows: int) -> Iterator[tuple[int, int, int]]:
    """Each one's start, rows and lanes. Full blocks go to a power of two of cores, and the rest one to a core."""
    lanes = target.conventions.products.lanes
    start = 0
    while blocks := (rows - start) // lanes:
        count = lanes * min(target.cores, 1 << blocks.bit_length() - 1)
        yield start, count, lanes
        start += count
    if start < rows:
        yield start, rows - start, 1


def _round(storage: Storage, first: View, second: View, result: View, lanes: int, node: Node) -> Iterator[Pass]:
    target = storage.target
    (groups, _, rows, _, inputs) = first.shape
    blocks = rows // lanes
    block = tensor_size(target, (lanes * inputs,))
    start = storage.scratch((blocks, groups, lanes * inputs)).offset
    strides = (block, block, groups * block, block, HALF * lanes)
    yield from elementwise(
        target,
        "copy",
        Planar(scale=node.attributes["pre_scale"]),
        [first],
        View("slot", storage.scratch_slot, start, first.shape, strides, "fp16", lanes),
    )
    # Where the chip has a stride for groups, a core's size is that of one. Elsewhere its groups follow each other.
    is_strided = "weights.round_stride" in target.spec.roles
    cores = 1 << log2_up(blocks)
    runs = tuple((start + core * groups * block, block * (1 if is_strided else groups)) for core in range(blocks))
    weights = Weights(slot=storage.scratch_slot, cores=runs, run_time=True, active_cores=cores, lanes=lanes)
    if is_strided:
        weights = replace(weights, round_stride=0, group_stride=block if groups > 1 else 0, fills_lower_cores=True)
    neural = Neural(weights=weights, scale=node.attributes["scale"])
    staging = stage_neural(
        target, second.shape, result.shape, Window(), product_units(target, result.shape), keep=False
    )
    yield Pass(
        Operation(
            kind="convolve",
            function="convolve",
            input=second.shape,
            output=result.shape,
            sources=(second,),
            result=result,
            neural=neural,
        ),
        staging.counterparts,
        staging.choices | core_choices(cores, lanes),
    )
