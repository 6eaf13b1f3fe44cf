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
_WHOLE = (None,) * 4


def arithmetic(storage: Storage, node: Node) -> Iterator[Pass]:
    """A scalar that is added or multiplied goes into a register, and needs no second source."""
    function, sources, z = "copy", node.inputs[:1], node.inputs[-1]
    planar = Planar(clamp=(0.0, math.inf)) if node.attributes.get("relu") else Planar()
    if node.op == "abs":
        planar = replace(planar, condition="abs")
    elif z.op == "constant" and not z.shape and node.op in ("add", "sub", "mul"):
        number = -float(z.value) if node.op == "sub" else float(z.value)
        planar = replace(planar, scale=number) if node.op == "mul" else replace(planar, bias=number)
    elif node.op != "broadcast":
        function, sources, planar = _FUNCTIONS[node.op], node.inputs, replace(planar, negate_second=node.op == "sub")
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
    steps = dict(node.attributes)
    axes, function, shape = steps.pop("axes"), steps.pop("function", "copy"), node.inputs[-1].shape
    kept, axes = (
        [a for a, size in enumerate(shape) if (a in axes) == is_reduced and size > 1] for is_reduced in (False, True)
    )
    if "epsilon" in steps:
        steps["epsilon"] = float(np.float16(steps["epsilon"]))
    places = []
    for source in node.inputs:
        place = yield from in_rows(storage, _with_plane(storage.place(source), kept, axes))
        plane = (math.prod(place.shape[len(kept) : -1]), place.shape[-1])
        places.append((yield from reshaped(storage, place, (*place.shape[: len(kept)], *plane))))
    for limit, size in zip(("height", "width"), places[-1].shape[-2:], strict=True):
        storage.target.check_limit(limit, size)
    if storage.places.get(node) is None or storage.places[node].packed_axis is not None:
        storage.places[node] = storage.scratch_packed(node.shape, None)
    limits, result = storage.target.conventions.limits, _with_plane(storage.places[node], kept, [])
    for *pieces, into in in_pieces([*places, result], (limits.batch, limits.channels, None, None)):
        yield from elementwise(storage.target, function, Planar(**steps), [one.view() for one in pieces], into.view())


def _with_plane(place: Place, kept: list[int], axes: list[int]) -> Place:
    """With the kept axes first, and at least two after them."""
    place, more = place.transposed([*kept, *axes]), max(2 - len(axes), 0)
    shape, strides = (
        (*sizes[: len(kept)], *(filler,) * more, *sizes[len(kept) :])
        for sizes, filler in ((place.shape, 1), (place.strides, place.row_bytes))
    )
    return place._replace(shape=shape, strides=strides)
