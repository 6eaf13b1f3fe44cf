"""Classes from their run-time type information, as the Itanium C++ ABI lays it out.

A record starts with a vtable of the C++ runtime, which tells its kind, and with the mangled name of its type. Then:

    __class_type_info        nothing
    __si_class_type_info     the record of the one base class
    __vmi_class_type_info    32 bits of flags, 32 of a count, and for each base class its record and its offset
    __pointer_type_info      flags, and the record of the type that is pointed to
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from anefw import CodeImage, demangled
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import POINTER_SIZE
from anefw_symbolic.index.vtables import HEADER_SIZE, class_of_symbol, object_offset

_NO_BASE, _ONE_BASE, _ANY_BASES = (f"__cxxabiv1::__{kind}class_type_info" for kind in ("", "si_", "vmi_"))
_POINTERS = ("__cxxabiv1::__pointer_type_info", "__cxxabiv1::__pointer_to_member_type_info")
_RECORD_SIZE = _BASE_SIZE = 2 * POINTER_SIZE
_MOST_BASES = 256
# GCC puts a star before the name of a type that is local to its file.
_MANGLED = re.compile(rb"\*?([\w$.]{2,4096})\0")
# Apple sets the top bit of the pointer to a name that other images may have too.
_NOT_UNIQUE = 1 << 63


class TypeRecord(NamedTuple):
    name: str
    parents: tuple[str, ...]
    vtables: list[int]
    """Every table that names this record in its header, in address order."""


def type_records(image: CodeImage, labels: Labels) -> list[TypeRecord]:
    reader = _TypeInfoReader(image, labels)
    kind_of = cache(reader.kind)
    slots = sorted(image.pointers if image.pointer_slots is None else image.pointer_slots)
    records: dict[int, TypeRecord] = {}
    inside_records: set[int] = set()
    for slot in slots:
        kind = kind_of(reader.word(slot))
        if kind in (_NO_BASE, _ONE_BASE, _ANY_BASES) and (name := reader.name(slot)):
            own = list(reader.base_slots(slot, kind))
            parents = (reader.name(reader.word(base)) for base in own)
            records[slot] = TypeRecord(name, tuple(filter(None, parents)), [])
            inside_records.update(own)
        elif kind in _POINTERS:
            inside_records.add(slot + _RECORD_SIZE + POINTER_SIZE)
    for slot in slots:
        record, vtable = records.get(reader.word(slot)), slot + POINTER_SIZE
        if record and slot not in inside_records and object_offset(image, vtable) is not None:
            record.vtables.append(vtable)
    return list(records.values())


class _TypeInfoReader:
    def __init__(self, image: CodeImage, labels: Labels) -> None:
        self._image = image
        self._labels = labels

    def word(self, address: int) -> int:
        return self._image.read_integer(address, POINTER_SIZE) or 0

    def kind(self, vtable: int) -> str | None:
        """The class that has a vtable. A runtime that is linked in has records for its own classes."""
        return class_of_symbol(self._labels.name(vtable - HEADER_SIZE)) or self.name(self.word(vtable - POINTER_SIZE))

    def name(self, record: int) -> str | None:
        """Of the type that a record describes, here or in another image."""
        address = self.word(record + POINTER_SIZE) & ~_NOT_UNIQUE
        section = self._image.section_at(address) or self._image.section_at(address := address | _NOT_UNIQUE)
        if address and section and (mangled := _MANGLED.match(section.data, address - section.address)):
            symbol = demangled(f"_ZTI{mangled[1].decode()}")
        else:
            symbol = self._labels.name(record) or ""
        return symbol.partition("typeinfo for ")[2] or None

    def base_slots(self, record: int, kind: str | None) -> Iterator[int]:
        if kind == _ONE_BASE:
            yield record + _RECORD_SIZE
        elif kind == _ANY_BASES:
            first = record + _RECORD_SIZE + POINTER_SIZE
            count = min(self.word(record + _RECORD_SIZE) >> 32, _MOST_BASES)
            yield from range(first, first + _BASE_SIZE * count, _BASE_SIZE)
