"""The registers and stack slots of a walk, and how each instruction changes them."""

from collections.abc import Sequence

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw.code import ARGUMENT_REGISTERS, CALLER_SAVED, LINK
from anefw_symbolic.index.effects import ZERO, Action, Effect, effect_of
from anefw_symbolic.index.values import IMAGE, NUMBER, PAGE, POINTER_SIZE, STACK, Load, Reference, Seen, Store, Transfer, Value, Way

_ADDRESSES = (1 << 64) - 1
_PAGE_MASK = ~0xFFF
# GCC keeps values in these across a call to a function that it knows to leave them alone.
_MAY_SURVIVE = range(2, 16)
_CLOBBERED = frozenset((*CALLER_SAVED, LINK))
_GOT_SECTIONS = (".got", ".got.plt", "__got", "__auth_got", "__auth_ptr")


class Registers:
    """`values` has the known registers by their numbers, and the known stack slots by their offsets, below 0."""

    def __init__(self, image: CodeImage, loads: dict[int, Load], *, has_private_frame: bool) -> None:
        self._image = image
        self._loads = loads
        self._has_private_frame = has_private_frame
        self._unknowns: dict[tuple[int, int, int], Value] = {}
        self._site = 0
        self.values: dict[int, Value] = {}
        self.stored: list[int] = []
        self.seen = Seen()

    def start(self, values: dict[int, Value]) -> Seen:
        """Begin a block."""
        self.values, self.stored, self.seen = values.copy(), [], Seen()
        return self.seen

    def unknown(self, address: int, register: int) -> Value:
        """Stands for what a register holds at an instruction. It is the same on each visit."""
        key = (self._site, address, register)
        if key not in self._unknowns:
            self._unknowns[key] = Value(len(self._unknowns))
        return self._unknowns[key]

    def result_of(self, call: int) -> Value:
        return self.unknown(call, 0)

    def transfer(self, address: int, target: Value | None, way: Way) -> None:
        arguments = tuple(map(self.values.get, ARGUMENT_REGISTERS))
        self.seen.transfers.append(Transfer(address, target, way, arguments, self.result_of(address), self.stored))
        self.stored = []

    def after_call(self, call: int) -> None:
        """No callee returns a page, so one that the code goes on to use must have survived."""
        values = self.values
        for register in _CLOBBERED.intersection(values):
            if values[register].base != PAGE or register not in _MAY_SURVIVE:
                del values[register]
        values[0] = self.result_of(call)

    def apply_run(self, run: Sequence[Instruction], start: int, call: int) -> None:
        """Apply a callee's instructions. What it refers to with no help from the caller is left to its own walk."""
        references, alone = self.seen.references, Registers(self._image, {}, has_private_frame=False)
        self.seen.references, self._site = [], call
        for index, instruction in enumerate(run):
            self.apply(effect_of(instruction), start + 4 * index, call)
        if self.seen.references:
            for index, instruction in enumerate(run):
                alone.apply(effect_of(instruction), start + 4 * index, call)
        references += [reference for reference in self.seen.references if reference not in alone.seen.references]
        self.seen.references, self._site = references, 0

    def apply(self, effect: Effect, address: int, shown_at: int) -> None:
        """`shown_at` is the instruction that its references are put down to."""
        action, values = effect.action, self.values
        if action is Action.ACCESS:
            self._access(effect, address, shown_at)
        elif action is Action.ADD:
            self._add(effect, effect.amount, address, shown_at)
        elif action is Action.CLOBBER:
            self._clobber(effect)
        elif action is Action.NUMBER:
            values[effect.results[0]] = Value(NUMBER, effect.amount)
        elif action is Action.PAGE:
            values[effect.results[0]] = Value(PAGE, (address & _PAGE_MASK) + effect.amount & _ADDRESSES)
        elif action is Action.ADDRESS:
            values[effect.results[0]] = self._taken(address + effect.amount, shown_at)
        elif action is Action.LITERAL:
            self._literal(effect, address + effect.amount & _ADDRESSES, shown_at)
        elif action is Action.ADD_REGISTER:
            if (amount := self._number_in(effect.index)) is None:
                self._clobber(effect)
            else:
                self._add(effect, amount, address, shown_at)

    def _clobber(self, effect: Effect) -> None:
        for register in effect.results:
            self.values.pop(register, None)

    def _number_in(self, register: int | None) -> int | None:
        value = None if register is None else self.values.get(register)
        return None if value is None else value.number

    def _source(self, effect: Effect, address: int) -> Value:
        """A pointer that is not known gets a number here, so that its copies are known to be equal."""
        value = self.values.get(effect.source)
        if value is None:
            value = self.values[effect.source] = self.unknown(address, ZERO)
        return value

    def _taken(self, target: int, shown_at: int) -> Value:
        self.seen.references.append(Reference(shown_at, target & _ADDRESSES, "address"))
        return Value(IMAGE, target & _ADDRESSES)

    def _add(self, effect: Effect, amount: int, address: int, shown_at: int) -> None:
        value = self._source(effect, address)
        if value.base in (PAGE, IMAGE) and not effect.is_copy:
            value = self._taken(value.offset + amount, shown_at)
        elif amount:
            value = Value(value.base, value.offset + amount)
        self.values[effect.results[0]] = value

    def _literal(self, effect: Effect, pool: int, shown_at: int) -> None:
        self._clobber(effect)
        pointer = self._pointer_at(pool) if effect.width == POINTER_SIZE and effect.results else None
        section = self._image.section_at(pool)
        if pointer is not None and section and (section.executable or not section.writable):
            self.values[effect.results[0]] = self._taken(pointer, shown_at)
        else:
            self.seen.references.append(Reference(shown_at, pool, "read", effect.width))

    def _access(self, effect: Effect, address: int, shown_at: int) -> None:
        start = self._source(effect, address)
        index = 0 if effect.index is None else self._number_in(effect.index)
        base = IMAGE if start.base == PAGE else start.base
        offset = start.offset + effect.amount + (index or 0)
        if effect.writes:
            self._store(effect, Value(base, offset), index is None, shown_at)
        if effect.step is None:
            del self.values[effect.source]
        elif effect.step:
            self.values[effect.source] = Value(base, start.offset + effect.step)
        if effect.writes:
            self._clobber(effect)
            return
        for register in effect.results:
            self._load(register, effect.width, Load(Value(base, offset), index is None), address, shown_at)
            offset += effect.width

    def _store(self, effect: Effect, place: Value, is_indexed: bool, shown_at: int) -> None:
        values = self.values
        for register in effect.stored or (ZERO,):
            value = values.get(register) if effect.width == POINTER_SIZE and not is_indexed else None
            if place.base == IMAGE:
                target = place.offset & _ADDRESSES
                if effect.reads:
                    self.seen.references.append(Reference(shown_at, target, "read", effect.width))
                self.seen.references.append(Reference(shown_at, target, "write", effect.width))
            elif place.base == STACK and place.offset < 0:
                for slot in range(place.offset & -POINTER_SIZE, min(place.offset + effect.width, 0), POINTER_SIZE):
                    values.pop(slot, None)
                # A page is the compiler's own temporary, which nothing else can reach.
                if value and (self._has_private_frame or value.base == PAGE) and not place.offset % POINTER_SIZE:
                    values[place.offset] = value
            if value and value.base == IMAGE:
                self.stored.append(value.offset)
                self.seen.stores.append(Store(shown_at, place, value.offset))
            place = Value(place.base, place.offset + effect.width)

    def _load(self, register: int, width: int, load: Load, address: int, shown_at: int) -> None:
        place, value = load.source, None
        is_pointer = width == POINTER_SIZE and register != ZERO
        if place.base == IMAGE:
            value = self._global(place.offset & _ADDRESSES, width, is_pointer and not load.is_indexed, shown_at)
        elif place.base == STACK and place.offset < 0 and is_pointer and not load.is_indexed:
            value = self.values.get(place.offset)
        if not is_pointer:
            self.values.pop(register, None)
        elif value is None:
            value = self.values[register] = self.unknown(address, register)
            self._loads[value.base] = load
        else:
            self.values[register] = value

    def _global(self, place: int, width: int, is_pointer: bool, shown_at: int) -> Value | None:
        """To load from the global offset table is to take an address. Any other load is a read."""
        section = self._image.section_at(place) if is_pointer else None
        if section and section.name.endswith(_GOT_SECTIONS) and (pointer := self._image.read_integer(place, width)):
            return self._taken(pointer, shown_at)
        self.seen.references.append(Reference(shown_at, place, "read", width))
        return None

    def _pointer_at(self, slot: int) -> int | None:
        target = self._image.read_integer(slot, POINTER_SIZE)
        return target if slot in self._image.pointers or target in self._image.imports else None
