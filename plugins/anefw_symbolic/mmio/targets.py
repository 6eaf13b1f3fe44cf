"""Describe a place as a register: an offset, an array, or an offset that a table or a caller supplies."""

from anefw import CodeImage
from anefw_symbolic.engine.places import Place, Places
from anefw_symbolic.engine.terms import Term
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.mmio.survey import TableField, Target, members
from anefw_symbolic.mmio.tables import array_offsets


def target(image: CodeImage, places: Places, place: Place, width: int) -> Target:
    # A compiler folds an absolute base and its offset together, so the page stands for the device.
    origin = place.base % PAGE if isinstance(place.base, int) else 0
    path = places.path(place.base - origin if isinstance(place.base, int) else place.base)
    offset = origin + place.offset
    # An index counts registers. What moves the address by less than one is an offset in bytes.
    in_bytes = [
        index
        for index, strides in place.strides.items()
        if index.op != "counter" and strides and min(strides) < max(width, 2)
    ]
    others = (strides for index, strides in place.strides.items() if index not in in_bytes)
    strides = tuple(sorted({stride for group in others for stride in group}))
    if not in_bytes:
        return Target(path, offset, strides)
    unknown = Target(path, None, strides)
    if offset:
        unknown = Target(path, offset, strides, added=tuple(map(places.path, in_bytes)))
    return _from_table(image, places, place, in_bytes[0], offset, unknown) if len(in_bytes) == 1 else unknown


def _from_table(image: CodeImage, places: Places, place: Place, index: Term, addend: int, plain: Target) -> Target:
    source = places.source(index)
    if source is None:
        return plain
    scale = min(place.strides[index])
    width = index.info[1]
    if isinstance(source.base, int):
        entries = (entry for entry in places.of(index.args[0]) if isinstance(entry.base, int))
        found = {scale * value + addend for entry in entries for value in array_offsets(image, entry, width)}
        return plain._replace(table_offsets=tuple(sorted(found)))
    holder = members(places.path(source.base))
    if not holder or source.indices or source.offset < 0:
        return plain
    return plain._replace(table=TableField(holder[-1], source.offset, width, scale, addend))
