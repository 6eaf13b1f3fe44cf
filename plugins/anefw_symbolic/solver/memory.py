"""What a path's loads give, and where its stores go.

The message is unknown. So is the firmware's state, but each such unknown remembers what the snapshot holds: the
conditions can then speak of the state, and an address that is computed from it is still a plain number.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby

from anefw import MmioAccess
from anefw.code import PointerPath
from anefw_symbolic.solver.formulas import Formula, claripy, constant, evaluated, known, least, solutions, substituted
from anefw_symbolic.solver.layout import MessageLoads, Span
from anefw_symbolic.solver.paths import Byte, Path, RegisterWrite
from anefw_symbolic.solver.snapshot import NULL_REACH, Snapshot
from anefw_symbolic.solver.unknowns import INPUTS, Unknown, Unknowns

MESSAGE_SIZE = 0x1000
PAGE = 0x1000
_MOST_ELEMENTS = 64
"""An address with more values than this is no element of an array, and is given one."""
_WORD = 8


class Memory:
    def __init__(self, snapshot: Snapshot, unknowns: Unknowns, sites: Mapping[int, MmioAccess]) -> None:
        self.snapshot, self.unknowns, self._sites = snapshot, unknowns, sites
        self.initial: dict[int, Byte] = {}
        """Memory as the command finds it, as far as any path has read it."""
        self.host_pointers: dict[int, PointerPath] = {}
        """What lies behind these is the host's to choose too. Each has the path by which the emulator finds it."""
        self.message_loads = MessageLoads(unknowns)

    def divide_message(self, layout: Iterable[Span]) -> None:
        """Elsewhere, the first load of some bytes makes a field of them."""
        for offset, width in layout:
            start = self.snapshot.message + offset
            if self.initial.keys().isdisjoint(range(start, start + width)):
                self._first_read(start, width)

    def offset_in_message(self, address: int) -> int | None:
        return address - self.snapshot.message if 0 <= address - self.snapshot.message < MESSAGE_SIZE else None

    def load(self, path: Path, pc: int, address: Formula, width: int) -> Formula:
        address = self.resolved(path, address)
        if address.hash() in path.indexed and path.indexed[address.hash()][1].size() == 8 * width:
            return path.indexed[address.hash()][1]
        places = self._places(path, address)
        if self._is_device(places[0], pc):
            name = f"register({self.register_of(path.site(pc), places[0])[1]:#x})"
            return self.unknowns.get("device", path.next_from(f"{places[0]:x}"), width, name).symbol
        if len(places) > 1:
            return self._load_element(path, address, places, width)
        start = self.snapshot.physical(places[0])
        for at in range(start, start + width):
            if at not in path.written and at not in self.initial:
                self._first_read(at, min(start + width - at, _WORD))
        first = [self.initial[at] for at in range(start, start + width) if at not in path.written]
        path.reads |= {name for byte in first for name in byte.value.variables}
        value = joined([path.written.get(at) or self.initial[at] for at in range(start, start + width)])
        self.message_loads.note_load(value)
        return value

    def store(self, path: Path, pc: int, address: Formula, value: Formula) -> None:
        address = self.resolved(path, address)
        places, width = self._places(path, address), value.size() // 8
        if self._is_device(places[0], pc):
            path.register_writes += (RegisterWrite(path.site(pc), places[0], value),)
        elif len(places) > 1:
            path.indexed[address.hash()] = address, value
        else:
            start = self.snapshot.physical(places[0])
            self.message_loads.note_store(value)
            path.written |= {start + position: Byte(value, position) for position in range(width)}
            if (offset := self.offset_in_message(start)) is not None:
                path.replies |= {(offset + at, min(width - at, _WORD)) for at in range(0, width, _WORD)}

    def resolved(self, path: Path, address: Formula) -> Formula:
        """The address in the snapshot's state. Only the host's choices are left unknown."""
        while True:
            unknowns = self.unknowns.of(address)
            values = [(u.symbol, constant(path.pins[u.name], 8 * u.width)) for u in unknowns if u.name in path.pins]
            if base := self._unset_base(path, address, unknowns):
                path.pins[base.name] = self._pointer_for(base)
                continue
            values += [(u.symbol, _held(u)) for u in unknowns if u.kind not in INPUTS]
            if not values:
                return address
            address = substituted(address, values)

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

    def _unset_base(self, path: Path, address: Formula, unknowns: list[Unknown]) -> Unknown | None:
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
        pointer = self.unknowns.fresh_pointer(base.text)
        if base.kind in INPUTS:
            self.host_pointers[pointer] = PointerPath.address(pointer)
        return pointer

    def _places(self, path: Path, address: Formula) -> list[int]:
        if (place := known(address)) is not None:
            return [place]
        places = solutions(address, path.constraints, _MOST_ELEMENTS + 1)
        if len(places) <= _MOST_ELEMENTS and self.offset_in_message(places[0]) is None:
            return places
        for unknown in self.unknowns.of(address):
            path.pins[unknown.name] = least(unknown.symbol, [*path.constraints, *pinned(path, self.unknowns)])
        return [evaluated(address, self.unknowns.symbols, path.pins)]

    def _is_device(self, address: int, pc: int) -> bool:
        if self.snapshot.is_ram(self.snapshot.physical(address)):
            return False
        return pc in self._sites or not (address in self.snapshot.fresh or self._is_imported(address))

    def _is_imported(self, address: int) -> bool:
        return any(0 <= address - start < PAGE for start in self.snapshot.image.imports)

    def _load_element(self, path: Path, address: Formula, places: list[int], width: int) -> Formula:
        values = [self.snapshot.read(self.snapshot.physical(place), width) for place in places]
        held = constant(values[0], 8 * width)
        for place, value in zip(places, values, strict=True):
            held = held if value == values[0] else claripy.If(address == place, constant(value, 8 * width), held)
        if self.snapshot.is_constant(places[0]):
            return held
        indices = ", ".join(unknown.text for unknown in self.unknowns.of(address))
        text = f"{self.unknowns.path_of(places[0])}[{indices}]"
        return self.unknowns.get("state", f"{places[0]:x}[{indices}]", width, text, held, tuple(places)).symbol

    def _first_read(self, address: int, most: int) -> None:
        width = next((n for n in range(1, most) if address + n in self.initial), most)
        value = self._initial_value(address, width)
        self.initial |= {address + position: Byte(value, position) for position in range(width)}

    def _initial_value(self, address: int, width: int) -> Formula:
        snapshot, unknowns = self.snapshot, self.unknowns
        if (offset := self.offset_in_message(address)) is not None:
            return unknowns.get("field", f"{offset:x}", width, f"field_{offset:x}", places=(offset,)).symbol
        held = snapshot.read(address, width)
        if snapshot.is_constant(address):
            return constant(held, 8 * width)
        path = unknowns.path_of(address)
        if width == _WORD and (snapshot.is_pointer(held) or address in snapshot.image.pointers):
            unknowns.name_pointer(snapshot.physical(held), path)
            return constant(held)
        if unknowns.base_of(address) in self.host_pointers:
            return unknowns.get("pointee", f"{address:x}", width, path, constant(held, 8 * width), (address,)).symbol
        if width == _WORD and not snapshot.is_ram(address) and not snapshot.is_written(address):
            held = unknowns.fresh_pointer(path)
        return unknowns.get("state", f"{address:x}", width, path, constant(held, 8 * width), (address,)).symbol


def pinned(path: Path, unknowns: Unknowns) -> list[Formula]:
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
