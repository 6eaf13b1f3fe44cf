"""What a path's loads give, and where its stores go.

The message is unknown. So is the firmware's state, but each such unknown remembers what the snapshot holds: the
conditions can then speak of the state, and an address that is computed from it is still a plain number.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby

from anefw import Command, MmioAccess
from anefw.code import PointerPath
from anefw_symbolic.solver import delivery
from anefw_symbolic.solver.formulas import Formula, claripy, constant, evaluated, known, substituted
from anefw_symbolic.solver.layout import FieldSpan, MessageLoads
from anefw_symbolic.solver.paths import Byte, HandlerPath, RegisterWrite
from anefw_symbolic.solver.questions import least, solutions
from anefw_symbolic.solver.snapshot import NULL_REACH, Snapshot
from anefw_symbolic.solver.unknowns import INPUTS, Unknown, Unknowns, ValuePath

PAGE = 0x1000
_MOST_ELEMENTS = 64
"""An address with more values than this is no element of an array, and is given one."""
_WORD = 8
_USUAL_ID_SIZE = 4


class SymbolicMemory:
    def __init__(
        self, snapshot: Snapshot, command: Command, unknowns: Unknowns, sites: Mapping[int, MmioAccess]
    ) -> None:
        self.snapshot = snapshot
        self.unknowns = unknowns
        self.initial: dict[int, Byte] = {}
        """Memory as the command finds it, as far as any path has read it."""
        self.host_pointers: dict[int, PointerPath] = {}
        """What lies behind these is the host's to choose too. Each has the path by which the emulator finds it."""
        self.message = range(0)
        """Where the emulator has put it, until the dispatcher is seen to read it."""
        self.id_span = FieldSpan(command.id_offset or 0, command.id_size or _USUAL_ID_SIZE)
        self.message_loads = MessageLoads(unknowns)
        self.accesses = 0
        """How many words have been loaded and stored."""
        self._command = command
        self._sites = sites
        self._arrivals = {load.address: load.offset for load in command.message_loads}
        self._has_arrived = False
        self.division: list[FieldSpan] = []
        self._known_size = 0
        """As far as the message has been fetched or read. On the stack, a write beyond that is to another variable."""
        if command.message_path:
            self._place_message(delivery.extent(snapshot, command, snapshot.message))

    def divide_message(self, layout: Iterable[FieldSpan]) -> None:
        """Elsewhere, the first load of some bytes makes a field of them."""
        self.division = list(layout)
        for offset, width in self.division:
            start = self.message.start + offset
            if start in self.message and self.initial.keys().isdisjoint(range(start, start + width)):
                self._first_read(start, width)

    def offset_in_message(self, address: int) -> int | None:
        return address - self.message.start if address in self.message else None

    def load(self, path: HandlerPath, pc: int, address: Formula, width: int, turn: int = 0) -> Formula:
        """`turn` counts the loads of one instruction, such as the two of an `ldp`."""
        self.accesses += 1
        address = self.resolved(path, address)
        if address.hash() in path.indexed and path.indexed[address.hash()][1].size() == 8 * width:
            return path.indexed[address.hash()][1]
        is_arrival = pc in self._arrivals and not path.is_dispatched and not turn
        places = [self._pinned(path, address)] if is_arrival else self._places(path, address, width)
        start = self.snapshot.physical(places[0])
        if is_arrival:
            self._arrive(path, start, self._arrivals[pc])
        if self._is_device(places[0], pc):
            name = f"register({self.register_of(path.site(pc), places[0])[1]:#x})"
            return self.unknowns.get("device", path.next_from(f"{places[0]:x}"), width, name).symbol
        if len(places) > 1:
            return self._load_element(address, places, width)
        for at in range(start, start + width):
            if at not in path.written and at not in self.initial:
                self._first_read(at, min(start + width - at, _WORD))
        first = [self.initial[at] for at in range(start, start + width) if at not in path.written]
        path.reads |= {name for byte in first for name in byte.value.variables}
        if first and start in self.message:
            self._known_size = max(self._known_size, start + width - self.message.start)
        value = joined([path.written.get(at) or self.initial[at] for at in range(start, start + width)])
        self.message_loads.note_load(value, (*path.site(pc), turn))
        return value

    def store(self, path: HandlerPath, pc: int, address: Formula, value: Formula) -> None:
        self.accesses += 1
        width = value.size() // 8
        address = self.resolved(path, address)
        places = self._places(path, address, width)
        if self._is_device(places[0], pc):
            path.register_writes += (RegisterWrite(path.site(pc), places[0], value),)
        elif len(places) > 1:
            path.indexed[address.hash()] = address, value
        else:
            start = self.snapshot.physical(places[0])
            self.message_loads.note_store(value)
            path.written |= {start + position: Byte(value, position) for position in range(width)}
            offset = self.offset_in_message(start)
            if offset is not None and (offset < self._known_size or not self.snapshot.is_own_stack(start)):
                path.replies |= {(offset + at, min(width - at, _WORD)) for at in range(0, width, _WORD)}

    def resolved(self, path: HandlerPath, address: Formula) -> Formula:
        """The address in the snapshot's state. Only the host's choices are left unknown."""
        while True:
            if base := self._unset_base(path, address, self.unknowns.of(address)):
                path.pins[base.name] = self._pointer_for(base)
                continue
            held = self.as_held(path, address)
            if held.hash() == address.hash():
                return address
            address = held

    def as_held(self, path: HandlerPath, value: Formula) -> Formula:
        """With the pins and the snapshot's state put in, and no new pin made."""
        unknowns = self.unknowns.of(value)
        values = [(u.symbol, constant(path.pins[u.name], 8 * u.width)) for u in unknowns if u.name in path.pins]
        return substituted(value, values + [(u.symbol, _held(u)) for u in unknowns if u.kind not in INPUTS])

    def register_of(self, site: tuple[int, ...], address: int) -> tuple[str, int]:
        """Its base and offset as in `mmio_accesses`. An accessor's register is named where it is called."""
        for at in (site[-1], *(returns_to - 4 for returns_to in reversed(site[:-1]))):
            if (access := self._sites.get(at)) and access.offset is not None:
                return access.base, access.offset
        return f"{address - address % PAGE:#x}", address % PAGE

    def host_place(self, address: int) -> PointerPath:
        """The path to memory behind one of the host's pointers."""
        base = max(pointer for pointer in self.host_pointers if pointer <= address)
        return self.host_pointers[base].field(address - base)

    def _place_message(self, message: range) -> None:
        """With the command's id in it."""
        self.initial = {at: byte for at, byte in self.initial.items() if at not in self.message and at not in message}
        self.message = message
        offset, size = self.id_span
        mask = self._command.id_mask or (1 << 8 * size) - 1
        word = constant(self._command.id * (mask & -mask) & mask, 8 * size)
        if self._command.id_mask:
            word |= self.unknowns.field(offset, size).symbol & constant(~mask, 8 * size)
        self.initial |= {message.start + offset + position: Byte(word, position) for position in range(size)}
        self.divide_message(self.division)

    def _arrive(self, path: HandlerPath, address: int, offset: int) -> None:
        """The dispatcher reads its message at this offset. The first path to do so shows where the message lies."""
        start = address - offset
        if not self._has_arrived:
            self._has_arrived = True
            self._place_message(delivery.extent(self.snapshot, self._command, start, path))
        if start != self.message.start:
            return
        fetched = list(delivery.fetched(path, self.unknowns, self.message, start + self.id_span.offset))
        for at in fetched:
            del path.written[at]
            self._known_size = max(self._known_size, at - start + 1)
        if fetched or self.snapshot.is_own_stack(start):
            path.replies = frozenset()
        path.has_message = True

    def _unset_base(self, path: HandlerPath, address: Formula, unknowns: list[Unknown]) -> Unknown | None:
        """The pointer that an address is based on, if it is the host's to give or is null in the snapshot."""
        pointers = [u for u in unknowns if u.width == _WORD and u.name not in path.pins]
        unset = [u for u in pointers if u.kind in INPUTS or known(_held(u)) == 0]
        if not unset:
            return None
        model = {u.name: known(_held(u)) or 0 for u in unknowns if u.kind not in INPUTS} | path.pins
        if evaluated(address, self.unknowns.symbols, model) >= NULL_REACH:
            return None
        moves = (u for u in unset if evaluated(address, self.unknowns.symbols, model | {u.name: 1 << 40}) >> 40 == 1)
        return next(moves, None)

    def _pointer_for(self, base: Unknown) -> int:
        if base.kind == "argument" and (held := known(_held(base))):
            return held
        pointer = self.unknowns.fresh_pointer(ValuePath(PointerPath.unknown(1), root=base))
        if base.kind in INPUTS:
            self.host_pointers[pointer] = PointerPath.address(pointer)
        return pointer

    def _places(self, path: HandlerPath, address: Formula, width: int) -> list[int]:
        if (place := known(address)) is not None:
            return [place]
        places = solutions(address, path.constraints, _MOST_ELEMENTS)
        if not places:
            return [self._pinned(path, address)]
        if (first := self.snapshot.physical(places[0])) in self.message:
            offsets = [first - self.message.start + place - places[0] for place in places]
            self.message_loads.note_choice(offsets, width)
            return [self._pinned(path, address)]
        if places[-1] in self.snapshot.fresh:  # Of an array of pointers, the code follows only those that are set.
            return [place for place in places if place >= NULL_REACH]
        return places

    def _pinned(self, path: HandlerPath, address: Formula) -> int:
        """Choose the least value for each of its unknowns."""
        for unknown in self.unknowns.of(address):
            path.pins[unknown.name] = least(unknown.symbol, [*path.constraints, *pinned(path, self.unknowns)])
        return evaluated(address, self.unknowns.symbols, path.pins)

    def _is_device(self, address: int, pc: int) -> bool:
        physical = self.snapshot.physical(address)
        if self.snapshot.is_ram(physical) or physical in self.message:
            return False
        return pc in self._sites or not (address in self.snapshot.fresh or self._is_imported(address))

    def _is_imported(self, address: int) -> bool:
        return any(0 <= address - start < PAGE for start in self.snapshot.image.imports)

    def _load_element(self, address: Formula, places: list[int], width: int) -> Formula:
        values = [self.snapshot.read(self.snapshot.physical(place), width) for place in places]
        held = constant(values[0], 8 * width)
        for place, value in zip(places, values, strict=True):
            held = held if value == values[0] else claripy.If(address == place, constant(value, 8 * width), held)
        if self.snapshot.is_constant(places[0]):
            return held
        indices = tuple(self.unknowns.of(address))
        key = "_".join([f"{places[0]:x}", *(index.name for index in indices)])
        origin = self.unknowns.origin_of(places[0])._replace(indices=indices)
        return self.unknowns.get("state", key, width, origin, held, tuple(places)).symbol

    def _first_read(self, address: int, most: int) -> None:
        width = next((n for n in range(1, most) if address + n in self.initial), most)
        value = self._initial_value(address, width)
        self.initial |= {address + position: Byte(value, position) for position in range(width)}

    def _initial_value(self, address: int, width: int) -> Formula:
        snapshot, unknowns = self.snapshot, self.unknowns
        if (offset := self.offset_in_message(address)) is not None:
            return unknowns.field(offset, width).symbol
        held = snapshot.read(address, width)
        if snapshot.is_constant(address):
            return constant(held, 8 * width)
        origin = unknowns.origin_of(address)
        if width == _WORD and (snapshot.is_pointer(held) or address in snapshot.image.pointers):
            unknowns.name_pointer(snapshot.physical(held), origin)
            return constant(held)
        if unknowns.base_of(address) in self.host_pointers:
            return unknowns.get("pointee", f"{address:x}", width, origin, constant(held, 8 * width), (address,)).symbol
        if width == _WORD and not snapshot.is_ram(address) and not snapshot.is_written(address):
            held = unknowns.fresh_pointer(origin)
        return unknowns.get("state", f"{address:x}", width, origin, constant(held, 8 * width), (address,)).symbol


def pinned(path: HandlerPath, unknowns: Unknowns) -> list[Formula]:
    """The pins of inputs, as constraints."""
    return [
        unknowns.symbols[name] == value for name, value in path.pins.items() if unknowns.by_name[name].kind in INPUTS
    ]


def joined(data: list[Byte]) -> Formula:
    """Little-endian. Bytes of one value that lie together are taken as one piece, which keeps formulas short."""
    pieces = []
    for _, group in groupby(enumerate(data), lambda item: (id(item[1].value), item[1].position - item[0])):
        run = [byte for _, byte in group]
        value, low, high = run[0].value, 8 * run[0].position, 8 * run[-1].position + 7
        pieces.append(value if (low, high + 1) == (0, value.size()) else value[high:low])
    return pieces[0] if len(pieces) == 1 else claripy.Concat(*reversed(pieces))


def _held(unknown: Unknown) -> Formula:
    return constant(0, 8 * unknown.width) if unknown.held is None else unknown.held
