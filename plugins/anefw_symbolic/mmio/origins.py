"""Follow a pointer back through callers, callees, stores and constant data, to where it comes from.

init:   uart.base = 0xff1a0000      a store to the global at 0x5e008
putc:   arg0->0x8                   its only caller passes 0x5e000, so this is 0xff1a0000: a device
probe:  map(0xfee00000, size)       the result is that device too, at an address that is known only at run time

Of an indexed table of pointers, the first entry says whether they are to devices.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from anefw import CodeImage
from anefw.code import Location, Vtables, is_error_result
from anefw_symbolic.mmio.addresses import could_be_mapped, is_own_memory, page_of
from anefw_symbolic.mmio.callees import Callees
from anefw_symbolic.mmio.imports import (
    ALLOCATES,
    DESCRIBES_DEVICE,
    LINUX_MAPS_DEVICE,
    MAPS_ANYTHING,
    XNU_MAPS_DEVICE,
)
from anefw_symbolic.mmio.survey import IndirectCall, Result, Survey
from anefw_symbolic.mmio.trails import MEMORY, NO_FUNCTION, POINTER_SIZE, UNKNOWN, Kind, Origin, Source

# A pointer with more sources is a helper's parameter, and naming them all would tell nothing.
_MAX_ORIGINS = 8
_MAX_SOURCES = 64
_MAX_DEPTH = 40
# Each round follows a pointer through one more store, or one more indirect call.
_ROUNDS = 3
_MIN_METHODS = 2
# Smaller arguments are sizes. The lowest peripherals of real chips, such as Allwinner's, lie above 16 MiB.
_LOWEST_PHYSICAL = 1 << 24
_BLOCK_ALIGNMENT = 0x100
_REGISTER_ALIGNMENT = 4


class Origins:
    def __init__(self, image: CodeImage, surveys: Sequence[Survey], *, linux_hints: bool) -> None:
        self._image = image
        self._linux_hints = linux_hints
        self._flows = {survey.function.address: survey.flows for survey in surveys}
        self._callees = Callees(surveys)
        self._passed: dict[tuple[int, int], list[Origin]] = defaultdict(list)
        """By function and register, what callers give it."""
        self._stored: dict[Origin, set[Origin]] = {}
        self._known: dict[Origin, frozenset[Origin]] = {}
        self._summaries: dict[Origin, frozenset[Source]] = {}
        """Of each pointer that stands for its sources."""
        self._physical: dict[Origin, frozenset[Origin]] = {}
        """Of each result that is a mapping, the addresses that it is given."""
        self._physical_parameters: set[tuple[int, int]] = set()
        """As function and number, those to which some call gives a physical address."""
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
            self._physical_parameters |= set(self._parameters_given_addresses())
            self._known = {}

    def is_resolved(self, caller: int, call: IndirectCall) -> bool:
        targets = self._targets(caller, call)
        return bool(targets) and all(target in self._flows or target in self._image.imports for target in targets)

    def sources(self, pointer: Origin) -> frozenset[Source]:
        return self._sources_of(self.of(pointer))

    def of(self, pointer: Origin, depth: int = _MAX_DEPTH) -> frozenset[Origin]:
        """Where it may come from. One that has too many sources, or none in sight, is its own origin."""
        if (address := pointer.address) is not None:
            return frozenset({Origin(NO_FUNCTION, Location.at(address, pointer.location.strides))})
        root = pointer.root
        if root not in self._known:
            self._known[root] = frozenset()  # Recursion adds nothing.
            found = _without_errors(frozenset(self._step_back(root, depth - 1))) if depth else frozenset()
            if len(found) > _MAX_ORIGINS:
                self._summaries[root] = self._sources_of(found)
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
        return {NO_FUNCTION if one.address is None or one.location.strides else one.address for one in origins}

    def _sources_of(self, origins: Iterable[Origin]) -> frozenset[Source]:
        sources = frozenset().union(*map(self._sources_at, origins))
        return sources if len(sources) <= _MAX_SOURCES else sources & {MEMORY} | {UNKNOWN}

    def _sources_at(self, origin: Origin) -> Iterable[Source]:
        path = origin.path
        if origin.address is not None:
            return [self._source_of_address(origin.address)]
        if path.starts_on_stack and not path.steps:
            return [MEMORY]
        if origin.root in self._summaries:
            return self._summaries[origin.root]
        if path.root == "address" and any(step.is_indexed for step in path.steps):
            # A table's length is not known, so its first entry stands for all.
            address = 0
            for step in path.steps:
                address = self._image.read_integer(address + step.offset, POINTER_SIZE) or 0
            return [self._source_of_address(address) if address else UNKNOWN]
        return [UNKNOWN]

    def _source_of_address(self, address: int) -> Source:
        if is_own_memory(self._image, address):
            return MEMORY
        if could_be_mapped(self._image, address) and address % _REGISTER_ALIGNMENT == 0:
            return Source("absolute", Origin.at(page_of(address)))
        return UNKNOWN

    def _step_back(self, root: Origin, depth: int) -> Iterator[Origin]:
        path = root.path
        if path.steps:
            step = path.steps[-1]
            cell = Location(path.holder, step.offset, (POINTER_SIZE,) if step.is_indexed else ())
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
        if is_global and (initial := self._image.read_integer(cell.address or 0, POINTER_SIZE)):
            found.add(Origin.at(initial))
        return found or [cell.content]

    def _results(self, result: Origin, depth: int) -> Iterable[Origin]:
        """What a call gives, if that is a device. Any other result stands for itself: each may be a new object."""
        call = self._flows[result.function].results.get(result.path, Result(result.path.number, result.path.name, ()))
        self._physical.pop(result, None)
        if kind := self._kind_by_name(result.function, call):
            self._summaries[result] = frozenset({MEMORY if kind == "memory" else Source(kind, result)})
            return ()
        if self._may_map(call):
            given = self._all_of(self._callees.possible_addresses(result.function, call), depth)
            return self._as_mapping(result, call, given)
        if call.callee in self._callees.giving_memory:
            self._summaries[result] = frozenset({MEMORY})
            return ()
        returned = _without_errors(self._all_of(self._callees.returned(result.function, call), depth))
        if any(origin.function == call.callee and self._is_mapping(origin.root) for origin in returned):
            # A wrapper, such as OP-TEE's `io_pa_or_va`, which returns the physical address until the MMU is on.
            return self._as_mapping(result, call, returned)
        sources = self._sources_of(returned)
        if MEMORY not in sources and any(source.is_device for source in sources):
            if call.callee in self._callees.handing_out_pages:
                return self._as_mapping(result, call, ())
            return returned
        self._summaries[result] = frozenset({MEMORY if sources == {MEMORY} else UNKNOWN})
        return ()

    def _as_mapping(self, result: Origin, call: Result, given: Iterable[Origin]) -> tuple[()]:
        """A mapping stands for itself, and remembers the physical addresses among what it is given."""
        if physical := self._physical_among(given):
            self._physical[result] = physical
        self._summaries[result] = frozenset({Source("mapped" if physical else "unlocated", result, call.callee)})
        return ()

    def _is_mapping(self, root: Origin) -> bool:
        return any(source.origin == root for source in self._summaries.get(root, ()))

    def _kind_by_name(self, caller: int, call: Result) -> Kind | None:
        if XNU_MAPS_DEVICE.search(call.name) or (self._linux_hints and LINUX_MAPS_DEVICE.search(call.name)):
            return "ioremap"
        results = self._flows[caller].results
        objects = (results.get(location.pointer) for number, location in call.arguments if number == 0)
        if MAPS_ANYTHING.search(call.name) or any(made and DESCRIBES_DEVICE.search(made.name) for made in objects):
            return "mapped"
        return "memory" if ALLOCATES.search(call.name) else None

    def _parameters_given_addresses(self) -> Iterator[tuple[int, int]]:
        for caller, flows in self._flows.items():
            for call in flows.results.values():
                for argument in call.arguments:
                    given = self._callees.possible_addresses(caller, call._replace(arguments=(argument,)))
                    if self._physical_among(self._all_of(given)):
                        yield call.callee, argument[0]

    def _may_map(self, call: Result) -> bool:
        """Whether it gives anything but 0 where another call gives a physical address.

        One caller of Xen's page allocator passes the flags 0x2c000000. The heap passes 0, and gets no device.
        """
        return any(
            (call.callee, number) in self._physical_parameters and location.address != 0
            for number, location in call.arguments
        )

    def _all_of(self, pointers: Iterable[Origin], depth: int = _MAX_DEPTH) -> frozenset[Origin]:
        return frozenset(origin for pointer in pointers for origin in self.of(pointer, depth))

    def _physical_among(self, origins: Iterable[Origin]) -> frozenset[Origin]:
        return frozenset(origin for origin in origins if self._is_physical(origin.address or 0))

    def _is_physical(self, address: int) -> bool:
        return address >= _LOWEST_PHYSICAL and address % _BLOCK_ALIGNMENT == 0 and could_be_mapped(self._image, address)


def _without_errors(origins: frozenset[Origin]) -> frozenset[Origin]:
    """An error code beside other values is what is returned or stored when there is no pointer."""
    return frozenset(origin for origin in origins if not is_error_result(origin.address or 0)) or origins
