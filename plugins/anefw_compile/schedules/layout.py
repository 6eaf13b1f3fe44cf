"""Reshape, transpose, slice and concat. Each is another place for the same bytes where it can be, and else a copy."""

from collections.abc import Iterator

from anefw.graph import Node
from anefw_compile.emit import Pass
from anefw_compile.schedules.copies import copy, reshaped
from anefw_compile.storage import Storage


def reshape(storage: Storage, node: Node) -> Iterator[Pass]:
    storage.places[node] = yield from reshaped(storage, storage.place(node.inputs[0]), node.shape)


def transpose(storage: Storage, node: Node) -> Iterator[Pass]:
    storage.places[node] = storage.place(node.inputs[0]).transposed(node.attributes["order"])
    yield from ()


def take_slice(storage: Storage, node: Node) -> Iterator[Pass]:
    """The packed axis can be cut only at whole rows of the DMA. Otherwise another axis is packed first."""
    place = storage.place(node.inputs[0])
    ranges = [range(*one) for one in node.attributes["ranges"]]
    packed = place.packed_axis
    for axis in sorted(range(len(ranges)), key=lambda axis: axis == packed):
        if not place.sliced(axis, ranges[axis]).is_aligned:
            repacked = storage.scratch_packed(place.shape, _longest_other(place.shape, axis))
            yield from copy(storage.target, place, repacked)
            place = repacked
        place = place.sliced(axis, ranges[axis])
    storage.places[node] = place


def concat(storage: Storage, node: Node) -> Iterator[Pass]:
    axis = node.attributes["axis"]
    ranges: list[range] = []
    for source in node.inputs:
        start = ranges[-1].stop if ranges else 0
        ranges.append(range(start, start + source.shape[axis]))
    if not all(storage.place(node).sliced(axis, picked).is_aligned for picked in ranges):
        storage.places[node] = storage.scratch_packed(node.shape, _longest_other(node.shape, axis))
    for source, picked in zip(node.inputs, ranges, strict=True):
        yield from copy(storage.target, storage.place(source), storage.place(node).sliced(axis, picked))


def _longest_other(shape: tuple[int, ...], axis: int) -> int | None:
    return max((other for other in range(len(shape)) if other != axis), key=shape.__getitem__, default=None)
