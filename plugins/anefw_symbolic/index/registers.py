"""The registers and stack slots of a walk, and how each instruction changes them."""

from collections.abc import Callable, Sequence

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw.code import ARGUMENT_REGISTERS, CALLER_SAVED, LINK
from anefw_symbolic.index.effects import ZERO, Action, Effect, effect_of
from anefw_symbolic.index.findings import XrefKind
from anefw_symbolic.index.values import (
    IMAGE,
    NUMBER,
    PAGE,
    POINTER_SIZE,
    STACK,
    Event,
    Load,
    Reference,
    Store,
    Transfer,
    Value,
    Way,
)
from anefw_symbolic.instructions import PAGE as PAGE_SIZE

_LOW_64 = (1 << 64) - 1
_CLOBBERED = frozenset((*CALLER_SAVED, LINK))
# GCC keeps values in these across a call to a function that it knows to leave them alone.
_MAY_SURVIVE = range(2, 16)
_GOT_SECTIONS = (".got", ".got.plt", "__got", "__auth_got", "__auth_ptr")


class Registers:
    """`values` has the known registers by their numbers, and the known stack slots by their offsets, below 0."""

    def __init__(self, image: CodeImage, loads: dict[int, Load], *, has_private_frame: bool) -> None:
        self._image = image
        self._loads = loads
        self._has_private_frame = has_private_frame
        self._path = 0
        self._call = 0
        """While a callee's instructions are applied: the call, to which their events are put down."""
        self._stored: list[int] = []
        self.values: dict[int, Value] = {}
        self.events: list[Event] = []

    def start(self, values: dict[int, Value], path: int) -> None:
        """Begin a block. A `path` other than 0 keeps the unknowns of this visit apart from those of the others."""
        self.values, self._path = values.copy(), path
        self._stored, self.events = [], []

    def result_of(self, call: int) -> Value:
        return self._unknown(call, 0)

    def transfer(self, address: int, target: Value | None, way: Way) -> None:
        arguments = tuple(map(self.values.get, ARGUMENT_REGISTERS))
        self.events.append(Transfer(address, target, way, arguments, self.result_of(address), self._stored))
        self._stored = []

    def after_call(self, call: int) -> None:
        """No callee returns a page, so one that the code goes on to use must have survived."""
        values = self.values
        for register in [place for place in values if place in _CLOBBERED]:
            if values[register].base != PAGE or register not in _MAY_SURVIVE:
                del values[register]
        values[0] = self.result_of(call)

    def apply_run(self, run: Sequence[Instruction], start: int, call: int) -> None:
        """Apply a callee's instructions. What it refers to with no help from the caller is left to its own walk."""
        first = len(self.events)
        self._run(run, start, call)
        if len(self.events) > first:
            alone = Registers(self._image, {}, has_private_frame=False)
            alone._run(run, start, call)
            own = {event for event in alone.events if isinstance(event, Reference)}
            self.events[first:] = [event for event in self.events[first:] if event not in own]

    def _run(self, run: Sequence[Instruction], start: int, call: int) -> None:
        self._call = call
        for index, effect in enumerate(map(effect_of, run)):
            STEPS[effect.action](self, effect, start + 4 * index)
        self._call = 0

    def _unknown(self, address: int, register: int) -> Value:
        """Stands for what a register holds at an instruction. It is the same on each visit."""
        return Value(self._path << 134 | self._call << 70 | address << 6 | register, 0)

    def _refer(self, address: int, target: int, kind: XrefKind, width: int) -> None:
        self.events.append(Reference(self._call or address, target & _LOW_64, kind, width))

    def _taken(self, address: int, target: int) -> Value:
        self._refer(address, target, "address", 0)
        return Value(IMAGE, target & _LOW_64)

    def _source(self, effect: Effect, address: int) -> Value:
        """A pointer that is not known gets a number here, so that its copies are known to be equal."""
        value = self.values.get(effect.source)
        if value is None:
            value = self.values[effect.source] = self._unknown(address, ZERO)
        return value

    def _number_in(self, register: int | None) -> int | None:
        value = None if register is None else self.values.get(register)
        return None if value is None else value.number

    def _clobber(self, effect: Effect, address: int) -> None:
        for register in effect.results:
            self.values.pop(register, None)

    def _number(self, effect: Effect, address: int) -> None:
        self.values[effect.results[0]] = Value(NUMBER, effect.amount)

    def _page(self, effect: Effect, address: int) -> None:
        self.values[effect.results[0]] = Value(PAGE, (address & -PAGE_SIZE) + effect.amount & _LOW_64)

    def _address(self, effect: Effect, address: int) -> None:
        self.values[effect.results[0]] = self._taken(address, address + effect.amount)

    def _copy(self, effect: Effect, address: int) -> None:
        self.values[effect.results[0]] = self._source(effect, address)

    def _add(self, effect: Effect, address: int) -> None:
        amount = effect.amount if effect.index is None else self._number_in(effect.index)
        if amount is None:
            self._clobber(effect, address)
            return
        base, offset = self._source(effect, address)
        is_address = base in (PAGE, IMAGE)
        value = self._taken(address, offset + amount) if is_address else Value(base, offset + amount)
        self.values[effect.results[0]] = value

    def _literal(self, effect: Effect, address: int) -> None:
        """A pointer in a literal pool is part of the code, even where the code could be written to."""
        image, pool = self._image, address + effect.amount & _LOW_64
        section, pointer = image.section_at(pool), image.read_integer(pool, POINTER_SIZE)
        is_pointer = effect.width == POINTER_SIZE and (pool in image.pointers or pointer in image.imports)
        if pointer and is_pointer and effect.results and section and (section.executable or not section.writable):
            self.values[effect.results[0]] = self._taken(address, pointer)
        else:
            self._clobber(effect, address)
            self._refer(address, pool, "read", effect.width)

    def _place(self, effect: Effect, address: int) -> tuple[int, int, bool]:
        """The base and the offset of an access, and whether an unknown index comes on top. It moves the base on."""
        base, start = self._source(effect, address)
        if base == PAGE:
            base = IMAGE
        index = 0 if effect.index is None else self._number_in(effect.index)
        if effect.step is None:
            del self.values[effect.source]
        elif effect.step:
            self.values[effect.source] = Value(base, start + effect.step)
        return base, start + effect.amount + (index or 0), index is None

    def _store(self, effect: Effect, address: int) -> None:
        values, width = self.values, effect.width
        base, offset, is_indexed = self._place(effect, address)
        for register in effect.stored or (ZERO,):
            value = values.get(register) if width == POINTER_SIZE and not is_indexed else None
            if base == IMAGE:
                if effect.is_update:
                    self._refer(address, offset, "read", width)
                self._refer(address, offset, "write", width)
            elif base == STACK and offset < 0:
                self._spill(offset, width, value)
            if value and value.base == IMAGE:
                self._stored.append(value.offset)
                self.events.append(Store(self._call or address, Value(base, offset), value.offset))
            offset += width
        if effect.results:
            self._clobber(effect, address)

    def _spill(self, offset: int, width: int, value: Value | None) -> None:
        for slot in range(offset & -POINTER_SIZE, min(offset + width, 0), POINTER_SIZE):
            self.values.pop(slot, None)
        # A page is the compiler's own temporary, which nothing else can reach.
        if value and (self._has_private_frame or value.base == PAGE) and not offset % POINTER_SIZE:
            self.values[offset] = value

    def _load(self, effect: Effect, address: int) -> None:
        values, width = self.values, effect.width
        base, offset, is_indexed = self._place(effect, address)
        for register in effect.results:
            is_pointer = width == POINTER_SIZE and register != ZERO
            value = None
            if base == IMAGE:
                value = self._global(address, offset & _LOW_64, width, is_pointer and not is_indexed)
            elif base == STACK and offset < 0 and is_pointer and not is_indexed:
                value = values.get(offset)
            if value:
                values[register] = value
            elif is_pointer and not effect.is_restore:
                value = values[register] = self._unknown(address, register)
                self._loads[value.base] = Load(Value(base, offset), is_indexed)
            else:
                values.pop(register, None)
            offset += width

    def _global(self, address: int, place: int, width: int, is_pointer: bool) -> Value | None:
        """To load from the global offset table is to take an address. Any other load is a read."""
        section = self._image.section_at(place) if is_pointer else None
        if section and section.name.endswith(_GOT_SECTIONS) and (pointer := self._image.read_integer(place, width)):
            return self._taken(address, pointer)
        self._refer(address, place, "read", width)
        return None


STEPS: dict[Action, Callable[[Registers, Effect, int], None]] = {
    "clobber": Registers._clobber,
    "number": Registers._number,
    "page": Registers._page,
    "address": Registers._address,
    "copy": Registers._copy,
    "add": Registers._add,
    "literal": Registers._literal,
    "load": Registers._load,
    "store": Registers._store,
}
"""How to apply an instruction that lies at an address."""
