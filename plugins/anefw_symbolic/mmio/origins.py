"""Follow a pointer back through callers, stores and constant data, to where it comes from.

init:   uart.base = 0xff1a0000      a store to the global at 0x5e008
putc:   arg0->0x8                   its only caller passes 0x5e000, so this is 0xff1a0000: a device
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Literal, NamedTuple

from anefw import CodeImage
from anefw_symbolic.engine.places import parameter
from anefw_symbolic.mmio.pointers import ALLOCATES, could_be_mapped, is_own_memory
from anefw_symbolic.mmio.survey import IndirectCall, Spot, Survey

Kind = Literal["device", "memory", "unknown"]

# A pointer with more sources is a helper's parameter, and naming them all would tell nothing.
_MAX_ORIGINS = 8
_MAX_DEPTH = 40
# Each round follows a pointer through one more store, or one more indirect call.
_ROUNDS = 3
_MIN_METHODS = 2


class Origin(NamedTuple):
    """A spot as one function names it. With no `function` it is the same for all: an address, or a global."""

    function: int | None
    spot: Spot

    def moved(self, by: Spot) -> "Origin":
        path, offset, strides = self.spot
        return Origin(self.function, Spot(path, offset + by.offset, tuple(sorted({*strides, *by.strides}))))

    @property
    def content(self) -> "Origin":
        """The pointer that is kept here."""
        path, offset, strides = self.spot
        field = f"{offset:#x}" + "[]" * bool(strides)
        return Origin(self.function, Spot(f"{path}->{field}" if path else f"*{field}"))


class Origins:
    def __init__(self, image: CodeImage, surveys: Sequence[Survey]) -> None:
        self._image = image
        self._functions = {survey.function.address for survey in surveys}
        self._passed: dict[tuple[int, str], list[Origin]] = defaultdict(list)
        self._stored: dict[Origin, set[Origin]] = {}
        self._known: dict[tuple[int | None, str], frozenset[Origin]] = {}
        self._kinds: dict[Origin, set[Kind]] = {}
        """Of each pointer that has too many sources to keep."""
        stores = []
        for survey in surveys:
            caller = survey.function.address
            for callee, number, spot in sorted(survey.flows.arguments):
                self._passed[callee, parameter(number)].append(Origin(caller, spot))
            stores += [(Origin(caller, cell), Origin(caller, spot)) for cell, spot in sorted(survey.flows.stores)]
        # An object starts with the address of its methods: from its constructor, or from the linker.
        objects = [(cell, value.spot.offset) for cell, value in stores if not value.spot.path and not cell.spot.offset]
        firsts = {o.spot for (_, name), passed in self._passed.items() if name == "arg0" for o in passed}
        objects += [(Origin(None, spot), image.pointers[spot.offset]) for spot in sorted(firsts) if _holds(image, spot)]
        for instance, table in objects:
            for method in self._methods(table):
                self._passed[method, "arg0"].append(instance)
        calls = [(survey.function.address, call) for survey in surveys for call in survey.flows.indirect]
        linked: set[tuple[int, int]] = set()
        # Where a store goes may itself depend on another store.
        for _ in range(_ROUNDS):
            stored: dict[Origin, set[Origin]] = defaultdict(set)
            for cell, value in stores:
                for place in self.of(cell):
                    stored[place.content] |= self.of(value)
            for caller, call in calls:
                for callee in sorted(self._functions & self._targets(caller, call)):
                    if (call.site, callee) not in linked:
                        linked.add((call.site, callee))
                        for number, spot in call.arguments:
                            self._passed[callee, parameter(number)].append(Origin(caller, spot))
            self._stored, self._known = stored, {}

    def is_resolved(self, caller: int, call: IndirectCall) -> bool:
        targets = self._targets(caller, call)
        return bool(targets) and all(target in self._functions or target in self._image.imports for target in targets)

    def _targets(self, caller: int, call: IndirectCall) -> set[int | None]:
        origins = (origin for spot in call.targets for origin in self.of(Origin(caller, spot)))
        return {None if origin.spot.path or origin.spot.strides else origin.spot.offset for origin in origins}

    def kinds(self, pointer: Origin) -> set[Kind]:
        """What its sources point to."""
        return set().union(*map(self._kinds_at, self.of(pointer)))

    def _kinds_at(self, origin: Origin) -> set[Kind]:
        path, address, _ = origin.spot
        table = re.fullmatch(r"\*(0x[0-9a-f]+)\[\]", path)
        # A table's length is not known, so its first entry stands for all.
        if table and (first := self._image.read_integer(int(table[1], 16), 8)):
            path, address = "", address + first
        if not path:
            is_memory = is_own_memory(self._image, address)
            return {"memory" if is_memory else "device" if could_be_mapped(self._image, address) else "unknown"}
        if path == "sp" or ("->" not in path and ALLOCATES.search(path)):
            return {"memory"}
        return self._kinds.get(Origin(origin.function, Spot(path)), {"unknown"})

    def of(self, pointer: Origin, depth: int = _MAX_DEPTH) -> frozenset[Origin]:
        """Where it may come from. One that has too many sources, or none in sight, is its own origin."""
        function, path = key = pointer.function, pointer.spot.path
        if not path:
            return frozenset({_as_named(pointer)})
        if key not in self._known:
            itself = frozenset({_as_named(Origin(function, Spot(path)))})
            self._known[key] = frozenset()  # recursion adds nothing
            found = frozenset(self._sources(function, path, depth - 1)) if depth else itself
            if len(found) > _MAX_ORIGINS:
                self._kinds[next(iter(itself))] = set().union(*map(self._kinds_at, found))
            self._known[key] = found if 0 < len(found) <= _MAX_ORIGINS else itself
        return frozenset(origin.moved(pointer.spot) for origin in self._known[key])

    def of_device(self, pointer: Origin) -> frozenset[Origin]:
        """The same, for a pointer to a device. A number that no device can have shows that the trail went wrong."""
        found = self.of(pointer)
        if all(origin.spot.path or could_be_mapped(self._image, origin.spot.offset) for origin in found):
            return found
        return frozenset({_as_named(pointer)})

    def _sources(self, function: int | None, path: str, depth: int) -> Iterator[Origin]:
        if path.startswith("0x"):
            yield Origin(None, Spot("", int(path, 16)))
        elif load := re.fullmatch(r"(?:\*|(.*)->)(-?0x[0-9a-f]+)(\[\])?", path):
            cell = Origin(function, Spot(load[1] or "", int(load[2], 16), (8,) if load[3] else ()))
            for place in self.of(cell, depth):
                yield from self._contents(place)
        elif function is not None:
            for passed in self._passed.get((function, path), ()):
                yield from self.of(passed, depth)

    def _contents(self, cell: Origin) -> Iterable[Origin]:
        found = set(self._stored.get(cell.content, ()))
        path, address, strides = cell.spot
        if not path and not strides and (initial := self._image.read_integer(address, 8)):
            found.add(Origin(None, Spot("", initial)))
        return found or [cell.content]

    def _methods(self, table: int) -> list[int]:
        """The functions of a virtual table, if this is one."""
        methods = []
        for slot in count(table, 8):
            target = self._image.read_integer(slot, 8)
            if target in self._functions and slot in self._image.pointers:
                methods.append(target)
            elif target not in self._image.imports:
                break
        return methods if len(methods) >= _MIN_METHODS else []


def _as_named(pointer: Origin) -> Origin:
    """Addresses and globals are the same in every function."""
    return pointer._replace(function=None) if pointer.spot.path[:1] in ("", "*") else pointer


def _holds(image: CodeImage, spot: Spot) -> bool:
    """Whether it is a global variable that starts as a pointer."""
    section = image.section_at(spot.offset)
    return not spot.path and section is not None and section.writable and spot.offset in image.pointers
