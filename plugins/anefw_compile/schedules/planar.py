"""Passes of the planar engine: elementwise arithmetic, reductions and pooling."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anefw.graph import Node
from anefw.isa import Planar, Window
from anefw_compile.emit import Pass
from anefw_compile.places import Place, in_pieces
from anefw_compile.schedules.copies import in_rows, operand, reshaped
from anefw_compile.schedules.engines import elementwise
from anefw_compile.storage import Storage

_FUNCTIONS = {"add": "add", "sub": "add", "mul": "multiply", "min": "min", "max": "max"}
_PLAIN = {"add_relu": "add", "scaled_mul": "mul"}
_WHOLE = (None,) * 4


def arithmetic(storage: Storage, node: Node) -> Iterator[Pass]:
    """A scalar that is added or multiplied goes into a register, and needs no second source."""
    op = _PLAIN.get(node.op, node.op)
    z = node.inputs[-1]
    function, sources = "copy", node.inputs[:1]
    planar = Planar(clamp=(0.0, math.inf) if node.op == "add_relu" else None, scale=node.attributes.get("scale", 1.0))
    if op == "abs":
        planar = replace(planar, condition="abs")
    elif op == "scaled_add":
        function, sources = "add", node.inputs
        planar = replace(planar, pre_scale=float(np.float16(node.attributes["pre_scale"])))
    elif z.op == "constant" and not z.shape and op == "mul":
        planar = replace(planar, pre_scale=planar.scale, scale=float(z.value))
    elif z.op == "constant" and not z.shape and op in ("add", "sub"):
        planar = replace(planar, bias=-float(z.value) if op == "sub" else float(z.value))
    elif op != "broadcast":
        function, sources = _FUNCTIONS[op], node.inputs
        planar = replace(planar, negate_second=op == "sub")
    places = []
    for source in sources:
        places.append((yield from operand(storage, source)))
    for *pieces, into in in_pieces([*places, storage.place(node)], _WHOLE):
        yield from elementwise(storage.target, function, planar, [piece.view() for piece in pieces], into.view())


def max_pool(storage: Storage, node: Node) -> Iterator[Pass]:
    kernel, stride, pad = (node.attributes[name] for name in ("kernel", "stride", "pad"))
    planar = Planar(window=Window(*kernel, *stride, *pad[:2]), padding="lowest")
    source = yield from operand(storage, node.inputs[0])
    yield from elementwise(storage.target, "max", planar, [source.view()], storage.place(node).view())


def reduce(storage: Storage, node: Node) -> Iterator[Pass]:
    """The engine reduces each plane to one value. So the axes to reduce become the plane, and the others come first."""
    steps, shape = node.attributes, node.inputs[0].shape
    kept = [axis for axis, size in enumerate(shape) if axis not in steps["axes"] and size > 1]
    axes = [axis for axis, size in enumerate(shape) if axis in steps["axes"] and size > 1]
    has_centre = len(node.inputs) > 1
    if has_centre:
        function = "square_of_sum"
    elif steps["squared"]:
        function = "square"
    else:
        function = "copy"
    planar = Planar(
        negate_first=has_centre,
        reduction=steps["reduction"],
        final_scale=float(np.float32(steps["scale"])),
        epsilon=float(np.float16(steps["epsilon"])),
        activation=steps["activation"] or "none",
    )
    places = []
    for source in reversed(node.inputs):
        place = yield from in_rows(storage, _with_plane(storage.place(source), kept, axes))
        plane = (math.prod(place.shape[len(kept) : -1]), place.shape[-1])
        places.append((yield from reshaped(storage, place, (*place.shape[: len(kept)], *plane))))
    for limit, size in zip(("height", "width"), places[-1].shape[-2:], strict=True):
        storage.target.check_limit(limit, size)
    if storage.places.get(node) is None or storage.places[node].packed_axis is not None:
        storage.places[node] = storage.scratch_packed(node.shape, None)
    limits = storage.target.conventions.limits
    result = _with_plane(storage.places[node], kept, [])
    for *pieces, into in in_pieces([*places, result], (limits.batch, limits.channels, None, None)):
        yield from elementwise(storage.target, function, planar, [one.view() for one in pieces], into.view())


def _with_plane(place: Place, kept: list[int], axes: list[int]) -> Place:
    """With the kept axes first, and at least two after them."""
    place = place.transposed([*kept, *axes])
    more = max(2 - len(axes), 0)
    shape, strides = (
        (*sizes[: len(kept)], *(filler,) * more, *sizes[len(kept) :])
        for sizes, filler in ((place.shape, 1), (place.strides, place.row_bytes))
    )
    return place._replace(shape=shape, strides=strides)
