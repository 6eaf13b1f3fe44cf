"""Follow a pointer back through callers, callees, stores and constant data, to where it comes from.

init:   uart.base = 0xff1a0000      a store to the global at 0x5e008
putc:   arg0->0x8                   its only caller passes 0x5e000, so this is 0xff1a0000: a device
probe:  map(0xfee00000, size)       the result is that device too, at an address that is known only at run time
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from anefw import CodeImage
from anefw.code import Location, PointerPath, Vtables, is_error_result
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.mmio.addresses import could_be_mapped, is_own_memory
from anefw_symbolic.mmio.imports import (
    ALLOCATES,
    DESCRIBES_DEVICE,
    LINUX_MAPS_DEVICE,
    MAPS_ANYTHING,
    XNU_MAPS_DEVICE,
)
from anefw_symbolic.mmio.survey import IndirectCall, Result, Survey

Kind = Literal["absolute", "mapped", "memory", "unknown"]

# A pointer with more sources is a helper's parameter, and naming them all would tell nothing.
_MAX_ORIGINS = 8
_MAX_DEPTH = 40
# Each round follows a pointer through one more store, or one more indirect call.
_ROUNDS = 3
_MIN_METHODS = 2
# Smaller arguments are sizes. The lowest peripherals of real chips, such as Allwinner's, lie above 16 MiB.
_LOWEST_PHYSICAL = 1 << 24
_REGISTER_ALIGNMENT = 4
_POINTER_SIZE = 8
_NO_FUNCTION = -1


class Origin(NamedTuple):
    """A location as one function names it. An address or a global is the same for all, and has no function."""

    function: int
    location: Location

    @classmethod
    def of(cls, function: int, location: Location) -> "Origin":
        return cls(_NO_FUNCTION if location.pointer.root == "address" else function, location)

    @classmethod
    def at(cls, address: int) -> "Origin":
        return cls(_NO_FUNCTION, Location.at(address))

    @property
    def is_shared(self) -> bool:
        return self.function == _NO_FUNCTION

    @property
    def path(self) -> PointerPath:
        return self.location.pointer

    @property
    def address(self) -> int | None:
        return self.location.address

    @property
    def root(self) -> "Origin":
        """The pointer itself, without the distance from it."""
        return Origin(self.function, Location(self.path))

    @property
    def content(self) -> "Origin":
        """The pointer that is kept here."""
        return Origin(self.function, Location(self.location.content))

    def moved(self, by: Location) -> "Origin":
        return Origin(self.function, self.location.moved(by.offset, by.strides)) if by.offset or by.strides else self


class Origins:
    def __init__(self, image: CodeImage, surveys: Sequence[Survey], *, linux_hints: bool) -> None:
        self._image = image
        self._linux_hints = linux_hints
        self._flows = {survey.function.address: survey.flows for survey in surveys}
        self._small_arguments = {argument for survey in surveys for argument in survey.flows.small_arguments}
        self._passed: dict[tuple[int, int], list[Origin]] = defaultdict(list)
        """By function and register, what callers give it."""
        self._stored: dict[Origin, set[Origin]] = {}
        self._known: dict[Origin, frozenset[Origin]] = {}
        self._kinds: dict[Origin, set[Kind]] = {}
        """Of each pointer that stands for its sources."""
        self._physical: dict[Origin, frozenset[Origin]] = {}
        """Of each result that is a mapping, the addresses that it is given."""
        stores = []
        for caller, flows in self._flows.items():
            for callee, number, location in sorted(flows.arguments):
                self._passed[callee, number].append(Origin.of(caller, location))
            stores += [(Origin.of(caller, cell), Origin.of(caller, value)) for cell, value in sorted(flows.stores)]
        tables = self._method_tables(stores)
        linked: set[tuple[int, int]] = set()
        objects: dict[int, list[Origin]] = defaultdict(list)
        # Where a store goes may itself depend on another store.
        for _ in range(_ROUNDS):
            stored: dict[Origin, set[Origin]] = defaultdict(set)
            for cell, value in stores:
                for place in self.of(cell):
                    stored[place.content] |= self.of(value)
            self._link_indirect_calls(linked, objects)
            self._link_siblings(tables, objects)
            self._stored = stored
            self._known = {}

    def is_resolved(self, caller: int, call: IndirectCall) -> bool:
        targets = self._targets(caller, call)
        return bool(targets) and all(target in self._flows or target in self._image.imports for target in targets)

    def kinds(self, pointer: Origin) -> set[Kind]:
        """What its sources point to."""
        return set().union(*map(self._kinds_at, self.of(pointer)))

    def of(self, pointer: Origin, depth: int = _MAX_DEPTH) -> frozenset[Origin]:
        """Where it may come from. One that has too many sources, or none in sight, is its own origin."""
        if (address := pointer.address) is not None:
            return frozenset({Origin(_NO_FUNCTION, Location.at(address, pointer.location.strides))})
        root = pointer.root
        if root not in self._known:
            self._known[root] = frozenset()  # Recursion adds nothing.
            found = _without_errors(frozenset(self._sources(root, depth - 1))) if depth else frozenset()
            if len(found) > _MAX_ORIGINS:
                self._kinds[root] = set().union(*map(self._kinds_at, found))
            self._known[root] = found if 0 < len(found) <= _MAX_ORIGINS else frozenset({root})
        if root == pointer:
            return self._known[root]
        return frozenset(origin.moved(pointer.location) for origin in self._known[root])

    def of_device(self, pointer: Origin) -> frozenset[Origin]:
        """The same, with each mapping as its physical address. A number that no device can have is a wrong trail."""
        found = frozenset(
            physical.moved(origin.location)
            for origin in self.of(pointer)
            for physical in self._physical.get(origin.root, (origin.root,))
        )
        if all(origin.address is None or could_be_mapped(self._image, origin.address) for origin in found):
            return found
        return frozenset({pointer})

    def _method_tables(self, stores: list[tuple[Origin, Origin]]) -> list[list[int]]:
        """Those that objects are given: by code, or by the linker. An object that starts with one is its `this`."""
        holders = [(cell, value.address) for cell, value in stores]
        firsts = {origin.address for (_, number), passed in self._passed.items() if number == 0 for origin in passed}
        for address in sorted(filter(None, firsts)):
            section = self._image.section_at(address)
            if section and section.writable:
                holders.append((Origin.at(address), self._image.pointers.get(address)))
        vtables = Vtables(self._image, self._flows)
        tables = {table: vtables.methods(table) for _, table in holders if table}
        for holder, table in holders:
            if table and len(tables[table]) >= _MIN_METHODS and not holder.location.offset:
                for method in tables[table]:
                    self._passed[method, 0].append(holder)
        return [methods for methods in tables.values() if len(methods) >= _MIN_METHODS]

    def _link_siblings(self, tables: list[list[int]], reached: dict[int, list[Origin]]) -> None:
        """A method that no call is seen to reach, such as a console's `getchar`, takes its siblings' objects."""
        for methods in tables:
            objects = dict.fromkeys(one for method in methods for one in reached.get(method, ()))
            for method in methods:
                if method not in reached:
                    self._passed[method, 0] = list(dict.fromkeys([*self._passed[method, 0], *objects]))

    def _link_indirect_calls(self, linked: set[tuple[int, int]], objects: dict[int, list[Origin]]) -> None:
        """`linked` gets each call with its callee, and `objects` each callee's first arguments."""
        for caller, flows in self._flows.items():
            for call in flows.indirect:
                for callee in sorted(target for target in self._targets(caller, call) if target in self._flows):
                    if (call.site, callee) not in linked:
                        linked.add((call.site, callee))
                        for number, location in call.arguments:
                            self._passed[callee, number].append(Origin.of(caller, location))
                            if number == 0:
                                objects[callee].append(Origin.of(caller, location))

    def _targets(self, caller: int, call: IndirectCall) -> set[int]:
        """One that is not known counts as no function."""
        origins = (origin for target in call.targets for origin in self.of(Origin.of(caller, target)))
        return {_NO_FUNCTION if one.address is None or one.location.strides else one.address for one in origins}

    def _kinds_at(self, origin: Origin) -> set[Kind]:
        path = origin.path
        if origin.address is not None:
            return {self._kind_of_address(origin.address)}
        if path.starts_on_stack and not path.steps:
            return {"memory"}
        if path.root == "address" and len(path.steps) == 1 and path.steps[0].is_indexed:
            return {self._kind_of_table(path.steps[0].offset)}
        return self._kinds.get(origin.root, {"unknown"})

    def _kind_of_address(self, address: int) -> Kind:
        if is_own_memory(self._image, address):
            return "memory"
        is_device = could_be_mapped(self._image, address) and address % _REGISTER_ALIGNMENT == 0
        return "absolute" if is_device else "unknown"

    def _kind_of_table(self, table: int) -> Kind:
        """A table's length is not known, so its first entry stands for all."""
        return self._kind_of_address(self._image.read_integer(table, _POINTER_SIZE) or 0)

    def _sources(self, root: Origin, depth: int) -> Iterator[Origin]:
        path = root.path
        if path.steps:
            step = path.steps[-1]
            cell = Location(path.holder, step.offset, (_POINTER_SIZE,) if step.is_indexed else ())
            for place in self.of(Origin(root.function, cell), depth):
                yield from self._contents(place)
        elif path.root == "register":
            for passed in self._passed.get((root.function, path.number), ()):
                yield from self.of(passed, depth)
        elif path.root == "result":
            yield from self._results(root, depth)

    def _contents(self, cell: Origin) -> Iterable[Origin]:
        found = set(self._stored.get(cell.content, ()))
        is_global = cell.address is not None and not cell.location.strides
        if is_global and (initial := self._image.read_integer(cell.address or 0, _POINTER_SIZE)):
            found.add(Origin.at(initial))
        return found or [cell.content]

    def _results(self, result: Origin, depth: int) -> Iterable[Origin]:
        """What a call gives, if that is a device. Any other result stands for itself: each may be a new object."""
        call = self._flows[result.function].results.get(result.path, Result(result.path.number, result.path.name, ()))
        if self._maps_by_name(result.function, call):
            self._kinds[result] = {"mapped"}
            return ()
        if ALLOCATES.search(call.name):
            self._kinds[result] = {"memory"}
            return ()
        if physical := self._given_physical(result, call, depth):
            self._physical[result] = physical
            self._kinds[result] = {"mapped"}
            return ()
        returned = _without_errors(frozenset(self._returned(result, call, depth)))
        kinds = set().union(*map(self._kinds_at, returned))
        if kinds & {"absolute", "mapped"} and "memory" not in kinds:
            return [origin for origin in returned if self._kinds_at(origin) != {"unknown"}]
        self._kinds[result] = {"memory"} if kinds == {"memory"} else {"unknown"}
        return ()

    def _maps_by_name(self, caller: int, call: Result) -> bool:
        if self._linux_hints and LINUX_MAPS_DEVICE.search(call.name):
            return True
        if XNU_MAPS_DEVICE.search(call.name) or MAPS_ANYTHING.search(call.name):
            return True
        results = self._flows[caller].results
        objects = (results.get(location.pointer) for number, location in call.arguments if number == 0)
        return any(made and DESCRIBES_DEVICE.search(made.name) for made in objects)

    def _given_physical(self, result: Origin, call: Result, depth: int) -> frozenset[Origin]:
        """The addresses that a call is given in an argument where no caller puts a small number, such as a size."""
        for position in dict.fromkeys(number for number, _ in call.arguments):
            if call.callee < 0 or (call.callee, position) in self._small_arguments:
                continue
            given = (Origin.of(result.function, location) for number, location in call.arguments if number == position)
            origins = frozenset(origin for argument in given for origin in self.of(argument, depth))
            if all(origin.address is not None and self._is_physical(origin.address) for origin in origins):
                return origins
        return frozenset()

    def _is_physical(self, address: int) -> bool:
        return address >= _LOWEST_PHYSICAL and address % (PAGE // 16) == 0 and could_be_mapped(self._image, address)

    def _returned(self, result: Origin, call: Result, depth: int) -> Iterator[Origin]:
        """What the callee returns, with this call's arguments in place of its parameters."""
        callee = self._flows.get(call.callee)
        for location in sorted(callee.returned) if callee else ():
            path = location.pointer
            if path.root != "register":
                yield from self.of(Origin.of(call.callee, location), depth)
                continue
            for number, argument in call.arguments:
                if number == path.number:
                    yield from self.of(Origin.of(result.function, _rebased(location, argument)), depth)


def _rebased(location: Location, argument: Location) -> Location:
    """A location that starts from a parameter, as the caller who gives that argument names it."""
    for step in location.pointer.steps:
        argument = Location(argument.moved(step.offset, (_POINTER_SIZE,) if step.is_indexed else ()).content)
    return argument.moved(location.offset, location.strides)


def _without_errors(origins: frozenset[Origin]) -> frozenset[Origin]:
    """An error code beside other values is what is returned or stored when there is no pointer."""
    return frozenset(origin for origin in origins if not is_error_result(origin.address or 0)) or origins
