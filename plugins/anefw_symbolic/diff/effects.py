"""The effects of instructions: each call, store, test and result, with its values and what came before it.

Nothing says how many arguments a call has. A register that was set and never read is surely one, and the others
only may be: they could hold anything that is left over. So each effect is *sure* or merely possible.

The order and the number of equal accesses count only for a device that the analysis found. A sum of 32 bits is not told
from one of 64.
"""

import re
from collections.abc import Container, Hashable, Iterable, Iterator
from typing import NamedTuple

from anefw.arm64 import SP, Instruction
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.diff.digests import SOURCE_FILE, Digests, digest_of, image_address, in_image
from anefw_symbolic.diff.paths import Merger, Point, Source, StackUse
from anefw_symbolic.diff.side import Side
from anefw_symbolic.diff.tables import table_at
from anefw_symbolic.engine.algebra import linear
from anefw_symbolic.engine.runs import inputs_of
from anefw_symbolic.engine.state import State, stack_offset
from anefw_symbolic.engine.stepper import Stepper
from anefw_symbolic.engine.terms import ENTRY_REGISTERS, STACK, Term, Value, load
from anefw_symbolic.instructions import SYSTEM_CALLS

# In operations. A larger term is kept as its digest, well before the stepper would take it for an unknown.
_LARGEST_TERM = 24
_SIGNED_LOADS = ("ldrs", "ldurs")
_ORDERED_ACCESSES = ("ldar", "ldapr", "ldapur", "ldax", "stlr", "stlur", "stlx")
_SERVICE_REGISTERS = (8, 16)
"""Where Linux and Darwin take the number of a system call."""
_ONE_LETTER = re.compile(rb"[\t\n -~]\0")
_LINE_FORMAT = re.compile(r"%s\W{1,3}%[du]|\bline:? %[du]", re.IGNORECASE)


class ObservedEffect(NamedTuple):
    kind: str
    """`call`, `argument`, `letter`, `result`, `store`, `load`, `local`, `test`, `round`, `table` or `instruction`."""
    history: bytes
    values: tuple[Value, ...]
    detail: Hashable = None
    is_sure: bool = True


