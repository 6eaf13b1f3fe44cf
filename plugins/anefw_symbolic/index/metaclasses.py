"""IOKit's classes, from the metaclass that a kext constructs for each when it starts.

OSMetaClass(&Engine::gMetaClass, "Engine", &IOService::gMetaClass, sizeof(Engine))
Engine::getMetaClass() { return &Engine::gMetaClass; }          this is in Engine's vtable, and in no other
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import IMAGE, THIS, Transfer, Value, Walk
from anefw_symbolic.index.vtables import VtableLayout
from anefw_symbolic.strings import string_at

_CLASS_NAME = re.compile(r"[A-Za-z_][\w:]*")
_CONSTRUCTOR = "OSMetaClass::OSMetaClass("
_SYMBOL_SUFFIX = "::gMetaClass"


class Metaclass(NamedTuple):
    name: str
    parent: str | None
    size: int
    vtable: int | None
    """That of the class which it describes."""
    own_vtable: int | None


class _Registration(NamedTuple):
    constructor: int
    name: str
    parent: int | None
    size: int
    own_vtable: int | None


def metaclasses(
    image: CodeImage, labels: Labels, walks: Sequence[Walk], vtables: Mapping[int, VtableLayout]
) -> Iterator[Metaclass]:
    registered = dict(_registrations(image, walks))
    own_vtables = {one.own_vtable for one in registered.values()}
    getters = {walk.function.address: at for walk in walks if (at := _always_returned(walk)) in registered}
    vtable_of: dict[int | None, int] = {}
    for vtable in vtables.values():
        if vtable.address not in own_vtables and not vtable.object_offset:
            for method in getters.keys() & vtable.slots:
                vtable_of.setdefault(getters[method], vtable.address)
    # A stripped kernel does not name the constructor. It is the one whose objects the classes return.
    constructors = {one.constructor for address, one in registered.items() if address in vtable_of and one.own_vtable}
    for address, one in registered.items():
        if one.constructor in constructors or (labels.name(one.constructor) or "").startswith(_CONSTRUCTOR):
            parent = _parent_name(one.parent, registered, labels)
            yield Metaclass(one.name, parent, one.size, vtable_of.get(address), one.own_vtable)


def _parent_name(address: int | None, registered: Mapping[int, _Registration], labels: Labels) -> str | None:
    if address is None:
        return None
    if address in registered:
        return registered[address].name
    return (labels.name(address) or f"class_{address:x}").removesuffix(_SYMBOL_SUFFIX)


def _always_returned(walk: Walk) -> int | None:
    returned = {walk.constant(value) for value in walk.seen.returned}
    return returned.pop() if len(returned) == 1 else None


def _registrations(image: CodeImage, walks: Sequence[Walk]) -> Iterator[tuple[int, _Registration]]:
    """Each call that has the constructor's arguments, with the address of the object that it constructs."""
    given: dict[int | None, list[int]] = defaultdict(list)
    in_constructors: dict[int, _Registration] = {}
    for walk in walks:
        for call in walk.seen.transfers:
            first = call.arguments[0]
            if first is not None and first.base == IMAGE:
                given[call.callee].append(first.offset)
            if first is not None and (registration := _registration(image, walk, call)):
                if first.base == IMAGE:
                    yield first.offset, registration
                elif first == THIS:
                    in_constructors[walk.function.address] = registration
    # Where `Engine::MetaClass::MetaClass()` is not inlined, its caller has the address.
    for function, registration in in_constructors.items():
        yield from ((address, registration) for address in given[function])


def _registration(image: CodeImage, walk: Walk, call: Transfer) -> _Registration | None:
    this, name, parent, size = call.arguments[:4]
    if call.callee is None or name is None or name.base != IMAGE or size is None or (size.number or 0) <= 0:
        return None
    text = string_at(image, name.offset)
    if text is None or not _CLASS_NAME.fullmatch(text):
        return None
    objects: tuple[Value | None, ...] = (this, call.result)  # Apple's constructors return their object.
    own_vtable = next((store.address for store in walk.seen.stores if store.destination in objects), None)
    return _Registration(call.callee, text, walk.constant(parent), size.offset, own_vtable)
