"""Registers and stack slots at one point of a function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from anefw.arm64 import SP
from anefw_symbolic.engine.algebra import binary, choice
from anefw_symbolic.engine.lifter import FLAGS, REGISTER_COUNT
from anefw_symbolic.engine.terms import ENTRY_REGISTERS, STACK, Term, Value, mask, term

Location: TypeAlias = int | tuple[int, int]
"""A register's number, or a stack slot's offset and width."""

# In operations. Checksums and the like grow without end, and addresses stay far below this.
MAX_TERM_SIZE = 120


def bounded(value: Value, where: object) -> Value:
    """A term that has grown too large is taken for an unknown."""
    return term("unknown", info=where) if isinstance(value, Term) and value.size > MAX_TERM_SIZE else value


def stack_offset(address: Value) -> int | None:
    """The distance from the stack pointer on entry, if that is what the address is."""
    if address is STACK:
        return 0
    if isinstance(address, Term) and address.args == (STACK,) and address.op == "sum" and address.info[0] == (1,):
        return int(address.info[1])
    return None


@dataclass(slots=True)
class State:
    registers: list[Value]
    stack: dict[tuple[int, int], Value]

    @classmethod
    def on_entry(cls) -> State:
        return cls([*ENTRY_REGISTERS, *(term("unknown", info=slot) for slot in FLAGS)], {})

    @classmethod
    def blind(cls, address: int) -> State:
        state = cls([term("unknown", info=(address, slot)) for slot in range(REGISTER_COUNT)], {})
        state.registers[SP] = STACK
        return state

    @classmethod
    def merged(cls, states: Sequence[State], address: int) -> State:
        first = states[0]
        if len(states) == 1:
            return cls(first.registers.copy(), first.stack.copy())
        columns = zip(*(state.registers for state in states), strict=True)
        registers = [
            column[0] if column.count(column[0]) == len(states) else _either(column, address, slot)
            for slot, column in enumerate(columns)
        ]
        # Paths disagree on it only after a call that does not in fact return.
        registers[SP] = first.registers[SP]
        if all(state.stack == first.stack for state in states):
            return cls(registers, first.stack.copy())
        shared = (slot for slot in first.stack if all(slot in state.stack for state in states))
        return cls(registers, {slot: _either([s.stack[slot] for s in states], address, slot) for slot in shared})

    def items(self) -> Iterator[tuple[Location, Value]]:
        yield from enumerate(self.registers[:SP])
        yield from zip(FLAGS, self.registers[FLAGS[0] :], strict=True)
        yield from self.stack.items()

    def get(self, location: Location) -> Value | None:
        return self.registers[location] if isinstance(location, int) else self.stack.get(location)

    def put(self, location: Location, value: Value) -> None:
        if isinstance(location, int):
            self.registers[location] = value
        else:
            self.stack[location] = value

    def load(self, offset: int, width: int) -> Value | None:
        """What a stack slot holds, or a part of one. None if that is not known."""
        if (offset, width) in self.stack:
            return self.stack[offset, width]
        for (start, size), value in self.stack.items():
            if start <= offset and offset + width <= start + size <= start + 8:
                return binary("and", binary("shr", value, 8 * (offset - start), 64), mask(8 * width), 64)
        return None

    def store(self, offset: int, width: int, value: Value) -> None:
        if (offset, width) not in self.stack:
            for start, size in [slot for slot in self.stack if slot[0] < offset + width and offset < sum(slot)]:
                del self.stack[start, size]
        self.stack[offset, width] = value

    def expose(self, offset: int) -> None:
        """Forget a variable whose address a callee has, and the constants after it, perhaps its fields."""
        for start, size in sorted(slot for slot in self.stack if slot[0] >= offset):
            if start == offset or isinstance(self.stack[start, size], int):
                del self.stack[start, size]
            else:
                break


def _either(values: Sequence[Value], address: int, location: Location) -> Value:
    if values.count(values[0]) == len(values):
        return values[0]
    return bounded(choice(values, (address, location)), (address, location))
