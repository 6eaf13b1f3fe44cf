"""Copy a tensor between any two places. Where their packed axes differ, the cores transpose it."""

from collections.abc import Generator, Iterator
from math import prod

from anefw.graph import Node
from anefw.isa import Planar, Window
from anefw_compile.emit import Pass
from anefw_compile.places import HALF, Place, Sizes, in_pieces
from anefw_compile.schedules.engines import elementwise, neural_copy, transposing
from anefw_compile.storage import Storage
from anefw_compile.target import Target
from anefw_compile.tiling import l2_room, l2_row, plain_units, stage_neural

Moved = Generator[Pass, None, Place]
"""The passes that it takes, if any, and then the new place."""


def copy(target: Target, source: Place, result: Place) -> Iterator[Pass]:
    limits = target.conventions.limits
    spare = len(source.shape)
    # An axis of size 1 stands in for a packed axis that a place lacks.
    source, result = (one._replace(shape=(*one.shape, 1), strides=(*one.strides, HALF)) for one in (source, result))
    reads, writes = (spare if one.packed_axis is None else one.packed_axis for one in (source, result))
    others = sorted(
        (axis for axis, size in enumerate(source.shape) if size > 1 and axis not in (reads, writes)),
        key=source.shape.__getitem__,
    )
    if reads == writes:
        places = [one.transposed([*others, reads]) for one in (source, result)]
        for piece, into in in_pieces(places, (limits.batch, limits.channels, limits.height, limits.width)):
            yield from elementwise(target, "copy", Planar(), [piece.view()], into.view())
        return
    height = others.pop() if others else None
    places = [
        _with_height(one.transposed([*others, writes, *([] if height is None else [height]), reads]), height)
        for one in (source, result)
    ]
    channels = min(l2_room(target) // l2_row(target, target.conventions.tiling.widest_unit), limits.width)
    for piece, into in in_pieces(
        places, (limits.batch, channels - channels % (target.row_bytes // HALF), limits.height, limits.width)
    ):
        view = piece.view()
        turned = into.transposed((0, 3, 2, 1)).view()._replace(transposed=True)
        staging = stage_neural(target, view.shape, view.shape, Window(), plain_units(target, view.shape), keep=False)
        yield Pass(
            neural_copy(view, turned),
            staging.counterparts,
            transposing(target, view) | {"task.tile_height": staging.choices["task.tile_height"]},
        )


def _with_height(place: Place, height: int | None) -> Place:
    if height is not None:
        return place
    return place._replace(
        shape=(*place.shape[:-1], 1, place.shape[-1]), strides=(*place.strides[:-1], place.row_bytes, place.strides[-1])
    )


def in_rows(storage: Storage, place: Place) -> Moved:
    if place.is_in_rows:
        return place
    dense = storage.scratch(place.shape)
    yield from copy(storage.target, place, dense)
    return dense


def reshaped(storage: Storage, place: Place, shape: Sizes) -> Moved:
    """At worst each value gets a row to itself, where any shape fits."""
    if same := place.reshaped(shape):
        return same
    if Place.dense(0, 0, shape, place.row_bytes).reshaped(place.shape):
        moved = storage.scratch(shape)
    elif Place.dense(0, 0, place.shape, place.row_bytes).reshaped(shape):
        moved = storage.scratch(place.shape)
    else:
        moved = storage.scratch_packed(shape, _longest_kept_axis(place.shape, shape))
    before, result = moved.reshaped(place.shape), moved.reshaped(shape)
    assert before is not None and result is not None
    yield from copy(storage.target, place, before)
    return result


def _longest_kept_axis(old: Sizes, new: Sizes) -> int | None:
    """An axis of the new shape that a reshape neither splits nor merges can be packed in both."""
    spans = {(prod(old[:axis]), size) for axis, size in enumerate(old)}
    kept = (axis for axis, size in enumerate(new) if size > 1 and (prod(new[:axis]), size) in spans)
    return max(kept, key=new.__getitem__, default=None)


def operand(storage: Storage, node: Node) -> Moved:
    """A node's values in rows. A copy that this takes also serves its later users."""
    storage.places[node] = yield from in_rows(storage, storage.place(node))
    return storage.places[node]