class Recorder(Stepper):
    """Applies instructions to `point`, for one pass through a function."""

    def __init__(self, side: Side, digests: Digests, merger: Merger, device_sites: Container[int]) -> None:
        super().__init__(side.image)
        self._side = side
        self._digests = digests
        self._merger = merger
        self._device_sites = device_sites
        self._frame = StackUse()
        self._is_vector = False
        self._handed_over: list[tuple[ObservedEffect, frozenset[Source]]] = []
        """The arguments and results, each with what set its register."""
        self._numbered: set[bytes] = set()
        """The histories that end in a call which is given a line number."""
        self.point = self.entry()
        self.effects: list[ObservedEffect] = []
        self.read: set[Source] = set()
        self.tables: dict[int, int] = {}
        """By the address of a load, that of the table which it indexes."""

    def entry(self) -> Point:
        return Point(State.on_entry().registers, {}, self._frame, frozenset({b""}), {}, {})

    def finished(self) -> list[ObservedEffect]:
        handed_over = (effect._replace(is_sure=not sources <= self.read) for effect, sources in self._handed_over)
        return [*self.effects, *handed_over, *self._locals(), *self._table_contents()]

    def read_inputs(self, instruction: Instruction) -> list[Value]:
        inputs = sorted(register for register in inputs_of(instruction) if register >= 0)
        self.read.update(source for register in inputs for source in self.point.sources.get(register, ()))
        return [self.point.registers[register] for register in inputs]

    def compute(self, site: int, instruction: Instruction, inputs: list[Value]) -> Value | None:
        """Apply an instruction that is no call or jump. Return the condition on which it branches."""
        point = self.point
        self._is_vector = instruction.is_vector
        if instruction.mnemonic in SYSTEM_CALLS:
            self._system_call(site, instruction)
            return None
        if instruction.mnemonic.startswith(_ORDERED_ACCESSES):  # Terms do not record an acquire or a release.
            self.note("instruction", detail=instruction.mnemonic)
        if instruction.is_system:
            self.note("instruction", *inputs, detail=(instruction.form, instruction.system_register))
            point.after(instruction.form)
        elif instruction.is_vector and not instruction.is_load_or_store and not instruction.form.startswith("mov v"):
            self.effects.append(
                ObservedEffect("instruction", b"", tuple(inputs), (instruction.form, instruction.immediate))
            )
        elif instruction.mnemonic.startswith(_SIGNED_LOADS):  # Terms do not record that a sign is extended.
            self.effects.append(ObservedEffect("instruction", b"", (), "signed load"))
        condition = self.step(point, site, instruction)
        named = instruction.named_address(site)
        if pool := instruction.literal(site):
            loaded = self.load(site, in_image(pool.start), len(pool))
        for output in instruction.outputs:
            if named is not None:
                value: Value = in_image(named)
            elif pool:
                value = loaded
            else:
                value = point.registers[output]
            if isinstance(value, Term) and value.size > _LARGEST_TERM:
                value = self._digests.atom(self._digests(value), [value])
            point.registers[output] = value
            point.sources[output] = point.fresh[output] = frozenset({(site, output)})
        return condition

    def _system_call(self, site: int, instruction: Instruction) -> None:
        """It takes arguments as a call does, and its text stands for the callee."""
        target = self._digests.atom(digest_of(instruction.text))
        for number in _SERVICE_REGISTERS:
            for history, value in self._merger.options(self.point, self.point.registers[number]).items():
                self._hand_over(number, ObservedEffect("argument", history, (value, target), number))
        self.call(site, target)

    def load(self, site: int, address: Value, width: int) -> Value:
        place = image_address(address)
        section = None if place is None else self.image.section_at(place)
        if place is None or section is None or section.writable:
            if stack_offset(address) is None:
                self._access("load", site, width, address)
            if place is None and (table := self._digests.table_under(address)) is not None:
                self.tables[site] = table
            return load(address, site, width)
        content = self.image.read_integer(place, width) or 0
        is_pointer = width == 8 and (place in self.image.pointers or (content and content in self.image.imports))
        value = in_image(content) if is_pointer else content
        if self._is_vector:  # Vector registers are not followed.
            self.effects.append(ObservedEffect("instruction", b"", (value,), "constant"))
        return value

    def store(self, site: int, address: Value, width: int, value: Value) -> None:
        self._access("store", site, width, address, value)

    def skipped(self, site: int) -> None:
        self.note("instruction", detail="unknown")

    def _access(self, kind: str, site: int, width: int, *values: Value) -> None:
        """A compiler may reorder accesses to memory, but not those to a device."""
        self.note(kind, *values, detail=width)
        self._frame.starts.update(self._stack_starts(values))
        if site in self._device_sites:
            self.point.after(kind, self._digests(values[0]))

    def note(self, kind: str, *values: Value, detail: Hashable = None) -> None:
        self.effects += (ObservedEffect(kind, history, values, detail) for history in self.point.histories)

    def call(self, site: int, target: Value) -> None:
        point = self.point
        self.note("call", target)
        arguments = [point.registers[number] for number in ARGUMENT_REGISTERS]
        stored = [value for _, history, value in self._frame.stored[-len(arguments) :] if history == point.history]
        fresh = [arguments[number] for number in ARGUMENT_REGISTERS if number in point.fresh]
        self._frame.starts.update(self._stack_starts([*fresh, *point.stack.values()]))
        self._frame.bottoms.update(self._stack_starts([point.registers[SP]]))
        if is_numbered := any(map(self._tells_of_lines, (*arguments, *stored))):
            self._numbered.add(point.history)
        for number, argument in enumerate(arguments):
            for history, value in self._merger.options(point, argument).items():
                if not (is_numbered and all(isinstance(one, int) for one in self._merger.values(value))):
                    self._hand_over(number, ObservedEffect("argument", history, (value, target), number))
                if letter := self._letter_at(value):
                    self._hand_over(number, ObservedEffect("letter", history, (), (number, letter)))
        point.after("call", self._digests(target))
        self.step_over_call(point, site, target, self._digests.atom(point.history))
        point.fresh.clear()
        point.sources.pop(0, None)

    def _stack_starts(self, values: Iterable[Value]) -> Iterator[int]:
        """The offsets of those that point into the frame, without any index."""
        sums = (linear(option) for value in values for option in self._merger.values(value))
        return (offset for atoms, offset in sums if STACK in atoms)

    def _letter_at(self, argument: Value) -> str | None:
        """A string of one letter, such as a file's mode. It is no `Place`, since many tables start like one."""
        address = image_address(argument)
        section = None if address is None else self.image.section_at(address)
        if address is None or section is None or section.writable or address in self.image.pointers:
            return None
        content = self.image.read(address, 2) or b""
        is_letter = _ONE_LETTER.fullmatch(content) and self._digests.place(address).kind == "data"
        return chr(content[0]) if is_letter else None

    def _hand_over(self, register: int, effect: ObservedEffect) -> None:
        self._handed_over.append((effect, self.point.fresh.get(register, frozenset())))

    def _tells_of_lines(self, argument: Value) -> bool:
        """An assertion or a log is given the number of its line, which changes when the source above it does."""
        addresses = (image_address(value) for value in self._merger.values(argument))
        places = (self._digests.place(address) for address in addresses if address is not None)
        texts = (str(place.identity) for place in places if place.kind == "string")
        return any(SOURCE_FILE.fullmatch(text) or _LINE_FORMAT.search(text) for text in texts)

    def leave(self) -> None:
        point = self.point
        self.note("result")
        for history, value in self._merger.options(point, point.registers[0]).items():
            self._hand_over(0, ObservedEffect("result", history, (value,)))

    def _locals(self) -> Iterator[ObservedEffect]:
        """The stores to the stack, apart from saved registers. One that is never loaded again is there for a callee."""
        for offset, history, value in self._frame.stored:
            is_line = history in self._numbered and isinstance(value, int)
            if not is_line and value not in ENTRY_REGISTERS[len(ARGUMENT_REGISTERS) : SP]:
                yield ObservedEffect(
                    "local", history, (value,), self._frame.position(offset), offset not in self._frame.loaded
                )

    def _table_contents(self) -> Iterator[ObservedEffect]:
        for address in sorted(set(self.tables.values())):
            if content := table_at(self._side, address):
                yield ObservedEffect("table", b"", (), content)
